"""The figures that suit a result, as captioned images to embed."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from gaussfold import plot
from gaussfold.core.notices import DataError
from gaussfold.estimators.base import GaussianClassifier
from gaussfold.evaluation.permutation import PermutationTest
from gaussfold.evaluation.result import Evaluation
from gaussfold.evaluation.scores import Scores
from gaussfold.plot.frame import Size
from gaussfold.plot.projections import MOST_DEFAULT_FEATURES, pairs_size
from gaussfold.plot.rows import Rows

_SIZE, _DPI = (5.4, 3.8), 170


@dataclass(frozen=True)
class Picture:
    png: str  # in base 64
    caption: str
    large: bool


def _picture(draw: Callable[..., Any], caption: str, size: Size = _SIZE) -> Iterator[Picture | str]:
    """A figure that these data do not allow gives way to the reason."""
    figure = Figure(figsize=size, layout="constrained")  # pyplot would hold on to it
    try:
        draw(ax=figure.add_subplot())
    except DataError as error:
        yield f"A figure is left out. {error}"
        return
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI)
    yield Picture(base64.b64encode(image.getvalue()).decode(), caption, size != _SIZE)


def _confusion(result: Scores) -> Iterator[Picture | str]:
    caption = "The confusion table. Correct predictions lie on the diagonal."
    return _picture(partial(plot.confusion, result), caption)


def of_scores(result: Scores, held_out: bool) -> Iterator[Picture | str]:
    yield from _confusion(result)
    whose = "curve" if len(result.classes) == 2 else "curve of each class against the rest"
    caption = f"The ROC {whose}: sensitivity against false alarms, as the threshold varies."
    yield from _picture(partial(plot.roc, result), caption)
    if isinstance(result, Evaluation) and result._predictions.probabilistic:
        caption = "Calibration. Posteriors that can be taken at face value lie on the diagonal."
        yield from _picture(partial(plot.calibration, result, intervals=held_out), caption)


def _overview(result: Scores, X: Any, y: Any, held_out: bool) -> Iterator[Picture | str]:
    """The one figure that best shows the model's rule."""
    model = result.model
    layout = model._tally.layout
    n_features = len(layout.numeric)
    caveat = ""
    if result.cross_validated or not held_out:
        caveat = " The model was fitted to these rows, so its errors here are optimistic."
    draw: Callable[..., Any]
    if n_features == 1:
        draw, caption = plot.densities, "Each class's fitted density, over its histogram."
        caveat = "" if layout.categorical else caveat
    elif n_features == 2 and not layout.categorical:
        draw, caption = plot.partition, "Where the model predicts each class."
    else:
        draw = plot.canonical_scores
        caption = "Canonical scores: the view in which the class means lie farthest apart."
        if caveat and n_features * 10 > result.n:
            caveat += " With so many features, even noise would look well separated."
    return _picture(partial(draw, model, X, y), caption + caveat)


def _can_draw_rows(result: Scores, X: Any, y: Any) -> bool:
    model = result.model
    if X is None or y is None or not isinstance(model, GaussianClassifier):
        return False
    Rows.read(X, y, model)  # the wrong X is an error, not a figure to leave out
    return len(model._tally.layout.numeric) > 0


def of_rows(result: Scores, X: Any, y: Any, held_out: bool) -> Iterator[Picture | str]:
    if not _can_draw_rows(result, X, y):
        return
    model = result.model
    n_features = len(model._tally.layout.numeric)
    if not isinstance(result, Evaluation):
        yield f"These figures show {len(y):,} rows; the scores above cover {result.n:,}."
    yield from _overview(result, X, y, held_out)
    if n_features == 2:
        whole = isinstance(result, Evaluation) and len(result.scored) == len(y)
        caption = (
            "Each row's true class (marker) and posterior (colour). A dashed ellipse holds half of "
            "a class's fitted Gaussian."
        )
        yield from _picture(partial(plot.posteriors, result if whole else model, X, y), caption)
    elif n_features > 2:
        caption = "The feature that best separates the class means, with the fitted densities."
        yield from _picture(partial(plot.densities, model, X, y), caption)
        if held_out and not result.cross_validated:  # pairs would be refitted to the test rows
            return
        caption = (
            "The model refitted to each pair of features in these rows. "
            "Each error rate is that of the same rows, and so optimistic."
        )
        size = pairs_size(min(n_features, MOST_DEFAULT_FEATURES))
        yield from _picture(partial(plot.pairs, model, X, y), caption, size)


def in_brief(result: Scores, X: Any, y: Any) -> Iterator[Picture | str]:
    """For one model among several."""
    yield from _confusion(result)
    if _can_draw_rows(result, X, y):
        yield from _overview(result, X, y, held_out=True)


def of_tuning(model: GaussianClassifier) -> Iterator[Picture | str]:
    if model._solved.surface is not None:
        caption = "The tuning score at each point of the grid. The chosen point is framed."
        yield from _picture(partial(plot.surface, model), caption)


def of_permutations(test: PermutationTest) -> Iterator[Picture | str]:
    caption = "The cross-validated score of the real labels, against those of shuffled labels."
    return _picture(partial(plot.permutations, test), caption)
