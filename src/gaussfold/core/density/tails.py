"""Tail probabilities. SciPy loads on first use, as that takes longer than a million-row fit."""

from dataclasses import dataclass
from typing import Any

from gaussfold.core.array.backend import Host


def chi2_tail(df: Any, value: Any) -> Any:
    from scipy.special import chdtrc

    return chdtrc(df, value)


def f_tail(df1: Any, df2: Any, value: Any) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df1, df2, value)


@dataclass(frozen=True)
class MemberLaw:
    """A new member's squared distance is `scale` times a beta prime (a, b). All are (K or 1, 1)."""

    a: Host
    b: Host
    scale: Host
    diagonal: Host  # from 0 to 1: how far the covariance acts like a diagonal one

    def tail(self, distances: Host, share: Host | float) -> Any:
        """For rows that have this share of the features."""
        a, b = self.a * share, self.b + self.a * (1 - share) * (1 - self.diagonal)
        return f_tail(2 * a, 2 * b, distances / self.scale * b / a)
