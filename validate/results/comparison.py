"""What changed between two runs."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from validate.results.record import Criterion, Results

type Entries = Mapping[str, Any]
CRITERIA = "Criteria and settings"


@dataclass(frozen=True)
class Change:
    topic: str
    name: str
    old: Any  # None: it is new
    new: Any  # None: it is gone


def compare(old: Results, new: Results, tolerance: float = 0.0) -> list[Change]:
    """Numbers within the relative `tolerance` are the same."""
    common = {outcome.label for outcome in old.checks} & {outcome.label for outcome in new.checks}
    unknown = _left_out(old) | _left_out(new)
    topics: dict[str, Callable[[Results], Entries]] = {
        "Inputs": _inputs,
        CRITERIA: lambda results: _criteria(results, unknown),
        "Verdicts": _verdicts,
        "Estimates": _estimates,
        "Metrics": lambda results: _metrics(results, common),
    }
    return [
        Change(topic, *difference)
        for topic, entries in topics.items()
        for difference in _differences(entries(old), entries(new), 0 if topic == CRITERIA else tolerance)
    ]


def _differences(old: Entries, new: Entries, tolerance: float) -> Iterator[tuple[str, Any, Any]]:
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        numbers = isinstance(before, float) and isinstance(after, float)
        if not (math.isclose(old[name], new[name], rel_tol=tolerance) if numbers else before == after):
            yield name, before, after


def _inputs(results: Results) -> Entries:
    provenance = results.provenance
    files = {f"{file.role} {file.path}": f"SHA-256 {file.sha256[:16]}" for file in provenance.inputs}
    return {**files, "seed": provenance.seed, **{f"version of {n}": v for n, v in provenance.versions.items()}}


def _left_out(results: Results) -> set[tuple[str, str, str]]:
    """The checks that a partial run did not reach: it does not record their criteria."""
    return {item.key for item in results.not_run} - {section.key for section in results.sections}


def _criteria(results: Results, unknown: set[tuple[str, str, str]]) -> Entries:
    entries: dict[str, Any] = {}
    for section in (section for section in results.sections if section.key not in unknown):
        owner = f"{section.name}[{section.model}-{section.data}]"
        entries |= {f"{owner} {c.level}.{c.metric}": _limit(c) for c in section.criteria}
        entries |= {f"{owner} {key}": value for key, value in {**section.settings, "waiver": section.waiver}.items()}
    return entries


def _limit(criterion: Criterion) -> str:
    ends = criterion.model_dump(include={"min", "max", "significance"}, exclude_none=True)
    return ", ".join(f"{name} = {value:.15g}" for name, value in ends.items())


def _verdicts(results: Results) -> Entries:
    left_out = {item.label: "not run" for item in results.not_run}
    return {"overall": results.verdict, **{outcome.label: outcome.verdict for outcome in results.checks}, **left_out}


def _estimates(results: Results) -> Entries:
    entries: dict[str, Any] = {f"{model.name} objective function": model.ofv for model in results.models}
    for model in results.models:
        for table in (table for table in model.tables if table.name == "parameters"):
            values = table.column("as estimated" if "as estimated" in table.columns else "estimate")
            pairs = zip(table.column("parameter"), values, strict=True)
            entries |= {f"{model.name} {name}": value for name, value in pairs}
    return entries


def _metrics(results: Results, labels: set[str]) -> Entries:
    outcomes = (outcome for outcome in results.checks if outcome.label in labels)
    return {f"{outcome.label} {name}": value for outcome in outcomes for name, value in outcome.metrics.items()}
