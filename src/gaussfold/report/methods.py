"""A methods paragraph that says what was really done, with its references."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from gaussfold import __version__
from gaussfold.core.array.backend import to_host
from gaussfold.data.arguments import is_count
from gaussfold.inference.box_m import BoxM
from gaussfold.inference.canonical import Canonical
from gaussfold.inference.comparison import Comparison
from gaussfold.inference.permutation import PermutationTest
from gaussfold.messages import Notice, counted, listing
from gaussfold.models.classifier import GaussianClassifier
from gaussfold.models.gaussian.description import conventions, model_name, threshold_in_words
from gaussfold.models.gaussian.estimated import Fitted
from gaussfold.models.rdacv import RDACV
from gaussfold.models.stepwise import Stepwise
from gaussfold.validation.evaluation import Evaluation
from gaussfold.validation.scores import Scores

_REFERENCES = {
    "Box, 1949": "Box, G. E. P. (1949). A general distribution theory for a class of likelihood "
    "criteria. Biometrika, 36, 317–346.",
    "Chen et al., 2010": "Chen, Y., Wiesel, A., Eldar, Y. C., & Hero, A. O. (2010). Shrinkage "
    "algorithms for MMSE covariance estimation. IEEE Transactions on Signal Processing, 58, "
    "5016–5029.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. Journal of the American Statistical Association, 22, 209–212.",
}
_OAS = "oracle approximating shrinkage (Chen et al., 2010)"
_REPAIRS = {
    "constant": "constant features ({columns}) were dropped",
    "dependent": "features that were linear combinations of others ({columns}) were dropped",
    "separator": "a direction with no spread within the classes ({columns}) was given the total "
    "variance divided by n",
    "entangled": f"a singular covariance was shrunk toward its diagonal by {_OAS}",
    "few_rows": "with fewer than two observations per feature, the covariance was shrunk toward "
    f"its diagonal, by an amount based on {_OAS}",
    "small_class": "the covariances of small classes ({classes}) were drawn toward the pooled one",
    "singular_class": "every class covariance was drawn toward the pooled one, as some were "
    "singular ({classes})",
    "absent_class": "a class without training observations ({classes}) was given probability 0",
}
_DIRECTIONS = {"forward": "forward", "backward": "backward", "both": "forward and backward"}


_MOST_NAMED = 30  # features or classes in a sentence


def is_weighted(result: Scores) -> bool:
    if isinstance(result, Evaluation):
        return result.sample_weight is not None
    return bool(result.confusion.sum() != result.n)


def _name(model: Any) -> str:
    if not isinstance(model, GaussianClassifier):
        return " ".join(repr(model).split())
    name = model_name(model._solved)
    return name[0].lower() + name[1:]


def _covariance(fitted: Fitted) -> str:
    options, form = fitted.options, fitted.options.form
    kind = "diagonal covariance" if form.diagonal else "covariance"
    shape = f"a {kind} shared by all classes" if form.pooled else f"its own {kind}"
    opening = f"Each class was modelled as a Gaussian with {shape}"
    if fitted.known:
        return f"{opening}, with parameters given in advance."
    mle = options.covariance == "mle"
    own, pooled = ("the class size", "n") if mle else ("the class size − 1", "n − K")
    divisor = own if options.pooling == 0 else pooled
    if 0 < options.pooling < 1:
        divisor = f"{own}, and {pooled} when pooled"
    how = "by maximum likelihood" if mle else "without bias"
    meaning = "" if mle or options.pooling == 0 else ", for n observations in K classes"
    return f"{opening}, estimated {how} (divisor {divisor}{meaning})."


def _tuning(tuner: RDACV, fitted: Fitted) -> str:
    scheme = "inner"
    if is_count(tuner.cv) and tuner.cv < fitted.tally.moments.rows.sum():
        scheme = f"stratified {tuner.cv}-fold"
    elif is_count(tuner.cv) or isinstance(tuner.cv, str):
        scheme = "leave-one-out"
    grid = fitted.surface
    return (
        f"Pooling and shrinkage were chosen from a {len(grid.poolings)} × {len(grid.shrinkages)} "
        f"grid by the {grid.score_name} under {scheme} cross-validation; on all training "
        f"observations that gave {fitted.options.pooling:g} and {fitted.options.shrinkage:g}."
    )


def _selection(stepwise: Stepwise) -> str:
    rules = [f"p to enter {stepwise.enter:g}"] * (stepwise.direction != "backward")
    rules += [f"p to remove {stepwise.remove:g}"] * (stepwise.direction != "forward")
    if stepwise.max_features is not None:
        rules.append(f"at most {counted(stepwise.max_features, 'feature')}")
    kept = listing(stepwise.selected_, _MOST_NAMED) or "none"
    return (
        f"Features were selected by {_DIRECTIONS[stepwise.direction]} stepwise search on Wilks' "
        f"lambda ({', '.join(rules)}); on all training observations it kept {kept}."
    )


def _costs(fitted: Fitted) -> str:
    """The costs that differ from the usual 1 for an error and 0 for none."""
    labels, costs = fitted.tally.classes.tolist(), fitted.options.cost_matrix(fitted.tally.classes)
    assert costs is not None
    usual, phrases = 1 - np.eye(len(labels)), []
    for true, row in enumerate(costs):
        unusual = np.flatnonzero(row != usual[true]).tolist()
        if len(unusual) and np.array_equal(row, row.max() * usual[true]):
            phrases.append(f"missing class {labels[true]!r} cost {row.max():g}")
        else:
            phrases += (
                f"taking {labels[true]!r} for {labels[j]!r} cost {row[j]:g}" for j in unusual
            )
    if not phrases:
        return "each error cost 1"
    rest = " and any other error cost 1" * bool(((costs == 1) & (usual == 1)).any())
    return ", ".join(phrases) + rest


def _model(model: GaussianClassifier) -> Iterator[str]:
    fitted = model._solved
    options = fitted.options
    if isinstance(model, Stepwise):
        yield _selection(model)
    tuner = model.estimator if isinstance(model, Stepwise) else model
    if isinstance(tuner, RDACV):
        yield _tuning(tuner, fitted)
    if len(fitted.tally.schema.numeric):
        yield _covariance(fitted)
    if 0 < options.pooling < 1:
        yield f"That was blended with the pooled one, which had a weight of {options.pooling:.3g}."
    if model.shrinkage_ > 0 and not options.form.diagonal:
        source = f", chosen by {_OAS}" if options.shrinkage == "auto" else ""
        # An estimated amount is estimated again in each fold.
        where = "" if isinstance(options.shrinkage, Real) else " on all training observations"
        yield f"Shrinkage toward the diagonal was {model.shrinkage_:.3g}{where}{source}."
    if fitted.tally.categories:
        yield (
            "Categorical features were modelled by their frequencies in each class, with "
            f"{options.laplace:g} added to each count."
        )
    if fitted.solution.gaussians is not fitted.solution.full_rank:
        axes = counted(options.n_components or 0, "canonical axis", "canonical axes")
        yield f"Prediction used {axes}."

    priors = "the class frequencies" if options.priors is None else "equal"
    if not isinstance(options.priors, str | None):
        pairs = zip(to_host(model.priors_).tolist(), model.classes_.tolist(), strict=True)
        priors = f"fixed at {', '.join(f'{prior:.3g} for {label!r}' for prior, label in pairs)}"
    rule = "the class of highest posterior probability"
    if options.threshold is not None:
        rule = threshold_in_words(fitted)
    elif options.costs is not None:
        rule = f"the class of least expected cost, where {_costs(fitted)}"
    yield f"Priors were {priors}, and each observation was assigned to {rule}."


def _in_brief(name: str, model: Any) -> str:
    """One model among several."""
    phrases = []
    if isinstance(model, GaussianClassifier):
        fitted = model._solved
        phrases += ["stepwise selection by Wilks' lambda"] * (fitted.steps is not None)
        phrases += ["pooling and shrinkage tuned by cross-validation"] * bool(fitted.surface)
        phrases += conventions(fitted)
    return f"Model {name!r} was {_name(model)}{': ' if phrases else ''}{', '.join(phrases)}."


def _repairs(notices: Sequence[Notice], whose: str = "") -> Iterator[str]:
    found: dict[str, list[Notice]] = {}
    for notice in notices:
        found.setdefault(notice.code, []).append(notice)
    phrases = [
        _REPAIRS[code].format(
            columns=listing(dict.fromkeys(name for n in alike for name in n.columns)),
            classes=listing(dict.fromkeys(label for n in alike for label in n.classes)),
        )
        for code, alike in found.items()
        if code in _REPAIRS
    ]
    if phrases:
        yield f"Where the training data required it{whose}, {'; '.join(phrases)}."


def _exceptions(notices: Sequence[Notice]) -> Iterator[str]:
    codes = {notice.code for notice in notices}
    if "missing" in codes:
        yield "Observations that lacked the label or a feature were left out."
    if "tested_repeatedly" in codes:
        yield "An observation that several folds tested was given the mean of its posteriors."
    if "untested" in codes:
        yield "Observations that no fold tested were not scored."
    if "unknown_class" in codes:
        yield "Observations of a class that was absent from training counted as errors."


def _validation(result: Scores, models: Sequence[Any], held_out: bool) -> Iterator[str]:
    ours = [model._solved for model in models if isinstance(model, GaussianClassifier)]
    if not held_out:
        yield "Performance was measured on training observations, and is therefore optimistic."
    elif not result.cross_validated:
        sizes = [float(fitted.tally.moments.rows.sum()) for fitted in ours if not fitted.known]
        if sizes:
            which = "The model was" if len(models) == 1 else "The models were"
            yield f"{which} fitted to {counted(sizes[0], 'training observation')}."
        yield "Performance was measured on observations that took no part in fitting."
    else:
        steps = ["selection"] * any(fitted.steps is not None for fitted in ours)
        steps += ["tuning"] * any(fitted.surface is not None for fitted in ours)
        repeated = f" Each training fold repeated the {' and '.join(steps)}." if steps else ""
        yield (
            f"Performance was estimated by {result.method}, and scores were computed from the "
            f"pooled held-out predictions.{repeated}"
        )
        if "priors" not in result.method and any(fitted.options.priors is None for fitted in ours):
            yield "The priors were taken once from all observations and held fixed across folds."
    moments = [fitted.tally.moments for fitted in ours if not fitted.known]
    in_fit = any(not np.array_equal(to_host(m.weight), to_host(m.rows)) for m in moments)
    if in_fit or is_weighted(result):
        which = "Observations"
        if moments and not result.cross_validated and in_fit != is_weighted(result):
            which = "The training observations" if in_fit else "The scored observations"
        yield f"{which} were weighted, with weights taken as counts."
    if result.positive is not None:
        yield f"Class {result.positive} was the positive class."
    if held_out:
        divisors = []
        if result.cross_validated:
            divisors.append(
                "by a factor from 1.3 (no errors) to 2 (half or more wrong) to allow for dependent "
                "folds"
            )
        if isinstance(result, Evaluation) and result._groups is not None:
            divisors.append("by the design effect of the groups")
        widened = f", with the sample size divided {' and '.join(divisors)}" if divisors else ""
        yield f"Confidence intervals (95%) are Wilson score intervals (Wilson, 1927){widened}."
        if result.cross_validated:
            yield (
                "Where that left at most three errors, or three correct predictions, the bound on "
                "that side was widened to the exact binomial one."
            )


def _extra(extra: Any) -> str:
    if isinstance(extra, PermutationTest):
        return (
            f"The {extra.score_name} of {_name(extra.cv.model)} was tested against chance with "
            f"{len(extra.null_scores):,} permutations of the labels "
            f"{extra._shuffles.description}, each followed by the whole "
            f"{extra.cv.method}; p = (b + 1) / (B + 1), where b of the B permutations scored at "
            "least as well as the real labels."
        )
    if isinstance(extra, Scores):
        how = (
            f"by {extra.method}" if extra.cross_validated else f"without refitting ({extra.method})"
        )
        return f"We also scored {_name(extra.model)} on {counted(extra.n, 'observation')} {how}."
    if isinstance(extra, Canonical):
        return (
            "Canonical discriminant functions were tested by Wilks' lambda, with Bartlett's χ² and "
            "Rao's F approximations."
        )
    if isinstance(extra, BoxM):
        return "Equality of the class covariances was tested by Box's M (Box, 1949)."
    first = next(iter(extra.results.values()))
    on = f"folds of {first.method}" if first.cross_validated else f"observations ({first.method})"
    return f"The models {listing(extra.results)} were also compared on the same {on}."


def methods(
    result: Scores | Comparison, extras: Sequence[Any], held_out: bool
) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    results = dict(result.results) if isinstance(result, Comparison) else {"": result}
    first, models = next(iter(results.values())), [one.model for one in results.values()]
    same = "folds" if first.cross_validated else "observations"
    by = f"{len(models)} models, on the same {same}," if len(models) > 1 else _name(models[0])
    widths = {getattr(model, "n_features_in_", None) for model in models}
    width = widths.pop() if len(widths) == 1 else None
    sentences = [
        f"We classified {counted(first.n, 'observation')} into "
        f"{counted(len(first.classes), 'class', 'classes')}"
        f"{'' if width is None else ' from ' + counted(width, 'feature')} by {by} using "
        f"gaussfold {__version__}."
    ]
    if len(models) > 1:
        for name, one in results.items():
            sentences += [_in_brief(name, one.model), *_repairs(one.notices, " for that model")]
    else:
        sentences += _model(models[0]) if isinstance(models[0], GaussianClassifier) else []
        sentences += _repairs(result.notices)
    sentences += [
        *_exceptions(result.notices),
        *_validation(first, models, held_out),
        *map(_extra, extras),
    ]
    text = " ".join(sentences)
    return text, [entry for cited, entry in _REFERENCES.items() if f"({cited})" in text]
