"""One check on one model and data set, and the family of jobs that it is calibrated with."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from pkcore.errors import PkError
from validate.checks import Check, Measurement, SimulationCheck
from validate.checks._panels import side_by_side
from validate.checks.base import PredictiveCheck
from validate.results.figures import Figure
from validate.results.record import WHOLE, Application, Item, MetricDescription, Outcome, Section, Verdict
from validate.results.tables import stack
from validate.running.calibrating import Reference, calibrate_together
from validate.running.causes import Causes
from validate.running.grading import Grade, blind_spots, grade, removed_defaults, strictly
from validate.running.occupancy import vacant_strata
from validate.running.reservations import Reservations
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.restoring import restoration_notes
from validate.study.study import Study
from validate.wording import count, listed, sentence

_SHOWN_ELSEWHERE = {"kind", "name", "model", "data", "fail", "warn", "default_limits", "reason", "waiver"}


class Family:
    """Jobs whose p-values are adjusted together. Any one verdict measures them all, so none depends on what is run."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []

    @cached_property
    def references(self) -> dict[Measurement, Reference]:
        measured = [(found, job.check.metrics) for job in self.jobs for found in job.measurements.values()]
        return {found: reference for (found, _), reference in zip(measured, calibrate_together(measured), strict=True)}


@dataclass(frozen=True, eq=False)
class Rules:
    """What a verdict needs to know of the suite as a whole."""

    reservations: Reservations
    vacant_strata: Mapping[str, str]  # the message for each
    warnings_fail: bool


class Jobs:
    """Makes jobs that share their work. A model's checks with a calibrated p-value are one family, on any data."""

    def __init__(self, study: Study, checks: Sequence[Check], warnings_fail: bool) -> None:
        self._families: defaultdict[str, Family] = defaultdict(Family)
        self._causes = cache(lambda case: Causes(case, study.settings.units))
        self._rules = Rules(Reservations(checks), vacant_strata(study, checks), warnings_fail)

    def new(self, check: Check, case: Case) -> Job:
        is_calibrated = any(metric.p_value for metric in check.metrics.values())
        family = self._families[case.model_name] if is_calibrated else Family()
        case = check.view(case)
        job = Job(check, case, check.cells(case), family, self._causes(case), self._rules)
        family.jobs.append(job)
        return job


