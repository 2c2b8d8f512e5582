"""Canonical discriminant analysis: the tables of SPSS's DISCRIMINANT and SAS's CANDISC."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from gaussfold.core.array.backend import Host, to_host
from gaussfold.core.density.covariance import squared_lengths
from gaussfold.core.density.tails import chi2_tail, f_tail
from gaussfold.core.fit.diagnosis import spreads_of
from gaussfold.core.fit.parameters import on_all_columns
from gaussfold.data.arguments import Matrix, Shaped, Vector
from gaussfold.docstrings import documented
from gaussfold.fitted.options import Priors
from gaussfold.messages import Notice, Passage, Summarised, Table, counted, whole
from gaussfold.models.gaussian.estimated import EstimatedGaussians
from gaussfold.models.lda import LDA


@dataclass(frozen=True, repr=False)
class Canonical(Summarised):
    """r = min(K − 1, p) canonical functions, strongest first. `tables` holds it all, labelled."""

    classes: Host
    features: tuple[str, ...]
    n: float
    eigenvalues: Host
    """(r,): of W⁻¹B."""
    correlations: Host
    """(r,): the canonical correlations."""
    wilks_lambda: Host
    """(r,): of functions i to r together. The first tests all differences between the means."""
    chi2: Host
    """(r,): Bartlett's χ² for each Wilks' lambda, with `df` and `p_values`."""
    df: Host
    p_values: Host
    rao_f: Host
    """(r,): Rao's F for each Wilks' lambda."""
    pillai_trace: float
    coefficients: Host
    """(p, r): raw. With `constants` they give scores of unit variance within the classes."""
    constants: Host
    standardized_coefficients: Host
    """(p, r): for features of unit variance within the classes."""
    structure: Host
    """(p, r): the pooled within-class correlation of each feature with each function."""
    centroids: Host
    """(K, r): the mean score of each class."""
    classification_coefficients: Host
    """(K, p): Fisher's functions, with `classification_constants`, which include the log priors."""
    classification_constants: Host
    feature_f: Host
    """(p,): the one-way F of each feature."""
    distances: Host
    """(K, K): squared Mahalanobis distances between the class means."""
    tables: dict[str, Table]
    notices: list[Notice]

    def to_frame(self, table: str = "functions", library: str = "polars") -> Shaped:
        """One of `tables` as a data frame of "polars" or "pandas"."""
        return cast(Shaped, self.tables[table].to_frame(library))

    def to_dict(self) -> dict[str, Any]:
        return {name: table.to_records() for name, table in self.tables.items()}

    def passages(self) -> list[Passage]:
        sizes = (
            counted(self.n, "row"),
            counted(len(self.classes), "class", "classes"),
            counted(len(self.features), "feature"),
        )
        heading = "Canonical discriminant analysis of {}: {}, {}.".format(*sizes)
        return [heading, *self.notices, *self.tables.values()]


def _rao(wilks: Host, p: Host, q: Host, w: float) -> tuple[Host, Host, Host]:
    """Rao's F and its df, for p features, q contrasts and Bartlett's multiplier w."""
    square = p**2 + q**2 - 5
    t = np.sqrt(np.where(square > 0, (p**2 * q**2 - 4) / np.where(square > 0, square, 1), 1))
    df1, df2 = p * q, w * t - p * q / 2 + 1
    return (wilks ** (-1 / t) - 1) * df2 / df1, df1, df2


def _pillai_row(trace: float, p: int, q: int, dof: float) -> list[Any]:
    s = min(p, q)
    df1, df2 = s * max(p, q), s * (dof - p + s)
    F = float(np.divide(trace, s - trace) * df2 / df1)
    return ["Pillai's trace", trace, F, whole(df1), whole(df2), float(f_tail(df1, df2, F))]


