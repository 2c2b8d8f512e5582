"""Permutation tests, comparisons, calibration and the classical tests."""
