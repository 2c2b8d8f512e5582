"""Typicality by rank among held-out rows, which assumes nothing about the shape of a class."""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import Host

N_LEVELS = 256  # distances kept for a class
_FEWEST = 5  # a class with fewer held-out rows is ranked among those of all classes


def upper_tail(values: Host, weights: Host) -> tuple[Host, Host]:
    """The distinct values in order, and the chance that one more is at least as large as each.

    That is (1 + rows at or above) / (n + 1), and for weights the same in rows of typical weight.
    """
    distinct, which = np.unique(values, return_inverse=True)
    above, one = np.bincount(which, weights)[::-1].cumsum()[::-1], weights @ weights / weights.sum()
    return distinct, (above + one) / (above[0] + one)


@dataclass(frozen=True)
class DistanceRanks:
    """Each class's held-out distances at some levels of their upper tail."""

    distances: Host  # (K, levels), ascending
    tails: Host  # (K, levels), descending

    @classmethod
    def of(cls, distances: Host, codes: Host, weights: Host, n_classes: int) -> "DistanceRanks":
        """From each row's distance to its own class, which is infinite if a fold lacked that."""
        found, known = np.ones((2, n_classes, N_LEVELS)), np.isfinite(distances)
        for k in range(n_classes if known.any() else 0):
            own = known & (codes == k)
            own = own if np.count_nonzero(own) >= _FEWEST else known
            values, tails = upper_tail(distances[own], weights[own])
            at = np.minimum(np.arange(N_LEVELS), len(values) - 1)
            if len(values) > N_LEVELS:  # closest together in the tail
                spacing = np.linspace(1, 0, N_LEVELS) ** 2
                at = len(values) - 1 - np.ceil(spacing * (len(values) - 1)).astype(int)
            found[:, k] = values[at], tails[at]
        return cls(found[0], found[1])

    def typicality(self, distances: Host) -> Host:
        """(K, m). Beyond the farthest held-out row, the tail goes on as a power law."""
        out = np.empty_like(distances)
        for k, (known, tails) in enumerate(zip(self.distances, self.tails, strict=True)):
            farthest, outer = max(known[-1], 1e-300), tails <= max(np.sqrt(tails[-1]), 0.1)
            # Hill's estimate of the power, and at least that of a Cauchy distribution
            spans = np.log(np.maximum(np.unique(known[outer]), 1e-300))
            power = np.clip(1 / max(np.mean(spans - spans[0]), 1e-9), 0.5, 20.0)
            beyond = (farthest / np.maximum(distances[k], farthest)) ** power
            out[k] = np.interp(distances[k], known, tails) * beyond
        return out