@documented
@np.errstate(divide="ignore", invalid="ignore")
def canonical(
    X: Matrix, y: Vector, sample_weight: Vector | None = None, *, priors: Priors = None
) -> Canonical:
    """The textbook canonical analysis, without shrinkage. `priors` affect only Fisher's constants.

    Returns
    -------
    Canonical

    Examples
    --------
    >>> X, y = gf.model_frame("examples/iris.csv", "species ~ .")
    >>> gf.canonical(X, y).eigenvalues.round(2).tolist()
    [32.19, 0.29]
    """
    model = LDA(shrinkage=0).fit(X, y, sample_weight)
    fit = cast(EstimatedGaussians, model.fitted)
    solution, schema = fit.solution, fit.census.schema
    moments, gaussians = fit.statistics.moments.mapped(to_host), fit.gaussians.mapped(to_host)
    present = gaussians.present
    classes, features = model.classes_[present], tuple(schema.numeric_names())
    labels = classes.tolist()
    n, dof, scale = (
        float(to_host(value)[0])
        for value in (solution.counts.total, solution.counts.dof, solution.counts.scale)
    )
    p, q = int(gaussians.covariance.kept.sum()), len(classes) - 1
    r = min(p, q)

    raw = to_host(model.scalings_)[:, :r]
    eigenvalues = to_host(fit.axes.variance)[:r] * n / dof
    means, sizes = moments.mean[present], to_host(solution.counts.size)[present]
    constants = -(sizes @ means / n) @ raw
    centroids = on_all_columns(gaussians.centred.offsets, gaussians, len(features))[present] @ raw
    squared = eigenvalues / (1 + eigenvalues)
    log_wilks = -np.cumsum(np.log1p(eigenvalues)[::-1])[::-1]
    wilks, multiplier, earlier = np.exp(log_wilks), n - 1 - (p + q + 1) / 2, np.arange(r)
    chi2 = -multiplier * log_wilks
    rao_f, df1, df2 = _rao(wilks, p - earlier, q - earlier, multiplier)
    p_values, rao_p = chi2_tail(df1, chi2), f_tail(df1, df2, rao_f)

    spreads, scatter = spreads_of(moments), moments.scatter
    deviations = np.sqrt(spreads.within * scale / dof)[:, None]
    within_raw = F.rows.T @ (F.rows @ raw) if (F := scatter.factor) else scatter.values[0] @ raw
    structure = within_raw * scale / dof / deviations
    feature_f = (spreads.between_rows**2).sum(axis=0) / q / (spreads.within / dof)

    fisher = on_all_columns(
        gaussians.covariance.solve(gaussians.mean.T).T, gaussians, len(features)
    )[present]
    log_priors = np.log(to_host(model.with_priors(priors).priors_)[present])
    fisher_constants = log_priors - (fisher * means).sum(axis=1) / 2
    gaps = (gaussians.around(k).offsets[present].T for k in np.flatnonzero(present).tolist())
    distances = np.array([squared_lengths(gaussians.covariance, gap) for gap in gaps])
    i, j = np.triu_indices(len(classes), 1)
    pair_f = (
        distances[i, j] * sizes[i] * sizes[j] / (sizes[i] + sizes[j]) * (dof - p + 1) / (dof * p)
    )

    names = [f"LD{number + 1}" for number in range(r)]
    with_constant = [*features, "(constant)"]
    share = eigenvalues / eigenvalues.sum()
    overall = [
        ["Wilks' lambda", wilks[0], rao_f[0], whole(df1[0]), whole(df2[0]), rao_p[0]],
        _pillai_row(float(squared.sum()), p, q, dof),
    ]
    tables = {
        "functions": Table.by_columns(
            "Canonical functions",
            {
                "function": names,
                "eigenvalue": eigenvalues,
                "share": share,
                "cumulative": share.cumsum(),
                "correlation": np.sqrt(squared),
            },
        ),
        "tests": Table.by_columns(
            "Tests of the functions",
            {
                "functions": [f"{k + 1} to {r}" if k + 1 < r else f"{r}" for k in range(r)],
                "Wilks' lambda": wilks,
                "Bartlett's χ²": chi2,
                "df": df1,
                "p": p_values,
                "Rao's F": rao_f,
                "df2": list(map(whole, df2)),
                "p of F": rao_p,
            },
        ),
        "multivariate": Table(
            "Tests of equal means", ["statistic", "value", "F", "df1", "df2", "p"], overall
        ),
        "features": Table.by_columns(
            "Each feature by itself",
            {
                "feature": features,
                "Wilks' lambda": spreads.within / spreads.total,
                "F": feature_f,
                "df1": [q] * len(features),
                "df2": [whole(dof)] * len(features),
                "p": f_tail(q, dof, feature_f),
            },
        ),
        "coefficients": Table.of(
            "Raw coefficients", "feature", with_constant, names, np.vstack([raw, constants])
        ),
        "standardized": Table.of(
            "Standardised coefficients", "feature", features, names, raw * deviations
        ),
        "structure": Table.of("Structure matrix", "feature", features, names, structure),
        "centroids": Table.of("Centroids", "class", labels, names, centroids),
        "classification": Table.of(
            "Fisher's classification functions",
            "feature",
            with_constant,
            labels,
            np.vstack([fisher.T, fisher_constants]),
        ),
        "distances": Table.by_columns(
            "Distances between the classes",
            {
                "class": list(map(str, classes[i].tolist())),
                "to": list(map(str, classes[j].tolist())),
                "Mahalanobis D²": distances[i, j],
                "F": pair_f,
                "df1": [p] * len(i),
                "df2": [whole(dof - p + 1)] * len(i),
                "p": f_tail(p, dof - p + 1, pair_f),
            },
        ),
    }
    return Canonical(
        classes=classes,
        features=features,
        n=n,
        eigenvalues=eigenvalues,
        correlations=np.sqrt(squared),
        wilks_lambda=wilks,
        chi2=chi2,
        df=df1,
        p_values=p_values,
        rao_f=rao_f,
        pillai_trace=float(squared.sum()),
        coefficients=raw,
        constants=constants,
        standardized_coefficients=raw * deviations,
        structure=structure,
        centroids=centroids,
        classification_coefficients=fisher,
        classification_constants=fisher_constants,
        feature_f=feature_f,
        distances=distances,
        tables=tables,
        notices=model.notices_,
    )
