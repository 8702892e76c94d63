"""Wording that the terminal and the report share."""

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
    tally = Counter(outcome.verdict for outcome in results.checks)
    parts = [f"{tally[verdict]} {verdict}" for verdict in Verdict if tally[verdict]]
    parts += [f"{len(results.not_run)} not run"] if results.not_run else []
    total = count(len(results.checks) + len(results.not_run), "result")
    return f"{MEANINGS[results.verdict]} {total}: {', '.join(parts)}."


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


def judged(outcome: Outcome, section: Section) -> str:
    """The metrics that have limits."""
    names = dict.fromkeys(criterion.metric for criterion in section.criteria if criterion.metric in outcome.metrics)
    return ", ".join(f"{name} {number(outcome.metrics[name])}{section.metrics[name].unit}" for name in names)
