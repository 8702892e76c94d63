"""The methods, the criteria against the results, and a section for each check."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from validate.report import phrases
from validate.report.document.blocks import Block, Cell, Column, Grid, Heading, Paragraph
from validate.report.document.exhibits import Exhibits, batches
from validate.results.record import WHOLE, Criterion, Outcome, Results, Section, Verdict, worst
from validate.wording import number, sentence

_MOST_OUTCOMES = 5  # side by side in a table
_MOST_METRICS = 20  # a check with more prints those that have a limit or an expected range


@dataclass(frozen=True)
class Topic:
    """One check of the suite, on all its models and data sets."""

    anchor: str
    sections: list[Section]
    outcomes: list[Outcome]

    @property
    def check(self) -> Section:
        return self.sections[0]

    @property
    def title(self) -> str:
        title, name = self.check.title, self.check.name
        if title.casefold() in name.casefold():
            return name[0].upper() + name[1:]
        return title if name == self.check.kind else f"{title}: {name}"

    def of(self, section: Section) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.key == section.key]


def topics_of(results: Results) -> list[Topic]:
    grouped: dict[str, list[Section]] = {}
    for section in results.sections:
        same = section.model_dump_json(include={"name", "kind", "method", "criteria", "reason", "waiver"})
        grouped.setdefault(same, []).append(section)
    return [
        Topic(f"check-{index}", sections, [outcome for section in sections for outcome in results.outcomes(section)])
        for index, sections in enumerate(grouped.values(), 1)
    ]


def methods(topics: list[Topic], references: list[str]) -> Iterator[Block]:
    users: dict[tuple[str, str], list[Section]] = {}
    for topic in topics:
        users.setdefault((topic.check.title, topic.check.method), []).append(topic.check)
    for (title, method), checks in users.items():
        cited = ", ".join(str(references.index(source) + 1) for source in checks[0].references)
        several = sum(title == other for other, _ in users) > 1
        lead = f"{title} ({', '.join(check.name for check in checks)})." if several else f"{title}."
        yield Paragraph(f"{method or checks[0].question}{f' [{cited}]' if cited else ''}", lead)


def criteria(topics: list[Topic]) -> Iterator[Block]:
    for topic in topics:
        check = topic.check
        rows = [
            [
                Cell(height=0) if index else _criterion(criterion, check, len(topic.sections)),
                Cell(f"{section.model}, {section.data}"),
                *_result(criterion, section, topic.of(section)),
            ]
            for criterion in check.criteria
            for index, section in enumerate(topic.sections)
        ]
        reasons = [text for text in (check.reason, check.waiver and f"Waiver: {check.waiver}") if text]
        if rows:
            columns = [Column("Criterion", wide=True), Column("Model, data"), Column("Result", True), Column("Outcome")]
            yield Grid(" ".join([f"{topic.title}.", *map(sentence, reasons)]), columns, rows)
        else:
            yield Paragraph("This check has no criterion: it only describes.", f"{topic.title}.", "note")


def _criterion(criterion: Criterion, section: Section, height: int) -> Cell:
    label = section.metrics[criterion.metric].label
    source = "A default limit" if criterion.default else "The suite's limit"
    effect = "fails" if criterion.level == "fail" else "warns"
    detail = f"{source} on {criterion.metric}; missing it {effect}. {criterion.reason or ''}".strip()
    return Cell(f"{label[:1].upper()}{label[1:]}: {phrases.limit(criterion, section)}", detail, height=height)


def _result(criterion: Criterion, section: Section, outcomes: list[Outcome]) -> tuple[Cell, Cell]:
    judged = [outcome for outcome in outcomes if outcome.verdict != Verdict.SKIPPED]
    values = [outcome.metrics[criterion.metric] for outcome in judged if criterion.metric in outcome.metrics]
    unit = section.metrics[criterion.metric].unit
    span = " to ".join(dict.fromkeys(number(end(values)) for end in (min, max))) + unit if values else "-"
    if missed := sum(criterion in outcome.breached for outcome in judged):
        verdict = Verdict.WARN if criterion.level == "warn" else Verdict.WAIVED if section.waiver else Verdict.FAIL
        affected = missed
    elif broken := sum(o.verdict == Verdict.ERROR and criterion.metric not in o.metrics for o in judged):
        verdict, affected = Verdict.ERROR, broken
    elif not values:
        return Cell(span), Cell("not judged")
    else:
        verdict, affected = Verdict.PASS, len(values)
    share = f"{affected} of {len(judged)}" if len(judged) > 1 else ""
    return Cell(span, style="missed" if missed else "plain"), Cell(share, verdict=verdict)


def findings(topic: Topic, exhibits: Exhibits) -> Iterator[Block]:
    yield Heading(topic.title, 2, topic.anchor, worst(outcome.verdict for outcome in topic.outcomes))
    yield Paragraph(topic.check.question)
    for section in topic.sections:
        outcomes = topic.of(section)
        if len(topic.sections) > 1:
            yield Heading(f"Model {section.model}, {section.data} data", 3, verdict=worst(o.verdict for o in outcomes))
        yield from _remarks(outcomes, lambda outcome: [outcome.message], graded=True)
        yield from _metrics(section, outcomes)
        yield from _remarks(outcomes, lambda outcome: outcome.notes, graded=False)
        yield from exhibits.tables(section.tables)
        yield from exhibits.figures(section.figures, *section.key)


def _remarks(outcomes: list[Outcome], of: Callable[[Outcome], list[str]], graded: bool) -> Iterator[Paragraph]:
    """What several outcomes have in common is said once, and what one has to say is said together."""
    several = len({outcome.analyte for outcome in outcomes}) > 1
    places: dict[tuple[str, Verdict | None], list[str]] = {}
    for outcome in outcomes:
        place = ", ".join(filter(None, [outcome.analyte if several else None, outcome.stratum])) or "All subjects"
        for text in filter(None, of(outcome)):
            places.setdefault((text, outcome.verdict if graded else None), []).append(place)
    texts: dict[tuple[str, Verdict | None], list[str]] = {}
    for (text, verdict), where in places.items():
        texts.setdefault(("" if len(where) == len(outcomes) else f"{'; '.join(where)}:", verdict), []).append(text)
    for (lead, verdict), together in texts.items():
        yield Paragraph(" ".join(together), lead, "note" if graded else "aside", verdict)


def _metrics(section: Section, outcomes: list[Outcome]) -> Iterator[Grid]:
    measured = [outcome for outcome in outcomes if outcome.metrics]
    stratified = any(outcome.stratum for outcome in measured)
    for analyte in dict.fromkeys(outcome.analyte if stratified else None for outcome in measured):
        group = [outcome for outcome in measured if not stratified or outcome.analyte == analyte]
        subject = f"model {section.model} on {section.data} data" + (f", for {analyte}" if analyte else "")
        for batch in batches(range(len(group)), _MOST_OUTCOMES):
            shown = [group[index] for index in batch]
            titles = [(o.stratum or WHOLE) if stratified else o.analyte or "Value" for o in shown]
            yield _metric_grid(section, shown, titles, f"Results of {subject}.")


def _metric_grid(section: Section, outcomes: list[Outcome], titles: list[str], caption: str) -> Grid:
    names = [name for name in section.metrics if any(name in outcome.metrics for outcome in outcomes)]
    expected = {name for outcome in outcomes for name in outcome.expected}
    if expected:
        caption += " In brackets, the range that holds 95% of the values that a true model would give."
    if len(names) > _MOST_METRICS and expected:
        names = [name for name in names if name in expected or any(c.metric == name for c in section.criteria)]
        caption += " tables/metrics.csv has further metrics."
    rows = [
        [Cell("verdict"), *(Cell(verdict=outcome.verdict) for outcome in outcomes)],
        [Cell("subjects; observations"), *(Cell(f"{o.n_subjects}; {o.n_observations}") for o in outcomes)],
        *(
            [Cell(f"{metric.label} ({name})"), *(_metric(outcome, name, metric.unit) for outcome in outcomes)]
            for name in names
            for metric in [section.metrics[name]]
        ),
    ]
    if len(outcomes) == 1 and expected:  # there is room for the ranges beside the values
        rows = [[label, replace(value, detail=""), Cell(value.detail)] for label, value in rows]
        titles = [*titles, "Expected"]
    return Grid(caption, [Column("Metric", wide=True), *(Column(title, numeric=True) for title in titles)], rows)


def _metric(outcome: Outcome, name: str, unit: str) -> Cell:
    if name not in outcome.metrics:
        return Cell("-")
    expected = outcome.expected.get(name)
    return Cell(
        f"{number(outcome.metrics[name])}{unit}",
        f"[{number(expected.low)}, {number(expected.high)}]" if expected else "",
        style="missed" if any(criterion.metric == name for criterion in outcome.breached) else "plain",
    )
