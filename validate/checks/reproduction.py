"""Whether the model under validation is the one that NONMEM fitted, to these data."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from pkcore.errors import InputError
from validate.checks import Check, Measurement, Metric, default, register
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.nonmem_run import PROBES, Comparison, NonmemRun
from validate.study.study import Study
from validate.suite.schema import INTERNAL
from validate.wording import listed, number

SAME = "Two programs differ by less than this on one model."
NO_DV = "No table of the run gives DV to compare, so a change to a few observations may go unseen."


@register
class Reproduction(Check):
    kind: str = "reproduction"
    min_subjects: Annotated[int, Field(ge=1)] = 1

    title = "Reproduction of the NONMEM run"
    question = "Is this the model that NONMEM fitted, on the same data?"
    metrics = {
        "objective": Metric("unexplained difference in the objective function", optional=True),
        "subject_objective": Metric("largest unexplained difference in a subject's objective", optional=True),
        "eta": Metric("largest unexplained difference in an eta", " SD", optional=True),
        "prediction": Metric("largest unexplained difference in a prediction", "%", optional=True),
        "observation": Metric("largest unexplained difference in an observation", "%", optional=True),
        "n_misfits": Metric("number of files with other subjects or records than the data"),
        "n_fixed": Metric("number of estimated parameters that the run held fixed"),
        "n_compared": Metric("number of results compared"),
    }
    defaults = (
        default("fail", "objective", max=0.05, reason=SAME),
        default("fail", "subject_objective", max=0.02, reason=SAME),
        default("fail", "eta", max=0.05, reason=SAME),
        default("fail", "prediction", max=0.5, reason=SAME),
        default("fail", "observation", max=0.001, reason="Otherwise the data have changed since the run."),
        default("fail", "n_misfits", max=0, reason="Otherwise the data have changed since the run."),
        default("fail", "n_fixed", max=0, reason="Otherwise the run is of another model."),
        default("warn", "n_compared", min=1, reason="With nothing to compare, nothing is shown."),
    )

    def method(self) -> str:
        return (
            "The model was evaluated at the given estimates and compared with NONMEM's output. Each metric is "
            "what is left of a difference after allowing for the printed digits of NONMEM's value. Where a limit "
            f"would be missed, the rounding of the estimates is allowed for too, as measured in {PROBES} further "
            "evaluations."
        )

    def cells(self, case: Case) -> list[Cell]:
        if case.data_name != INTERNAL or self.by:
            raise InputError("A run is reproduced whole, on the model's own data. Remove `data` and `by`.")
        if not case.fits.is_given:
            raise InputError(f'Model "{case.model_name}" is fitted anew. Give it NONMEM\'s run: estimates = "run.ext"')
        return super().cells(case)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        limits = {criterion.metric: criterion.max for criterion in self.criteria() if criterion.max is not None}
        for probed in False, True:
            run = NonmemRun(case, probed)
            comparisons = list(run.comparisons())
            if not (differing := [c for c in comparisons if c.unexplained > limits.get(c.metric, np.inf)]):
                break
        metrics: dict[str, float] = {"n_misfits": len(run.misfits), "n_fixed": len(fixed := run.held_fixed())}
        metrics["n_compared"] = sum(comparison.metric != "observation" for comparison in comparisons)
        for comparison in comparisons:
            metrics[comparison.metric] = max(comparison.unexplained, metrics.get(comparison.metric, 0))
        notes = run.notes if "observation" in metrics or run.misfits else [*run.notes, NO_DV]
        cause = f"The run held {listed(fixed)} fixed." if fixed else _cause(run.misfits, differing, limits)
        return Measurement(metrics, tables=_tables(comparisons), notes=[*self._real(comparisons), *notes], cause=cause)

    def _real(self, comparisons: list[Comparison]) -> list[str]:
        """A metric of 0 does not say that the programs agree, so the differences themselves are told."""
        parts = []
        for name, metric in self.metrics.items():
            pairs = (pair for c in comparisons if c.metric == name for pair in c.scaled.T.tolist())
            if largest := max(pairs, key=lambda pair: (np.isnan(pair[0]), pair[0], -pair[1]), default=None):
                difference, allowance = (f"{number(value, 2)}{metric.unit}" for value in largest)
                parts.append(f"{name} {difference} (allowance {allowance})")
        return [f"The largest real differences from NONMEM: {', '.join(parts)}."] if parts else []


def implied_checks(study: Study, written: Sequence[Check]) -> Iterator[Reproduction]:
    """One for each model in use whose estimates are NONMEM's, if its own data are at hand and the suite has none."""
    covered = {model for check in written if check.kind == "reproduction" for model in check.model}
    for name in dict.fromkeys(model for check in written for model in check.model if model not in covered):
        if _is_from_nonmem(study, name) and not _obstacle(study, name):
            taken = {check.name for check in written if name in check.model}
            label = "reproduction" if "reproduction" not in taken else "reproduction of the run"
            yield Reproduction(name=label, model=[name])


