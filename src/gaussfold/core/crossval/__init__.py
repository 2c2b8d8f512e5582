"""Exact held-out scores from moments: k-fold, leave-one-out and shuffles."""
