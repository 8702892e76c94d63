"""What each check found: in brief for the body, and in full for an appendix."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from validate.report import phrases
from validate.report.document.blocks import Block, Column, Grid, GridCell, Heading, Paragraph, Picture, Prose, Span
from validate.report.document.exhibits import Exhibits, batches, divided
from validate.report.document.topics import Topic
from validate.results.record import WHOLE, Criterion, Outcome, Section, Verdict, worst
from validate.wording import number, sentence

_MOST_OUTCOMES = 5  # side by side in a table
_MOST_METRICS = 20  # a check with more prints those that have a limit or an expected range


def findings(topic: Topic, exhibits: Exhibits) -> Iterator[Block]:
    yield Heading(topic.title, 2, topic.anchor, worst(outcome.verdict for outcome in topic.outcomes))
    shown = [
        list(exhibits.tables(divided(section.tables)[0], topic.place(section)))
        + list(exhibits.figures(topic.figures(section)[0], topic.place(section)))
        for section in topic.sections
    ]
    shown = [
        [
            replace(each, anchor=f"{topic.anchor}-{k}-{n}") if isinstance(each, Grid | Picture) else each
            for n, each in enumerate(own)
        ]
        for k, own in enumerate(shown)
    ]
    for k, (section, own) in enumerate(zip(topic.sections, shown, strict=True)):
        place, outcomes = topic.place(section), topic.of(section)
        lead = "" if k else f"{topic.check.question} "
        result = "".join(f"{f'For {place}, the' if place else 'The'} {text}. " for text in headline(section, outcomes))
        anchors = [each.anchor for each in own if isinstance(each, Grid | Picture)]
        anchors += [f"{topic.anchor}-details"] * (not k)
        if lead or result or anchors:
            yield Prose([("", lead + result), *_references(anchors)])
        judged = [each for each in outcomes if each.verdict != Verdict.SKIPPED]
        for remark in _remarks(section, judged, lambda outcome: [outcome.message], graded=True):
            yield replace(remark, lead=f"{sentence(place)} {remark.lead}".strip()) if place else remark
        yield from own


def details(topic: Topic, exhibits: Exhibits) -> Iterator[Block]:
    yield Heading(topic.title, 2, f"{topic.anchor}-details", worst(outcome.verdict for outcome in topic.outcomes))
    for section in topic.sections:
        outcomes, place = topic.of(section), topic.place(section)
        if place:
            yield Heading(f"Model {section.model}, {section.data} data", 3, verdict=worst(o.verdict for o in outcomes))
        yield from _metrics(section, outcomes)
        yield from _remarks(section, outcomes, lambda o: [o.message * (not o.metrics), *o.notes], graded=False)
        yield from exhibits.tables(divided(section.tables)[1], place)
        yield from exhibits.figures(topic.figures(section)[1], place)


def _references(anchors: list[str]) -> Iterator[Span]:
    for k, anchor in enumerate(anchors, 1):
        yield (
            "",
            ("See " if k == 1 else ", " if k < len(anchors) else " and ") + "appendix " * anchor.endswith("details"),
        )
        yield "reference", anchor
    yield "", "." * bool(anchors)


def headline(section: Section, outcomes: list[Outcome]) -> Iterator[str]:
    """As in "The ..."."""
    if found := decisive(section, outcomes):
        outcome, criterion = found
        value, limit = phrases.against_limit(outcome, criterion, section)
        is_named = len({each.analyte for each in outcomes}) > 1
        where = ", ".join(filter(None, [outcome.analyte if is_named else None, outcome.stratum]))
        if criterion not in outcome.breached:
            label = section.metrics[criterion.metric].label
            yield f"{label} is {value}{f' for {where}' * bool(where)} (limit: {limit})"


def decisive(section: Section, outcomes: list[Outcome]) -> tuple[Outcome, Criterion] | None:
    """A limit that is missed; or else the first limit, where the whole data come nearest to missing it."""
    verdict = worst(outcome.verdict for outcome in outcomes)
    for outcome in (each for each in outcomes if each.verdict == verdict and each.breached):
        return outcome, min(outcome.breached, key=lambda criterion: criterion.level)
    for criterion in section.criteria:
        if known := [each for each in outcomes if criterion.metric in each.metrics]:
            return min(known, key=lambda each: (bool(each.stratum), _margin(each, criterion))), criterion
    return None


def _margin(outcome: Outcome, criterion: Criterion) -> float:
    value = outcome.metrics[criterion.metric]
    return min(
        math.inf if end is None else side * (value - end) for side, end in ((1, criterion.min), (-1, criterion.max))
    )


def _remarks(
    section: Section, outcomes: list[Outcome], of: Callable[[Outcome], list[str]], graded: bool
) -> Iterator[Paragraph]:
    """What several outcomes have in common is said once, and what one has to say is said together."""
    sayers: dict[tuple[str, Verdict | None], list[Outcome]] = {}
    for outcome in outcomes:
        for text in filter(None, of(outcome)):
            sayers.setdefault((text, outcome.verdict if graded else None), []).append(outcome)
    texts: dict[tuple[str, Verdict | None], list[str]] = {}
    for (text, verdict), some in sayers.items():
        texts.setdefault(("" if len(some) == len(outcomes) else f"{_which(some, outcomes)}:", verdict), []).append(text)
    for (lead, verdict), together in texts.items():
        yield Paragraph(phrases.readable(" ".join(together), section), lead, "note" if graded else "aside", verdict)


def _which(some: list[Outcome], outcomes: list[Outcome]) -> str:
    totals, names = Counter(outcome.analyte for outcome in outcomes), []
    for analyte in dict.fromkeys(outcome.analyte for outcome in some):
        strata = [outcome.stratum or "all subjects" for outcome in some if outcome.analyte == analyte]
        if len(totals) == 1:
            return "; ".join(strata)
        where = "all subjects and each stratum" if len(strata) == totals[analyte] else "; ".join(strata)
        names.append(f"{analyte} ({where})" if totals[analyte] > 1 else str(analyte))
    return ", ".join(names)


def _metrics(section: Section, outcomes: list[Outcome]) -> Iterator[Grid]:
    measured = [outcome for outcome in outcomes if outcome.metrics]
    stratified = any(outcome.stratum for outcome in measured)
    for analyte in dict.fromkeys(outcome.analyte if stratified else None for outcome in measured):
        group = [outcome for outcome in measured if not stratified or outcome.analyte == analyte]
        subject = f"model {section.model} on {section.data} data" + (f", for {analyte}" if analyte else "")
        for index, shown in enumerate(batches(group, _MOST_OUTCOMES)):
            titles = [(o.stratum or WHOLE) if stratified else o.analyte or "Value" for o in shown]
            yield _metric_grid(section, shown, titles, f"{'Further results' if index else 'Results'} of {subject}.")


def _metric_grid(section: Section, outcomes: Sequence[Outcome], titles: list[str], caption: str) -> Grid:
    names = [name for name in section.metrics if any(name in outcome.metrics for outcome in outcomes)]
    expected = {name for outcome in outcomes for name in outcome.expected}
    if expected:
        caption += " In brackets, the range that holds 95% of the values that a true model would give."
    if len(names) > _MOST_METRICS and expected:
        names = [name for name in names if name in expected or any(c.metric == name for c in section.criteria)]
        caption += " tables/metrics.csv has further metrics."
    rows = [
        [GridCell("verdict"), *(GridCell(verdict=outcome.verdict) for outcome in outcomes)],
        [GridCell("subjects; observations"), *(GridCell(f"{o.n_subjects}; {o.n_observations}") for o in outcomes)],
        *(
            [GridCell(metric.label), *(_metric(outcome, name, metric.unit) for outcome in outcomes)]
            for name in names
            for metric in [section.metrics[name]]
        ),
    ]
    if len(outcomes) == 1 and expected:  # there is room for the ranges beside the values
        rows = [[label, replace(value, detail=""), GridCell(value.detail)] for label, value in rows]
        titles = [*titles, "Expected"]
    return Grid(caption, [Column("Metric", wide=True), *(Column(title, numeric=True) for title in titles)], rows)


def _metric(outcome: Outcome, name: str, unit: str) -> GridCell:
    if name not in outcome.metrics:
        return GridCell("-")
    expected = outcome.expected.get(name)
    return GridCell(
        f"{number(outcome.metrics[name])}{unit}",
        f"[{number(expected.low)}, {number(expected.high)}]" if expected else "",
        style="missed" if any(criterion.metric == name for criterion in outcome.breached) else "plain",
    )
