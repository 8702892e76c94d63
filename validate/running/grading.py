"""The one place where numbers become verdicts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from validate.checks import Check, ObservationCheck
from validate.results.record import Criterion, Expected, Verdict
from validate.running.calibrating import Reference
from validate.wording import apart, listed, number

GROSS = 2  # a fault this many times the size of the limit should not go unseen


@dataclass(frozen=True)
class Grade:
    verdict: Verdict
    message: str = ""
    breached: list[Criterion] = field(default_factory=list)


def grade(check: Check, values: Mapping[str, float], reference: Reference, whole: bool = False) -> Grade:
    """A `whole` data set that could not have failed gets a warning; of a stratum that is no news."""
    criteria = [
        c for c in check.criteria() if c.metric in values or not (c.default and check.metrics[c.metric].optional)
    ]
    breached = [
        c for c in criteria if c.excludes(values.get(c.metric, math.nan)) and not _is_chance(check, c, reference)
    ]
    failed = [criterion for criterion in breached if criterion.level == "fail"]
    unknown = dict.fromkeys(c.metric for c in criteria if math.isnan(values.get(c.metric, math.nan)))
    sentences = [_unmeasured(check, metric, values) for metric in unknown]
    sentences += [_breach(check, criterion, values, reference) for criterion in failed or breached]
    if unknown:
        verdict = Verdict.ERROR
    elif failed and check.waiver:
        verdict, sentences = Verdict.WAIVED, [*sentences, f"Waived: {check.waiver}"]
    elif breached:
        verdict = Verdict.FAIL if failed else Verdict.WARN
    elif not criteria:
        verdict, sentences = Verdict.WARN, ["No limit applies to what was measured, so nothing was judged."]
    elif whole and 0 < len(_blind_limits(check, reference)) == len(_calibrated_limits(check, reference)):
        verdict, sentences = Verdict.WARN, ["No fault was found, but that says little.", *blind_spots(check, reference)]
    else:
        verdict = Verdict.PASS
    return Grade(verdict, " ".join(sentences), breached)


def _unmeasured(check: Check, metric: str, values: Mapping[str, float]) -> str:
    if metric not in values and check.metrics[metric].optional and isinstance(check, ObservationCheck):
        return f"{_name(check, metric)} has a limit, but does not apply here. Remove it, or choose an `analyte`."
    return f"{_name(check, metric)} could not be computed, and it has a limit."


def strictly(check: Check, graded: Grade) -> Grade:
    """For a run in which warnings fail."""
    if graded.verdict is not Verdict.WARN:
        return graded
    message = f"{graded.message} Warnings fail in this run."
    if check.waiver:
        return replace(graded, verdict=Verdict.WAIVED, message=f"{message} Waived: {check.waiver}")
    return replace(graded, verdict=Verdict.FAIL, message=message)


def removed_defaults(check: Check) -> list[str]:
    """A sentence, if the suite has taken a metric's power to fail the gate."""
    limited = {criterion.metric for criterion in check.criteria() if criterion.level == "fail"}
    removed = [each.metric for each in check.defaults if each.level == "fail" and each.metric not in limited]
    return [f"The suite removes the default fail limit on {listed(removed)}."] if removed else []


def blind_spots(check: Check, reference: Reference) -> list[str]:
    """Words the limits that a gross fault could break and still be put down to chance."""
    sentences, thresholds = [], []
    for criterion, expected in _blind_limits(check, reference):
        metric = check.metrics[criterion.metric]
        ends = {"below": expected.chance_low, "above": expected.chance_high}
        if needed := [f"{side} {number(end, 2)}{metric.unit}" for side, end in ends.items() if end is not None]:
            thresholds.append(f"{metric.label} {' or '.join(needed)}")
        else:
            sentences.append(
                f"Too few simulations to have shown a fault in the {metric.label}: no value is beyond chance."
            )
    if thresholds:
        sentences.append(f"Too few data to have shown a fault. Beyond chance would be: {'; '.join(thresholds)}.")
    return sentences


def _blind_limits(check: Check, reference: Reference) -> list[tuple[Criterion, Expected]]:
    return [
        (criterion, expected)
        for criterion, expected in _calibrated_limits(check, reference)
        if any(
            limit is not None and _is_far_beyond(chance, limit, expected.median)
            for limit, chance in ((criterion.min, expected.chance_low), (criterion.max, expected.chance_high))
        )
    ]


def _calibrated_limits(check: Check, reference: Reference) -> list[tuple[Criterion, Expected]]:
    limits = [c for c in check.criteria() if c.level == "fail" and c.significance and c.metric in reference.expected]
    return [(criterion, reference.expected[criterion.metric]) for criterion in limits]


def _is_far_beyond(chance: float | None, limit: float, centre: float) -> bool:
    return chance is None or abs(chance - centre) > GROSS * abs(limit - centre)


def _is_chance(check: Check, criterion: Criterion, reference: Reference) -> bool:
    expected = reference.expected.get(check.metrics[criterion.metric].explained_by or criterion.metric)
    if criterion.significance is None or expected is None or expected.p_adjusted is None:
        return False
    return expected.p_adjusted >= criterion.significance


def _breach(check: Check, criterion: Criterion, values: Mapping[str, float], reference: Reference) -> str:
    metric, value, unit = criterion.metric, values[criterion.metric], check.metrics[criterion.metric].unit
    below = criterion.min is not None and value < criterion.min
    limit = criterion.min if below else criterion.max
    shown, _ = apart(value, limit or 0)  # never "5, above 5"
    sentence = (
        f"{_name(check, metric)} is {shown}{unit}, {'below' if below else 'above'} the "
        f"{'warning ' if criterion.level == 'warn' else ''}limit of {limit:.15g}{unit}."
    )
    cause = reference.departure if metric == "p_global" else check.metrics[metric].explained_by or metric
    if cause is None or cause not in reference.expected:
        return sentence
    expected, unit = reference.expected[cause], check.metrics[cause].unit
    span = f"{number(expected.low)}{unit} to {number(expected.high)}{unit}"
    if cause == metric:
        return f"{sentence} A true model would give {span}."
    return f"{sentence} {_name(check, cause)} is {number(values[cause])}{unit}, where a true model would give {span}."


def _name(check: Check, metric: str) -> str:
    return f"The {check.metrics[metric].label} ({metric})"
