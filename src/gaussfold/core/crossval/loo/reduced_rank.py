"""Leave-one-out for LDA on its first canonical axes, from K × K matrices.

Sherman–Morrison gives the inner products of a fold's class means, and of the row with them. The
fold's axes are the eigenvectors of the first, weighted by the priors.
"""

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    at_least,
    batch_size,
    block_length,
    namespace,
    place,
    slices,
)
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.crossval.loo.removal import Deviances, LeftOut
from gaussfold.core.density.covariance import Dense
from gaussfold.core.density.likelihood import LARGEST_TERM

# Which axes come first is well defined only if the next is weaker by this share of the strongest.
_LEAST_GAP = 1e-4


def _on_axes(means: Array, row: Array, priors: Array, rank: int) -> tuple[Array, Array]:
    """Distances (..., K) from inner products (..., K, K) and (..., K, 1), and which are sure."""
    xp = namespace(means)
    to_centre = means @ priors
    centre = priors.mT @ to_centre
    row = row - to_centre - (priors.mT @ row - centre)
    means = means - to_centre - to_centre.mT + centre
    root = xp.sqrt(priors)
    values, vectors = xp.linalg.eigh(root * means * root.mT)
    axes = root * vectors[..., -rank:] / xp.sqrt(at_least(values[..., None, -rank:], 1e-300))
    apart = (means - row.mT) @ axes
    sure = values[..., -rank] - values[..., -rank - 1] > _LEAST_GAP * values[..., -1]
    return xp.sum(apart * apart, axis=-1), sure & (values[..., -1] < LARGEST_TERM)


def reduced_rank_terms(within: Dense, rows: LeftOut, log_prior: Array, rank: int) -> Deviances:
    """`log_prior` is (..., K, m), or (..., K, 1) if the folds agree."""
    xp, removal = namespace(rows.d), rows.removal
    z, gaps = within.whiten(rows.d), within.whiten(rows.gaps)
    K, q = gaps.shape[-1], column_dots(z, z)
    remainder = 1 - removal.g * q
    own = place(1.0 * (np.arange(K) == removal.code)[:, None], z)
    # Rows that will be refitted must not disturb the others with NaN.
    inverse = 1 / at_least(remainder, 1e-6)
    scalars = (q, removal.g, 1 - removal.stretch, inverse, removal.blend.pooled[..., 0])
    columns = (gaps.mT @ z, xp.exp(log_prior))

    def of_some(some: slice) -> tuple[Array, Array]:
        q, g, step, inverse, scale = (
            xp.broadcast_to(value, remainder.shape)[..., some, None, None] for value in scalars
        )
        t, priors = (xp.broadcast_to(c, columns[0].shape).mT[..., some, :, None] for c in columns)
        moved = own * step  # the row's own class's mean moves by this multiple of d
        row = (moved * q - t) * inverse
        means = (
            (gaps.mT @ gaps)[..., None, :, :] + (g * t - moved) * inverse * t.mT + row * moved.mT
        )
        return _on_axes(means / scale, row / scale, priors, rank)

    step = block_length(z, K * K * batch_size(z, 2))
    distances, sure = zip(*map(of_some, slices(z.shape[-1], step)), strict=True)
    return Deviances(
        xp.concat(distances, axis=-2).mT, xp.where(xp.concat(sure, axis=-1), remainder, 0.0)
    )
