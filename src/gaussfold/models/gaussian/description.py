"""A fitted model in words and tables."""

import numpy as np

from gaussfold.core.array.backend import to_host
from gaussfold.core.fit.parameters import on_all_columns, variances
from gaussfold.messages import Passage, Table, counted
from gaussfold.models.gaussian.estimated import Fitted

_CORNERS = {
    (1, False): "Linear discriminant analysis",
    (1, True): "Diagonal linear discriminant analysis",
    (0, False): "Quadratic discriminant analysis",
    (0, True): "Naive Bayes",
}


def model_name(fitted: Fitted) -> str:
    options = fitted.options
    key = (options.pooling, options.form.diagonal) if fitted.surface is None else None
    return _CORNERS.get(key, "Regularised discriminant analysis")  # type: ignore[arg-type]


def threshold_in_words(fitted: Fitted) -> str:
    classes = fitted.tally.classes
    code, level = fitted.options.threshold_rule(classes)
    return f"class {classes.tolist()[code]} where its posterior is above {level:g}"


def conventions(fitted: Fitted) -> list[str]:
    """The choices in force, as phrases."""
    options, form = fitted.options, fitted.options.form
    shrinkage = float(to_host(fitted.solution.shrinkage)[0])
    phrases = []
    if fitted.surface is not None:
        phrases.append(f"tuned to pooling {options.pooling:g} and shrinkage {shrinkage:g}")
    elif 0 < options.pooling < 1:
        phrases.append(f"pooling {options.pooling:.3g}")
    if shrinkage > 0 and not form.diagonal and fitted.surface is None:
        phrases.append(f"shrinkage {shrinkage:.3g} toward the diagonal")
    if not fitted.known:
        mle = options.covariance == "mle"
        own, pooled = ("n_k", "n") if mle else ("n_k − 1", "n − K")
        divisor = {0.0: own, 1.0: pooled}.get(options.pooling, f"{own}, and {pooled} for the pool")
        phrases.append(
            f"{'maximum-likelihood' if mle else 'unbiased'} covariance (divisor {divisor})"
        )
        given = "equal priors" if isinstance(options.priors, str) else "priors as given"
        phrases.append("priors from class frequencies" if options.priors is None else given)
    if fitted.solution.gaussians is not fitted.solution.full_rank:
        phrases.append(f"prediction from {counted(options.n_components or 0, 'axis', 'axes')}")
    if fitted.tally.categories:
        phrases.append(f"Laplace smoothing {options.laplace:g}")
    if options.threshold is not None:
        phrases.append(f"predicts {threshold_in_words(fitted)}")
    if options.costs is not None:
        phrases.append("decisions by least expected cost")
    return phrases


def headline(fitted: Fitted) -> str:
    tally = fitted.tally
    n_features = len(tally.schema.numeric) + len(tally.schema.categorical)
    rows = counted(float(to_host(tally.moments.rows).sum()), "row")
    return (
        f"{model_name(fitted)} {'with known parameters' if fitted.known else f'of {rows}'}: "
        f"{counted(len(tally.classes), 'class', 'classes')}, {counted(n_features, 'feature')}"
        f"{''.join(f'; {phrase}' for phrase in conventions(fitted))}."
    )


def parameter_tables(fitted: Fitted) -> list[Passage]:
    tally, solution = fitted.tally, fitted.solution
    classes, features = tally.classes.tolist(), tally.schema.numeric_names()
    priors = np.exp(to_host(solution.gaussians.log_prior)).tolist()
    header, columns = ["class", "prior"], [list(map(str, classes)), priors]
    if not fitted.known:
        header.insert(1, "rows")
        columns.insert(1, to_host(tally.moments.rows).astype(int).tolist())
    parts: list[Passage] = [Table("Classes", header, list(zip(*columns, strict=True)))]
    if features:
        parts.append(
            Table.of("Class means", "feature", features, classes, to_host(tally.moments.mean).T)
        )
        deviations = np.sqrt(to_host(variances(tally.moments, solution))).T
        groups = ["all classes"] if tally.moments.form.pooled else classes
        parts.append(Table.of("Standard deviations", "feature", features, groups, deviations))
    for position, counts in zip(tally.schema.categorical, tally.categories, strict=True):
        shares = counts.table.T / np.maximum(counts.table.sum(axis=1), 1e-300)
        name = tally.schema.name(position)
        parts.append(
            Table.of(
                f"Share of each class by {name}", name, counts.levels.tolist(), classes, shares
            )
        )
    if features and tally.moments.form.pooled:
        axes = fitted.axes
        directions = to_host(
            on_all_columns(axes.directions.mT, solution.full_rank, len(features))
        ).T
        variance = to_host(axes.variance)
        values = np.vstack([directions, variance / max(variance.sum(), 1e-300)])
        names = [f"LD{number + 1}" for number in range(len(variance))]
        parts.append(
            Table.of(
                "Canonical axes", "feature", [*features, "(share of separation)"], names, values
            )
        )
    return parts