@dataclass(frozen=True, eq=False)
class Job:
    check: Check
    case: Case
    cells: list[Cell]
    family: Family
    causes: Causes
    rules: Rules

    @cached_property
    def application(self) -> Application:
        check, case = self.check, self.case
        return Application(name=check.name, kind=check.kind, model=case.model_name, data=case.data_name)

    def item(self, cell: Cell) -> Item:
        return Item(**dict(self.application), analyte=cell.analyte.name, stratum=cell.stratum)

    @cached_property
    def measurements(self) -> dict[Cell, Measurement]:
        """Of the cells that could be measured."""
        return {cell: found for cell, found in self._attempts.items() if isinstance(found, Measurement)}

    @cached_property
    def _attempts(self) -> dict[Cell, Measurement | Grade]:
        return {cell: self._attempt(cell) for cell in self.cells}

    def _attempt(self, cell: Cell) -> Measurement | Grade:
        if vacancy := self.rules.vacant_strata.get(cell.stratum or ""):
            return Grade(Verdict.ERROR, vacancy)
        if not self.check.can_judge(cell):
            least = self.check.min_subjects
            reason = f"Too small to judge: {count(len(cell.subjects), 'subject')}, and min_subjects is {least}."
            if not any(map(self.check.can_judge, self.cells)):
                return Grade(Verdict.ERROR, f"{reason} That leaves this check nothing to judge.")
            return Grade(Verdict.SKIPPED, reason)
        try:
            with np.errstate(all="ignore"):  # what is not a number is dealt with in grading
                return self.check.assess(self.case, cell)
        except PkError as error:
            return Grade(Verdict.ERROR, sentence(error))
        except Exception as error:  # a fault in one check must not stop the others
            logging.getLogger("pkvalid").debug("%s failed", self.item(cell).label, exc_info=True)
            cause = f"{type(error).__name__}: {error}"
            return Grade(Verdict.ERROR, f"The check broke down ({cause}). --log-level=DEBUG shows where.")

    def outcome(self, cell: Cell) -> Outcome:
        found = self._attempts[cell]
        known: dict[str, Any] = dict(self.item(cell), n_subjects=len(cell.subjects), n_observations=cell.n_observations)
        if isinstance(found, Grade):
            return Outcome(**known, **vars(found))
        reference = self.family.references[found]
        values = {**found.metrics, **reference.p_values}
        graded = grade(self.check, values, reference, whole=cell.stratum is None)
        doubts = [reservation.text for reservation in self.rules.reservations.on_estimates(self.check, self.case)]
        caveats = list(dict.fromkeys([*doubts, *self.check.caveats(self.case, cell)]))
        if caveats and graded.verdict is Verdict.PASS:
            graded = Grade(Verdict.WARN, "The limits are met, but the result rests on estimates that are in doubt.")
        if self.rules.warnings_fail:
            graded = strictly(self.check, graded)
        cause = self._cause(cell, found.cause) if graded.breached else None
        unseen = blind_spots(self.check, reference) if graded.verdict is Verdict.PASS else []
        return Outcome(
            **known,
            verdict=graded.verdict,
            message=f"{graded.message} {cause}" if cause else graded.message,
            cause=cause,
            breached=graded.breached,
            metrics={name: values[name] for name in self.check.metrics if math.isfinite(values.get(name, math.nan))},
            expected=reference.expected,
            notes=[*found.notes, *unseen, *(self._notes_on_whole(cell) if cell.stratum is None else []), *caveats],
        )

    def _cause(self, cell: Cell, own: str | None) -> str | None:
        with suppress(PkError):  # the verdict stands without it
            if self.check.uses_estimates and (subject := self.causes.lone_subject()):
                return f"{own} {subject}" if own else subject
        with suppress(PkError):
            if not own and isinstance(self.check, SimulationCheck):
                return self.causes.likely(cell, self.check.simulations, self.cells)
        return own

    def _notes_on_whole(self, cell: Cell) -> list[str]:
        names = [name for crossing in self.check.by for name in crossing]
        outside = {name: int(self.case.observations.outside(name)[cell.rows].sum()) for name in names}
        notes = [f'The strata "{name}" leave out {count(n, "observation")}.' for name, n in outside.items() if n]
        if isinstance(self.check, PredictiveCheck):
            notes += restoration_notes(self.case.observations, cell.analyte)
        return [*notes, *removed_defaults(self.check)]

    def section(self, in_full: bool = True) -> Section:
        """`in_full` adds the tables and figures."""
        check, shown = self.check, self.measurements.items() if in_full else ()
        return Section(
            **dict(self.application),
            title=check.heading,
            question=check.question,
            method=check.method_on(self.cells),
            is_predictive=isinstance(check, SimulationCheck),
            references=list(check.references),
            settings=check.model_dump(mode="json", exclude=_SHOWN_ELSEWHERE),
            metrics={name: MetricDescription(label=m.label, unit=m.unit) for name, m in check.metrics.items()},
            criteria=check.criteria(),
            reason=check.reason,
            waiver=check.waiver,
            reservations=self.rules.reservations.of(check, self.case.as_fitted),
            remarks=list(
                dict.fromkeys(
                    text
                    for case in check.cases(self.case)
                    for own in (case, case.internal)
                    for text in own.fits.remarks
                )
            ),
            tables=stack([t.labelled(self._labels(cell)) for cell, found in shown for t in found.tables]),
            figures=list(self._figures()) if in_full else [],
        )

    def _figures(self) -> Iterator[Figure]:
        """Those of one set of strata become the panels of one."""
        sets = {label: listed(names) for names in self.check.by for label in self.case.observations.crossed(names)}
        groups = defaultdict[tuple[str | None, str | None, str], dict[str, Figure]](dict)
        for cell, found in self.measurements.items():
            for figure in (figure for figure in found.figures if figure.panels):
                groups[cell.analyte.name, sets.get(cell.stratum or ""), figure.name][cell.stratum or ""] = figure
        for (analyte, strata, _), figures in groups.items():
            figure = side_by_side(figures) if strata else figures[""]
            yield figure.model_copy(update={"analyte": analyte, "stratum": strata and f"the strata of {strata}"})

    def _labels(self, cell: Cell) -> dict[str, str]:
        analyte = {self.check.part: cell.analyte.name} if cell.analyte.name else {}
        return analyte | ({"stratum": cell.stratum or WHOLE} if self.check.by else {})
