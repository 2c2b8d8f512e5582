"""Leave-one-out from one fit. `driver` is the way in; the other modules hold the closed forms."""
