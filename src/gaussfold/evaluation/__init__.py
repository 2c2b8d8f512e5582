"""Cross-validation, scores, permutations, tuning and decoding."""
