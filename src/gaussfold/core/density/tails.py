"""Tail probabilities. SciPy loads on first use, as that takes longer than a million-row fit."""

from typing import Any


def chi2_tail(df: Any, value: Any) -> Any:
    from scipy.special import chdtrc

    return chdtrc(df, value)


def f_tail(df1: Any, df2: Any, value: Any) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df1, df2, value)