def unreproduced(study: Study, name: str) -> list[str]:
    """A note, if the model's estimates are NONMEM's and cannot be set against its run."""
    if _is_from_nonmem(study, name) and (obstacle := _obstacle(study, name)):
        return [f"The NONMEM run was not reproduced, as {obstacle}. Nothing shows that the estimates are this model's."]
    return []


def _is_from_nonmem(study: Study, name: str) -> bool:
    return bool((given := study.given(name)) and given.is_nonmems)


def _obstacle(study: Study, name: str) -> str | None:
    model = study.stated_model(name)
    if not (study.settings.models[name].data or (model.layout.path and model.layout.path.is_file())):
        return "the model's own data file was not found"
    return None if model.estimation else "the model states no estimation method"


def _cause(misfits: list[str], differing: list[Comparison], limits: dict[str, float]) -> str | None:
    if misfits:
        return f"Likely cause: the data or their filters have changed since the run, as {misfits[0]}."
    if not differing:
        return None
    telling = ["observation", "subject_objective", "prediction", "eta", "objective"]
    first = min(differing, key=lambda comparison: telling.index(comparison.metric))
    place, theirs, ours = first.place(index := first.worst), first.theirs[index], first.ours[index]
    if first.metric == "observation" or (first.places and np.mean(first.excess > limits[first.metric]) < 0.1):
        cause = "the data have changed since the run"
    else:
        cause = "the estimates are stale, or the model or the data have changed since the run"
    where = f" for {place}" if place else ""
    return f"Likely cause: {cause}. The {first.what}{where} is {theirs:.7g} in {first.path.name}, and {ours:.7g} here."


def _tables(comparisons: list[Comparison]) -> list[Table]:
    if not comparisons:
        return []
    rows = [(comparison, comparison.worst) for comparison in comparisons]
    columns = {
        "file": [comparison.path.name for comparison in comparisons],
        "result": [comparison.what for comparison in comparisons],
        "values": [len(comparison.theirs) for comparison in comparisons],
        "furthest apart": [comparison.place(index) for comparison, index in rows],
        "NONMEM": [comparison.theirs[index] for comparison, index in rows],
        "pkvalid": [comparison.ours[index] for comparison, index in rows],
        "difference": [comparison.ours[index] - comparison.theirs[index] for comparison, index in rows],
        "allowance": [comparison.allowance[index] for comparison, index in rows],
    }
    paths = list(dict.fromkeys(comparison.path for comparison in comparisons))
    files = {
        "file": [path.name for path in paths],
        "SHA-256": [hashlib.sha256(p.read_bytes()).hexdigest() for p in paths],
    }
    return [
        Table.of("comparisons", "Each result's real difference, and the allowance for rounding there.", columns),
        Table.of("files", "NONMEM's files.", files, listing=True),
    ]
