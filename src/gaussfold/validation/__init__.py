"""Splits, held-out predictions, and the scores that follow from them."""
