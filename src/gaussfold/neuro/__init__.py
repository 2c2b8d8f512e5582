"""Maps of cross-validated scores, over time and over space."""
