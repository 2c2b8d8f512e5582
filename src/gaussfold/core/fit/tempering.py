"""Weights on held-out log likelihoods that minimise the log-loss: one temperature, or a blend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gaussfold.core.array.backend import Host

# Rows of doubt, spread over all labels, so that classes that never overlap give a finite weight.
_DOUBT = 0.1
# Gaussian priors, as precisions: on the weight of a tempered model, and on a class's offset.
_WEIGHT_RIDGE, _OFFSET_RIDGE = 10.0, 2.0
_MOST_STEPS = 60


@dataclass(frozen=True)
class Truth:
    """The classes of some held-out rows."""

    codes: Host  # (n,)
    weights: Host  # (n,), which sum to the effective number of rows
    n_classes: int

    @classmethod
    def of(cls, codes: Host, weights: Host | None, n_classes: int) -> "Truth":
        weights = np.ones(len(codes)) if weights is None else weights / weights.max()
        return cls(codes, weights * (weights.sum() / (weights @ weights)), n_classes)

    @cached_property
    def shares(self) -> Host:
        shares: Host = np.bincount(self.codes, self.weights, self.n_classes) / self.weights.sum()
        return shares

    @cached_property
    def log_prior(self) -> Host:
        return np.log(np.maximum(self.shares, 1e-300))[:, None]

    @cached_property
    def targets(self) -> Host:
        """(K, n): each row's weight, nearly all of it on its own class."""
        doubt = _DOUBT / (self.weights.sum() + _DOUBT)
        own = self.codes == np.arange(self.n_classes)[:, None]
        targets: Host = ((1 - doubt) * own + doubt * self.shares[:, None]) * self.weights
        return targets

    def posteriors(self, scores: Host) -> tuple[Host, Host]:
        """From log likelihoods (..., K, n), which are overwritten; and each row's log-loss."""
        scores += self.log_prior
        scores -= scores.max(axis=-2, keepdims=True)
        surprise = np.einsum("...kn,kn->...n", scores, self.targets)
        total = np.exp(scores, scores).sum(axis=-2)
        scores *= (1 / total)[..., None, :]
        return scores, np.log(total) * self.weights - surprise


def from_best(scores: Host) -> Host:
    """Less each row's highest. A class that a fold lacked is put level with the row's lowest."""
    below: Host = scores - scores.max(axis=-2, keepdims=True)
    if (absent := np.isinf(below)).any():
        return np.where(absent, np.where(absent, 0.0, below).min(axis=-2, keepdims=True), below)
    return below


def sharpness(scores: Host, truth: Truth, tolerance: float) -> tuple[Host, Host]:
    """For each of M models, the best factor on its scores (M, K, n), and then each row's loss.

    The scores come `from_best`. Newton's method ends when a step would gain under `tolerance`.
    """
    M, weights = len(scores), truth.weights
    wanted = scores.reshape(M, -1) @ truth.targets.ravel()
    factor = 2 / (2 - scores.mean(axis=(1, 2)))
    low, high = np.zeros(M), np.full(M, np.inf)
    losses, open_ = np.empty((M, len(weights))), np.arange(M)
    for _ in range(_MOST_STEPS):
        now = factor[open_]
        proba, losses[open_] = truth.posteriors(scores * now[:, None, None])
        proba *= scores
        mean = proba.sum(axis=1)
        slope = mean @ weights - wanted[open_]
        curve = (np.einsum("mkn,mkn->mn", proba, scores) - mean * mean) @ weights
        low[open_], high[open_] = np.where(slope < 0, [now, high[open_]], [low[open_], now])
        after = np.clip(now - slope / np.maximum(curve, 1e-100), now / 8, now * 8)
        outside = (after <= low[open_]) | (after >= high[open_])
        middle = np.sqrt(low[open_] * np.minimum(high[open_], 64 * now))
        going = np.abs(slope * (after - now)) > tolerance
        factor[open_[going]] = np.where(outside, middle, after)[going]
        if not going.all():
            scores, open_ = scores[going], open_[going]
        if not len(open_):
            break
    return factor, losses


def blend_weights(scores: Host, truth: Truth, most: int) -> tuple[Host, Host]:
    """Weights (M,) on tempered scores (M, K, n), at most `most` above 0; and class offsets (K,)."""
    M, K, _ = scores.shape
    kept, weights, offsets = np.arange(M), np.full(M, 1 / M), np.zeros(K)
    while len(kept):
        weights, offsets = _newton(scores[kept], truth, weights, offsets)
        order = np.argsort(-weights, kind="stable")[:most]
        order = order[weights[order] > 0.05 * weights.sum()]
        if len(order) == np.count_nonzero(weights):
            break
        kept, weights = kept[order], weights[order]
    full = np.zeros(M)
    full[kept] = weights
    return full, offsets if full.any() else np.zeros(K)


def _newton(scores: Host, truth: Truth, weights: Host, offsets: Host) -> tuple[Host, Host]:
    """Each step is the exact minimum of the loss's quadratic model over weights of 0 or more."""
    from scipy.optimize import nnls

    M, K, n = scores.shape
    flat = scores.reshape(M, -1)

    def loss_at(weights: Host, offsets: Host) -> tuple[Host, float]:
        proba, losses = truth.posteriors((weights @ flat).reshape(K, n) + offsets[:, None])
        penalty = _WEIGHT_RIDGE * weights @ weights + _OFFSET_RIDGE * offsets @ offsets
        return proba, float(losses.sum() + penalty / 2)

    proba, loss = loss_at(weights, offsets)
    for _ in range(_MOST_STEPS):
        mass = proba * truth.weights
        errors = mass - truth.targets
        slope = flat @ errors.ravel() + _WEIGHT_RIDGE * weights
        offset_slope = errors.sum(axis=1) + _OFFSET_RIDGE * offsets
        centred = scores - np.einsum("mkn,kn->mn", scores, proba)[:, None]
        weighted = centred * mass
        curve = weighted.reshape(M, -1) @ centred.reshape(M, -1).T + _WEIGHT_RIDGE * np.eye(M)
        cross = weighted.sum(axis=2)
        offset_curve = np.diag(mass.sum(axis=1) + _OFFSET_RIDGE) - mass @ proba.T
        # The offsets are free, so they can be eliminated.
        solved = np.linalg.solve(offset_curve, np.c_[cross.T, offset_slope])
        curve, slope = curve - cross @ solved[:, :M], slope - cross @ solved[:, M]
        root = np.linalg.cholesky(curve)
        step = nnls(root.T, np.linalg.solve(root, curve @ weights - slope), maxiter=50 * M)[0]
        step -= weights
        offset_step = -solved[:, M] - solved[:, :M] @ step
        for share in 0.5 ** np.arange(20):
            trial = weights + share * step, offsets + share * offset_step
            proba, after = loss_at(*trial)
            if after <= loss:
                break
        (weights, offsets), gain, loss = trial, loss - after, after
        if gain < 0.01:
            break
    return weights, offsets
