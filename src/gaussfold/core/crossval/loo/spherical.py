"""Leave-one-out under a fixed shrinkage toward the identity.

A fold's covariance is (1 − γ)·(C − κ·ddᵀ) + γ·(tr C − κ·dᵀd)/p·I. On C's eigenvectors that is a
diagonal less rank one, so one eigendecomposition inverts it for every row.
"""

from gaussfold.core.array.backend import Array, at_least, namespace, take, to_host, zeros
from gaussfold.core.array.kernels import column_dots
from gaussfold.core.crossval.loo.removal import Deviances, LeftOut
from gaussfold.core.fit.solve import Solution


class SphericalDowndate:
    def __init__(self, solution: Solution, shrinkage: float) -> None:
        self.moments, self.shrinkage = solution.moments, shrinkage
        self.xp = namespace(self.moments.mean)
        self.spectra: dict[tuple[int, bytes], tuple[Array, Array]] = {}

    def __call__(self, rows: LeftOut) -> Deviances:
        xp, K, gamma = self.xp, rows.model.n_classes, self.shrinkage
        deviance = zeros((*rows.d.shape[:-2], K, rows.d.shape[-1]), rows.d)
        remainder = xp.ones_like(deviance[..., 0, :])
        for classes in [range(K)] if self.moments.form.pooled else [[k] for k in range(K)]:
            own, pooled, lost = rows.removal.shares(classes[0])
            scale = own + pooled
            mix, kappa = own / scale, lost / scale
            values, vectors = self._spectrum(classes[0], mix[..., :1])
            d, trace = vectors.mT @ rows.d, xp.sum(values, axis=-2)
            left = trace - kappa * column_dots(d, d)
            diagonal = (1 - gamma) * values + (gamma / d.shape[-2] * left)[..., None, :]
            solved = d / diagonal
            kept = 1 - (1 - gamma) * kappa * column_dots(solved, d)
            log_det = xp.sum(xp.log(diagonal * scale[..., None, :]), axis=-2) + xp.log(kept)
            for k in classes:
                v = vectors.mT @ rows.from_class(k)
                along = (1 - gamma) * kappa * column_dots(solved, v) ** 2 / kept
                deviance[..., k, :] = (column_dots(v / diagonal, v) + along) / scale + log_det
            # Unequal weights can give a fold its own mixture, which this spectrum does not serve.
            served = xp.abs(mix - mix[..., :1]) <= 1e-15
            remainder = xp.minimum(remainder, xp.where(served, xp.minimum(kept, left / trace), 0.0))
        return Deviances(deviance, remainder)

    def _spectrum(self, k: int, mix: Array) -> tuple[Array, Array]:
        """The eigenvalues (..., p, 1) and eigenvectors of mix·W_k + (1 − mix)·W."""
        key = (k, to_host(mix).tobytes())
        if key not in self.spectra:
            own = take(self.moments.scatter.values, slice(k, k + 1), -3)
            share = mix[..., None, None]
            scatter = share * own + (1 - share) * self.moments.pooled_scatter
            values, vectors = self.xp.linalg.eigh(scatter[..., 0, :, :])
            self.spectra[key] = at_least(values, 0.0)[..., None], vectors
        return self.spectra[key]
