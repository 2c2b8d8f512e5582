"""`write_report`: gather the sections and fill the template."""

from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined, Template

from gaussfold import __version__
from gaussfold.core.display import Table, printable
from gaussfold.core.notices import DataError, Notice
from gaussfold.evaluation.comparison import Comparison
from gaussfold.evaluation.result import Evaluation
from gaussfold.evaluation.scores import Scores
from gaussfold.io.output import PathLike, atomic_output, check_output
from gaussfold.report import sections
from gaussfold.report.figures import Picture
from gaussfold.report.methods import methods
from gaussfold.report.sections import Extra, Section


def render_report(
    result: Scores | Comparison,
    X: Any = None,
    y: Any = None,
    *,
    title: str | None = None,
    data: Sequence[str] = (),
    row_names: Any = None,
    extras: Iterable[Extra] = (),
    command: str | None = None,
    held_out: bool = True,
    notices: Iterable[Notice | str] = (),
) -> str:
    """The HTML that `write_report` writes."""
    if not isinstance(result, Scores | Comparison):
        raise DataError(
            "A report needs the result of cross_validate, evaluate or compare, "
            f"not a {type(result).__name__}."
        )
    extras = list(extras)
    first = next(iter(result.results.values())) if isinstance(result, Comparison) else result
    if y is None and X is not None and isinstance(first, Evaluation):
        y = first.y
    messages = list(dict.fromkeys(map(str, [*notices, *result.notices])))

    found = [
        sections.data_used([data] if isinstance(data, str) else data, first),
        Section("Notices", list(messages), "notices"),
    ]
    if isinstance(result, Comparison):
        found += sections.comparison(result, X, y)
    else:
        found += [
            sections.scores(result, held_out),
            sections.data_figures(result, X, y, held_out),
            sections.model(result.model),
            sections.doubtful(result, X, row_names),
        ]
    found += [sections.extra(one, messages) for one in extras]
    paragraph, references = methods(result, extras, held_out)
    return _template().render(
        title=title or sections.default_title(result),
        lead=sections.lead(result, held_out),
        sections=[section for section in found if section.parts],
        methods=paragraph,
        references=references,
        command=command and "\n".join(map(printable, command.splitlines())),
        version=__version__,
    )


def write_report(
    path: PathLike,
    result: Scores | Comparison,
    X: Any = None,
    y: Any = None,
    *,
    title: str | None = None,
    data: Sequence[str] = (),
    row_names: Any = None,
    extras: Iterable[Extra] = (),
    command: str | None = None,
    held_out: bool = True,
    notices: Iterable[Notice | str] = (),
) -> None:
    """Write one HTML file that needs no scripts, network or other files.

    result
        From `cross_validate`, `evaluate` or `compare`.
    X, y
        The rows that were scored, for the figures of the data. A streamed result may have a sample.
    data
        Sentences about where the rows came from.
    row_names
        A name for each row, for the table of doubtful rows. By default they count from 0.
    extras
        Any results of `cross_validate`, `permutation_test`, `canonical`, `box_m` and `compare`.
    command
        What reproduces the report.
    held_out
        False if the training rows were scored. The report then says so and gives no intervals.
    notices
        Any besides the result's own, such as those from reading a file.
    """
    check_output(path)
    page = render_report(
        result,
        X,
        y,
        title=title,
        data=data,
        row_names=row_names,
        extras=extras,
        command=command,
        held_out=held_out,
        notices=notices,
    )
    with atomic_output(path) as file:
        file.write(page.encode())


def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["printable"] = printable
    environment.tests["table"] = lambda part: isinstance(part, Table)
    environment.tests["picture"] = lambda part: isinstance(part, Picture)
    return environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
