"""How far a new member of a class lies from its fitted mean: the law behind typicality.

Given their scatter W, Gaussian rows are any rotation of each other. So the leverage h of a row, in
a covariance Σ that holds β·W, is uᵀGu for a random unit vector u, with G = β·W^½·Σ⁻¹·W^½. Left out,
that row would lie at β·d² = h/(1 − h). A beta law for h with the right mean and variance makes
that an F, which is Hotelling's exactly when Σ is β·W alone.
"""

import numpy as np

from gaussfold.core.array.backend import Host, take, to_host
from gaussfold.core.density.tails import MemberLaw
from gaussfold.core.fit.solve import Solution

_FEWEST_ROWS = 10  # a class with fewer spare rows is judged by the spread of all classes


def member_law(solution: Solution, sizes: Host) -> MemberLaw:
    """For one model without batch axes, whose classes are worth `sizes` rows."""
    recipe, moments = solution.blend, solution.moments
    own, pooled = to_host(recipe.own), to_host(recipe.pooled)
    weight, p = to_host(moments.weight), float(to_host(solution.diagnosis.regular).sum())
    shrinkage, widening = (float(to_host(x)[0]) for x in (solution.shrinkage, solution.widening))
    class_dof = np.maximum(sizes - 1, 0)
    laws = []
    for group in range(len(own)):
        alone = not moments.form.pooled and (class_dof[group] >= _FEWEST_ROWS or not pooled[group])
        some = [group] if alone else slice(None)
        dof, unit = max(class_dof[some].sum(), 1.0), weight[some].sum() / sizes[some].sum()
        held = pooled[group] + own[group] * weight[group] / weight[some].sum()
        if moments.form.diagonal:
            a, b, scale, diagonal = _of_independent(max(p, 1.0), dof, widening * held * unit)
        else:
            beta = widening * held * max(1 - shrinkage, 1e-6)
            textbook = not shrinkage and not (own[group] and pooled[group])
            traces = (p, p) if textbook else _traces(solution, group, alone, beta)
            a, b, diagonal = _of_leverage(*traces, dof)
            # A row has this share in each variance, which draws it in where no leverage shows it.
            pull = diagonal * min(held * unit, 1 / 3) if shrinkage else 0.0
            looser = 1 + 9 * pull * diagonal**2
            a, b, scale = a / looser, b / looser, 1 / (1 - 2 * pull) / (beta * unit)
        laws.append((a, b, scale, diagonal))
    a, b, scale, diagonal = np.array(laws).T[..., None]
    return MemberLaw(a, b, scale * (1 + 1 / np.maximum(sizes, 1))[:, None], diagonal)


def _traces(solution: Solution, group: int, alone: bool, beta: float) -> tuple[float, float]:
    """tr(G) and tr(G²), for the group's own scatter or else the pooled one."""
    covariance, scatter = solution.full_rank.covariance, solution.moments.scatter
    if factor := scatter.factor:
        rows = (
            take(factor.rows, np.flatnonzero(factor.owner == group), -2) if alone else factor.rows
        )
        G = beta * to_host(rows @ covariance.solve(rows.mT, group))
    else:
        W = scatter.values[group, ...] if alone else solution.moments.pooled_scatter[0, ...]
        G = beta * to_host(covariance.whiten(covariance.whiten(W, group).mT, group))
    return float(G.trace()), float((G * G).sum())


def _of_leverage(trace: float, trace_of_square: float, dof: float) -> tuple[float, float, float]:
    """The beta law's two parameters, and the share of the distance that is the diagonal's doing."""
    mean, square = trace / dof, trace_of_square / dof
    if not mean > 0 or trace == trace_of_square:
        return max(trace, 1.0) / 2, max(dof - trace + 1, 1.0) / 2, 0.0
    mean = min(mean, 1 - 1e-9)
    spread = mean * (1 - mean)
    size = spread / max(2 * (square - mean**2) / (dof + 2), 1e-12 * mean * spread) - 1
    size = max(size, dof / 2)
    # A new row faces one row more than a row that is left out does.
    return mean * size, (1 - mean) * size + 0.5, float(np.clip((mean - square) / spread, 0, 1))


def _of_independent(p: float, dof: float, beta: float) -> tuple[float, float, float, float]:
    """A sum of p squared t's, as the F of the same mean and variance."""
    df2 = dof if dof <= 4 else 4 + (p + 2) * (dof - 4) / 3
    return p / 2, df2 / 2, ((df2 - 2) / (dof - 2) if dof > 4 else 1.0) / beta, 1.0
