"""The estimators. `classifier` has what they share, and `gaussfold.registry` lists them."""
