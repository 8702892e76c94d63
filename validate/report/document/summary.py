"""The first page: the verdict, and what stands behind it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from validate.report import phrases
from validate.report.document.blocks import Block, Column, Facts, Grid, GridCell, Paragraph
from validate.report.document.findings import decisive
from validate.report.document.topics import Topic, gated
from validate.results.record import Outcome, Results, Verdict, worst
from validate.wording import count, listed

_LINES, _LINE_LENGTH = 54, 105  # of small text that the page holds below its title, and characters in each
_ROW, _DETAIL = 1.3, 0.8  # lines that a row of the table takes
_MOST_RESERVATIONS = 4
_MOST_MODELS = 4  # that get a column each


def summary(results: Results, topics: list[Topic]) -> Iterator[Block]:
    yield Paragraph(phrases.overall(results), verdict=results.verdict)
    facts = [("Question", _shortened(results.context.question))] if results.context.question else []
    facts += [("Model risk", _shortened(results.context.model_risk))] if results.context.model_risk else []
    facts += [("Gated", _shortened(_scope(results)))]
    if others := [model.name for model in results.models if model not in gated(results)]:
        facts += [("Only compared", _shortened(f"{listed(others)}. No verdict here is on such a model."))]
    if 1 < len(verdicts := phrases.by_model(results)) <= _MOST_MODELS and not results.not_run:
        facts += [(f"Model {name}", text) for name, text in verdicts.items()]
    facts += [("Endpoint", _shortened(text)) for text in _coverage(results, topics)]
    facts += [("Method", text) for text in dict.fromkeys(t for each in results.sections for t in each.remarks)]
    facts += _reservations(results)
    yield Facts(facts)
    if topics:
        yield (grid := _verdicts(results, topics))
    rows = (_ROW + _DETAIL * any(cell.detail for cell in row) for row in grid.rows) if topics else ()
    room = _LINES - sum(_lines(text) + 0.5 for _, text in facts) - sum(rows) - 5
    yield from _findings(results, topics, room)


def _coverage(results: Results, topics: list[Topic]) -> list[str]:
    """Which predictive checks judged each endpoint. Those that had the same are named together."""
    kinds = {each.name: each.description for data in results.data for each in data.endpoints}
    judged: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        titles = [
            topic.check.title[0].lower() + topic.check.title[1:]
            for topic in topics
            if topic.check.is_predictive and any(o.analyte == name and o.metrics for o in topic.outcomes)
        ]
        by = listed(list(dict.fromkeys(titles))) or "no predictive check"
        judged.setdefault(by, []).append(f"{name or 'DV'} ({kind})")
    return [f"{listed(names)}: judged by {by}." for by, names in judged.items()]


def _reservations(results: Results) -> list[tuple[str, str]]:
    texts = [_shortened(reservation.text) for reservation in results.reservations]
    if (more := len(texts) - _MOST_RESERVATIONS) > 1:
        texts[_MOST_RESERVATIONS:] = [f"The limitations list {more} more."]
    return [("Reservation", text) for text in texts]


def _scope(results: Results) -> str:
    sizes = {data.name: data for data in reversed(results.data)}
    sets = [
        f"{name} ({count(sizes[name].n_subjects, 'subject')})" for name in dict.fromkeys(d.name for d in results.data)
    ]
    models = [model.name for model in gated(results)]
    return f"Model{'s' * (len(models) > 1)} {listed(models)}, on the data set{'s' * (len(sets) > 1)} {listed(sets)}."


def _verdicts(results: Results, topics: list[Topic]) -> Grid:
    names = list(dict.fromkeys(outcome.model for outcome in results.checks))
    caption = (
        "The worst verdict of each check, the number behind it, and how many data sets, analytes and strata have it."
    )
    if 1 < len(names) <= _MOST_MODELS:
        columns = [Column("Check", wide=True), *map(Column, names)]
        cells = [
            [_in_brief(topic, [o for o in topic.outcomes if o.model == name]) for name in names] for topic in topics
        ]
    else:
        columns = [
            Column("Check"),
            Column("Measure", wide=True),
            Column("Value", True),
            Column("Limit", True),
            Column("Verdict"),
        ]
        cells = [[*map(GridCell, _number(topic, topic.outcomes)), _verdict(topic.outcomes)] for topic in topics]
    return Grid(
        caption,
        columns,
        [[GridCell(topic.title, link=topic.anchor), *row] for topic, row in zip(topics, cells, strict=True)],
    )


def _number(topic: Topic, outcomes: list[Outcome]) -> tuple[str, str, str]:
    """What it measures, its value and its limit."""
    if not (outcomes and (found := decisive(topic.check, outcomes))):
        return "", "", ""
    outcome, criterion = found
    return topic.check.metrics[criterion.metric].label, *phrases.against_limit(outcome, criterion, topic.check)


def _in_brief(topic: Topic, outcomes: list[Outcome]) -> GridCell:
    label, value, _ = _number(topic, outcomes)
    return replace(_verdict(outcomes), detail=f"{label}: {value}" * bool(label))


def _verdict(outcomes: list[Outcome]) -> GridCell:
    if not outcomes:
        return GridCell("-")
    tally = Counter(outcome.verdict for outcome in outcomes)
    verdict = worst(tally)
    return GridCell(f"{tally[verdict]} of {len(outcomes)}" if len(outcomes) > 1 else "", verdict=verdict)


def _findings(results: Results, topics: list[Topic], room: float) -> Iterator[Block]:
    """The worst first, and one of each check before a second of any, for as long as the page has room."""
    found = [outcome for outcome in results.checks if outcome.verdict not in (Verdict.PASS, Verdict.SKIPPED)]
    checks = {section.key: topic for topic in topics for section in topic.sections}
    turns: Counter[tuple[str, str, Verdict]] = Counter()
    ranked = []
    for outcome in found:
        turns[key := (outcome.name, outcome.model, outcome.verdict)] += 1
        ranked.append((outcome.verdict == Verdict.WARN, turns[key], list(Verdict).index(outcome.verdict), outcome))
    for shown, (*_, outcome) in enumerate(sorted(ranked, key=lambda entry: entry[:3])):
        lead, text = (
            f"{checks[outcome.key].title}: {outcome.place}.",
            _shortened(phrases.readable(outcome.message, checks[outcome.key].check)),
        )
        room -= _lines(f"{outcome.verdict} {lead} {text}") + 0.6
        if room < 0 and shown:
            yield Paragraph(
                f"The sections on the checks have {count(len(found) - shown, 'more finding')}.", style="aside"
            )
            return
        yield Paragraph(text, lead, "note", outcome.verdict)


def _lines(text: str) -> int:
    return math.ceil(len(text) / _LINE_LENGTH)


def _shortened(text: str, most: int = 4 * _LINE_LENGTH) -> str:
    """The body of the report has it in full."""
    return text if len(text) <= most else text[:most].rpartition(" ")[0] + " …"
