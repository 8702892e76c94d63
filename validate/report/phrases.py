"""Wording that the terminal and the report share."""

import re
from collections import Counter

from validate.results.record import Criterion, Outcome, Results, Section, Verdict
from validate.wording import count, number

MEANINGS = {
    Verdict.PASS: "Every criterion is met.",
    Verdict.WARN: "No criterion fails, but some give a warning.",
    Verdict.WAIVED: "Some criteria fail, and the suite waives each of those failures.",
    Verdict.FAIL: "Some criteria fail.",
    Verdict.ERROR: "Some results could not be computed.",
    Verdict.PARTIAL: "Some checks were not run, so this is no verdict on the model.",
}


def overall(results: Results) -> str:
    tally = _tally(results.verdict, results.checks, len(results.reservations), len(results.not_run))
    return f"{tally} Warnings fail in this run." if results.warnings_fail else tally


def by_model(results: Results) -> dict[str, str]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in results.checks:
        groups.setdefault(outcome.model, []).append(outcome)
    reserved = Counter(reservation.model for reservation in results.reservations)
    return {name: _tally(results.verdict_on(name), group, reserved[name]) for name, group in groups.items()}


def _tally(verdict: Verdict, outcomes: list[Outcome], reservations: int, not_run: int = 0) -> str:
    tally = Counter(outcome.verdict for outcome in outcomes)
    parts = [f"{tally[each]} {each}" for each in Verdict if tally[each]] + ([f"{not_run} not run"] if not_run else [])
    reserved = f"; {count(reservations, 'reservation')}" if reservations else ""
    meaning = (
        "A reservation stands in the way of a pass."
        if reservations and not (not_run or tally[verdict])
        else MEANINGS[verdict]
    )
    return f"{meaning} {count(len(outcomes) + not_run, 'result')}: {', '.join(parts)}{reserved}."


def limit(criterion: Criterion, section: Section) -> str:
    """The values that are acceptable."""
    unit = section.metrics[criterion.metric].unit
    if criterion.min is None:
        span = f"at most {criterion.max:.15g}"
    elif criterion.max is None:
        span = f"at least {criterion.min:.15g}"
    else:
        span = f"{criterion.min:.15g} to {criterion.max:.15g}"
    chance = f", or within chance (adjusted p at least {criterion.significance:g})" if criterion.significance else ""
    return f"{span}{unit}{chance}"


def against_limit(outcome: Outcome, criterion: Criterion, section: Section) -> tuple[str, str]:
    """In brief: the value, and the limit."""
    value, unit = outcome.metrics[criterion.metric], section.metrics[criterion.metric].unit
    ends = [end for end in (criterion.min, criterion.max) if end is not None]
    is_tiny = 0 < value < 1e-3 and not any(0 < end < 1e-2 for end in ends)
    is_excused = criterion.excludes(value) and criterion not in outcome.breached
    span = limit(criterion.model_copy(update={"significance": None}), section) + ", or within chance" * is_excused
    return f"{'under 0.001' if is_tiny else number(value)}{unit}", span


def readable(text: str, section: Section) -> str:
    """Without the names that a suite gives the metrics, which the terminal shows and a reviewer has no use for."""
    for name, metric in section.metrics.items():
        text = text.replace(f"{metric.label} ({name})", metric.label)
        if "_" in name:
            text = re.sub(rf"\b{re.escape(name)}\b", f"the {metric.label}".replace("\\", ""), text)
    return text.replace("min_subjects", "the least number").replace("`", "")


def judged(outcome: Outcome, section: Section) -> str:
    """The metrics that have limits."""
    names = dict.fromkeys(criterion.metric for criterion in section.criteria if criterion.metric in outcome.metrics)
    return ", ".join(f"{name} {number(outcome.metrics[name])}{section.metrics[name].unit}" for name in names)
