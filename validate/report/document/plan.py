"""The methods, and the criteria against the results."""

from collections.abc import Iterator

from validate.report import phrases
from validate.report.document.blocks import Block, Column, Grid, GridCell, Paragraph
from validate.report.document.topics import Topic
from validate.results.record import Criterion, Outcome, Section, Verdict
from validate.wording import listed, number, sentence

_CALIBRATION = (
    "A check that simulates computes its metrics on each simulated data set just as on the observed one. The central "
    "95% of these values are the range expected of a true model, and the share that lie at least as far out as the "
    'observed value is its calibrated p-value. A limit that holds "or within chance" is missed only if the value is '
    "outside it and its p-value, adjusted for multiple testing, is below the level stated."
)
_VERDICTS = (
    "Each model, data set, analyte and stratum of a check gets a verdict: pass if every criterion is met; warn or fail "
    "if a criterion of that level is missed; waived if the suite accepts a failure and says why; error if a result "
    "could not be computed; and skipped if there are too few subjects to judge. A check may also warn although "
    "its criteria are met: if its data were too few to have shown a fault, or if it rests on an unsuccessful fit. "
    "A reservation is a fact that no criterion measures, such as that fit; with one, the overall verdict is no pass."
)


def methods(topics: list[Topic], references: list[str]) -> Iterator[Block]:
    yield Paragraph(_VERDICTS, "Verdicts.")
    if any(outcome.expected for topic in topics for outcome in topic.outcomes):
        yield Paragraph(_CALIBRATION, "Calibration.")
    users: dict[tuple[str, str], list[Topic]] = {}
    for topic in topics:
        users.setdefault((topic.check.title, topic.check.method), []).append(topic)
    for (title, method), checks in users.items():
        cited = ", ".join(str(n) for n, source in enumerate(references, 1) if source in checks[0].check.references)
        several = sum(title == other for other, _ in users) > 1
        lead = f"{listed([topic.title for topic in checks])}." if several else f"{title}."
        yield Paragraph(f"{method or checks[0].check.question}{f' [{cited}]' if cited else ''}", lead)


def criteria(topics: list[Topic]) -> Iterator[Block]:
    yield Paragraph("Each criterion, with its reason, and the range of its metric over the analytes and strata judged.")
    for topic in topics:
        check = topic.check
        rows = [
            [
                GridCell(height=0) if index else _criterion(criterion, check, len(topic.sections)),
                GridCell(f"{section.model}, {section.data}"),
                *_result(criterion, section, topic.of(section)),
            ]
            for criterion in check.criteria
            if _applies(criterion, topic)
            for index, section in enumerate(topic.sections)
        ]
        reasons = [text for text in (check.reason, check.waiver and f"Waiver: {check.waiver}") if text]
        if rows:
            columns = [Column("Criterion", wide=True), Column("Model, data"), Column("Result", True), Column("Outcome")]
            yield Grid(" ".join([f"{topic.title}.", *map(sentence, reasons)]), columns, rows)
        else:
            yield Paragraph("This check has no criterion: it only describes.", f"{topic.title}.", "note")


def _applies(criterion: Criterion, topic: Topic) -> bool:
    """A kind's default limits cover every form of endpoint, and most suites have only some."""
    measured = [outcome.metrics for outcome in topic.outcomes if outcome.metrics]
    failed = any(f"({criterion.metric})" in outcome.message for outcome in topic.outcomes)
    return not (criterion.default and measured) or failed or any(criterion.metric in metrics for metrics in measured)


def _criterion(criterion: Criterion, section: Section, height: int) -> GridCell:
    label = section.metrics[criterion.metric].label
    source = "Default limit" if criterion.default else "The suite's limit"
    effect = "fails the check" if criterion.level == "fail" else "gives a warning"
    detail = f"{source}; a miss {effect}." + (f" Rationale: {criterion.reason}" if criterion.reason else "")
    return GridCell(f"{label[:1].upper()}{label[1:]}: {phrases.limit(criterion, section)}", detail, height=height)


def _result(criterion: Criterion, section: Section, outcomes: list[Outcome]) -> tuple[GridCell, GridCell]:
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
        return GridCell(span), GridCell("not judged")
    else:
        verdict, affected = Verdict.PASS, len(values)
    share = f"{affected} of {len(judged)}" if len(judged) > 1 else ""
    return GridCell(span, style="missed" if missed else "plain"), GridCell(share, verdict=verdict)
