"""The rules for awkward data that depend on row counts: how much to pool, borrow and shrink.

Class k's covariance before shrinkage is own_k·W_k + pooled_k·W, for scatters W_k that sum to W.
"""

from dataclasses import dataclass

import numpy as np

from gaussfold.core.array.backend import (
    Array,
    any_true,
    as_float,
    at_least,
    namespace,
    reciprocal,
    sum_along,
    zeros,
)
from gaussfold.core.fit.settings import Settings, Shrinkage


@dataclass(frozen=True)
class Counts:
    """Weights read as counts. Totals keep a last axis of length 1."""

    scale: Array  # (..., 1): what each weight is multiplied by
    size: Array  # (..., K)
    present: Array  # (..., K)
    total: Array  # (..., 1)
    dof: Array  # (..., 1): n − K


def _snapped(size: Array) -> Array:
    """Weights of 1/n must give whole counts, or rounding would decide whether a rule applies."""
    xp = namespace(size)
    whole = xp.round(size)
    return xp.where(xp.abs(size - whole) < 1e-12 * size, whole, size)


def weight_scale(n_rows: Array, weight: Array, relative: bool) -> Array:
    """What turns weights into counts. Relative ones, and too light ones, get a mean of 1."""
    return n_rows / weight if relative else at_least(n_rows / weight, 1.0)


def count(rows: Array, weight: Array, relative: bool) -> Counts:
    xp = namespace(weight)
    n_rows, present = sum_along(rows, axis=-1, keepdims=True), rows > 0
    if rows.shape == weight.shape and not any_true(rows != weight):
        scale, size, total = xp.ones_like(n_rows), rows, n_rows
    else:
        scale = weight_scale(n_rows, sum_along(weight, axis=-1, keepdims=True), relative)
        size = _snapped(weight * scale)
        total = _snapped(sum_along(size, axis=-1, keepdims=True))
    dof = total - sum_along(as_float(present), axis=-1, keepdims=True)
    return Counts(scale, size, present, total, dof)


@dataclass(frozen=True)
class Blend:
    """The recipe for each covariance. G is 1 for a pooled model, else K."""

    own: Array  # (..., G)
    pooled: Array  # (..., G)
    auto_share: Array  # (..., 1): the shrinkage is this share of "auto", plus any fixed number
    few: Array  # (..., 1): how far the widening for few rows has faded in, from 0 to 1
    short: Array  # (..., G): the class borrows because its rows are few
    singular: Array  # (..., G): the class would be singular, so every class borrows


def blend(
    counts: Counts, p: Array, deficient: Array, entangled: Array, settings: Settings
) -> Blend:
    """`p` (..., 1) counts the kept columns; `deficient` (..., G) marks singular class scatters."""
    xp = namespace(counts.size)
    p = at_least(p, 1.0)
    to_pooled = counts.scale / (counts.total if settings.mle else counts.dof)
    zero = zeros(to_pooled.shape, to_pooled)

    fade = zero
    if settings.repairs_few_rows and any_true(entangled | (counts.dof < 2 * p)):
        fade = at_least(2 - counts.dof / p, 0.0)
        fade = xp.where(entangled | (fade > 1), 1.0, fade)
    auto_share = xp.ones_like(fade) if settings.shrinkage == "auto" else fade
    few = fade if settings.widens else zero
    if settings.pooling == 1:
        none = xp.zeros_like(zero, dtype=xp.bool)
        return Blend(zero, to_pooled, auto_share, few, none, none)

    class_dof = at_least(counts.size - 1, 0.0)
    divisor = counts.size if settings.mle else class_dof
    lacking = at_least(2 * p - class_dof, 0.0)
    borrowed = xp.minimum(p, lacking) if settings.repairs_few_rows else xp.zeros_like(lacking)
    short = counts.present & (borrowed > 0)
    unusable = (divisor == 0) | deficient if settings.pooling == 0 else divisor == 0
    singular = counts.present & ~short & unusable
    if any_true(singular):
        remedy = 1.0 if settings.form.diagonal else p
        borrowed = xp.where(xp.any(singular, axis=-1, keepdims=True), remedy, borrowed)

    # An absent class has prior 0; the pooled covariance keeps its arithmetic finite.
    inverse = reciprocal(divisor + borrowed, counts.present)
    own = (1 - settings.pooling) * counts.scale * inverse
    share = settings.pooling + (1 - settings.pooling) * borrowed * inverse
    return Blend(
        own, xp.where(counts.present, share, 1.0) * to_pooled, auto_share, few, short, singular
    )


def oas(squared_correlations: Array, p: Array, dof: Array) -> Array:
    """Oracle approximating shrinkage (Chen, Wiesel, Eldar and Hero, 2010) from tr(R²)."""
    xp = namespace(squared_correlations)
    p = at_least(p, 2.0)
    above = (1 - 2 / p) * squared_correlations + p * p
    below = (dof + 1 - 2 / p) * (squared_correlations - p)
    return above / xp.where(below > above, below, above)


def fixed_shrinkage(shrinkage: Shrinkage) -> float:
    return 0.0 if shrinkage is None or shrinkage == "auto" else float(shrinkage)


def log_priors(weight: Array, present: Array, priors: Array | None) -> Array:
    """Log priors over the classes that are present, and -inf for the others."""
    xp = namespace(weight)
    share = xp.where(present, weight if priors is None else priors, 0.0)
    if priors is not None:  # if only classes with prior 0 are left, fall back on their frequencies
        share = xp.where(xp.any(share > 0, axis=-1, keepdims=True), share, weight)
    with np.errstate(divide="ignore"):
        return xp.log(share / sum_along(share, axis=-1, keepdims=True))
