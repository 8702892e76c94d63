"""The sections on the data and on the models."""

import re
from collections.abc import Iterator

from validate.report.document.blocks import (
    Block,
    Column,
    Equations,
    Formula,
    Grid,
    GridCell,
    Heading,
    Paragraph,
    Span,
    notes,
)
from validate.report.document.exhibits import Exhibits, divided
from validate.results.record import DataSummary, Equation, ModelSummary, Results
from validate.wording import count, listed

_PARTS = {
    "parameters": (
        "Parameters.",
        "θ is a fixed effect, and η a subject's random effect: normal, with covariance omega. Variables that are "
        "equal share one name.",
    ),
    "system": ("Compartments.", "A is an amount, to which doses add."),
    "observation": (
        "Observations.",
        "ε is a residual error: normal, with covariance sigma. Branches that no observation takes are left out.",
    ),
}
_PREVIOUS = " previous(X) is the value that X had on the subject's previous record."
_KINDS = " Where kind is 1, Y is the likelihood of the observation; where it is 2, −2 times its logarithm."


def data_sets(results: Results, exhibits: Exhibits) -> Iterator[Block]:
    readers: dict[str, list[DataSummary]] = {}
    for data in results.data:
        readers.setdefault(data.model_dump_json(exclude={"model"}), []).append(data)
    columns = [Column("Data"), Column("Files", wide=True), Column("Read by")]
    columns += [Column(title, numeric=True) for title in ("Subjects", "Observations", "Records", "Excluded")]
    rows = [
        [
            GridCell(data.name),
            GridCell(", ".join(data.files)),
            GridCell(", ".join(other.model for other in (data, *same))),
        ]
        + [
            GridCell(str(n))
            for n in (data.n_subjects, data.n_observations, data.n_records, sum(data.exclusions.values()))
        ]
        for data, *same in readers.values()
    ]
    caption = 'The data sets after the filters, and the records that these excluded. "internal" is a model\'s own data.'
    yield Grid(caption, columns, rows)
    for data, *same in readers.values():
        if len(readers) > 1:
            shared = sum(data.name == other.name for other, *_ in readers.values()) == 1
            models = "" if shared else f", as read by {listed([other.model for other in (data, *same)])}"
            yield Heading(f"Data set {data.name}{models}", 2)
        yield from _data_set(data, exhibits)


def _data_set(data: DataSummary, exhibits: Exhibits) -> Iterator[Block]:
    if removed := [f"{count(n, 'record')} by {name}" for name, n in data.exclusions.items() if n]:
        yield Paragraph(f"The model's filters excluded {listed(removed)}.")
    yield from notes(data.notes)
    yield from exhibits.tables(data.tables)
    yield from exhibits.figures(data.figures)


def model(summary: ModelSummary, exhibits: Exhibits) -> Iterator[Block]:
    yield Paragraph(" ".join(_origin(summary)))
    yield from notes(summary.notes)
    yield from exhibits.figures(summary.figures)
    for part, (lead, text) in _PARTS.items():
        if equations := [equation for equation in summary.equations if equation.part == part]:
            likelihood = part == "observation" and any(re.match(r"kind(_|$)", e.name) for e in equations)
            carried = any("previous(" in branch.formula for e in equations for branch in e.branches)
            yield Paragraph(text + (_KINDS if likelihood else "") + (_PREVIOUS if carried else ""), lead)
            yield Equations([line for equation in equations for line in _lines(equation)])
    yield from exhibits.tables([each for each in summary.tables if each.key or each.name == "parameters"])


def diagnostics(models: list[ModelSummary], exhibits: Exhibits, key: bool) -> Iterator[Block]:
    for summary in models:
        place = f"model {summary.name}" * (len(models) > 1)
        yield from exhibits.tables(
            [each for each in summary.tables if not (key or each.key or each.name == "parameters")], place
        )
        yield from exhibits.figures(divided(summary.diagnostics)[not key], place)


def _origin(summary: ModelSummary) -> Iterator[str]:
    estimates = f", and its estimates from {summary.estimates_file}" if summary.estimates_file else ""
    title = f', "{summary.title.strip()}",' * bool(summary.title.strip())
    yield f"The model{title} was read from {summary.file}{estimates}."
    if summary.method:
        yield f"Its likelihood is computed by {summary.method}."
    if summary.message:
        yield summary.message
    if summary.ofv is not None:
        yield f"The objective function, without its constant, is {summary.ofv:.3f}."


def _lines(equation: Equation) -> Iterator[Formula]:
    for index, branch in enumerate(equation.branches):
        yield Formula([] if index else _spans(equation.name), _spans(branch.formula), _spans(branch.condition))


def _spans(text: str) -> list[Span]:
    parts = re.findall(r"_\{(.*?)\}|\^\{(.*?)\}|((?:(?![_^]\{.*?\}).)+)", text)
    return [("sub", below) if below else ("sup", above) if above else ("", level) for below, above, level in parts]
