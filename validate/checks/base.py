"""What a kind of check is. A check measures: it never grades and never draws."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

import pkcore
from pkcore.arrays import Floats
from pkcore.errors import ComputationError, InputError
from pkcore.limits import MOST_REPLICATES
from pkcore.spelling import choices
from validate.results.figures import Figure, Panel
from validate.results.record import Criterion
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.suite.schema import CheckSettings, Limits, OneOrMore, UnknownKey
from validate.wording import listed

Simulations = Annotated[int, Field(ge=50, le=MOST_REPLICATES)]


@dataclass(frozen=True)
class Metric:
    label: str  # reads in "The ... is 3.2"
    unit: str = ""
    p_value: str | None = None  # if the metric is replicated: the metric that receives its calibrated p-value
    two_sided: bool = True  # False: only high values count against the model
    explained_by: str | None = None  # the replicated metric that a failure of this one should quote
    optional: bool = False  # absent where it does not apply; a default limit on it is then passed over


P_GLOBAL = {"p_global": Metric("calibrated global p-value")}  # every check with a calibrated p-value gets this too


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a check found in one cell."""

    metrics: Mapping[str, float]  # NaN, or absent, where a metric cannot be computed
    replicated: Mapping[str, Floats] = field(default_factory=dict)  # a metric in the data, then in each replicate
    tables: Sequence[Table] = ()  # those of one name are joined over the cells
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()
    cause: str | None = None  # a sentence on what lies behind it, should a limit be missed
    key_panel: Panel | None = None  # of its figures, the one to set beside other models'


def default(level: Literal["fail", "warn"], metric: str, *, reason: str, **limit: float) -> Criterion:
    """`limit` is any of min, max and significance."""
    return Criterion.model_validate({"level": level, "metric": metric, "reason": reason, "default": True, **limit})


def tested(name: str, label: str, unit: str, subject: str, p: str) -> dict[str, Metric]:
    """A replicated metric that only some endpoints have, and its p-value."""
    p_value = Metric(f"calibrated p-value of the {subject}", explained_by=name, optional=True)
    return {name: Metric(label, unit, p_value=p, two_sided=bool(unit), optional=True), p: p_value}


def worst_of(error: str, departure: str, p: str, quantity: str, unit: str, place: str = "bin") -> dict[str, Metric]:
    """The error where it is worst, and the largest departure, by which that is tested."""
    label = f"over-prediction of the {quantity} in the worst {place}"
    return {error: Metric(label, unit, explained_by=departure, optional=True)} | tested(
        departure, f"largest departure of the {quantity}", "", f"{quantity} in any {place}", p
    )


def within(metric: str, points: float, reason: str) -> Criterion:
    """A default limit on the error of a share."""
    return default("fail", metric, min=-points, max=points, significance=SIGNIFICANCE, reason=reason)


def unbiased(metric: str) -> Criterion:
    """The default limit on a bias, in percent."""
    reason = "The range of bioequivalence."
    return default("fail", metric, min=-20, max=25, significance=SIGNIFICANCE, reason=reason)


class Check(CheckSettings):
    """A check on whole subjects. A subclass gives `kind` a default, and its further fields are its keys in a suite."""

    title: ClassVar[str]
    question: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]]
    defaults: ClassVar[Sequence[Criterion]]
    part: ClassVar[str] = "analyte"  # what the analytes of its cells stand for, as a table heads them
    references: ClassVar[Sequence[str]] = ()  # where the method is published
    uses_estimates: ClassVar[bool] = True  # False: it looks at the data alone, and nothing is fitted for it

    @abstractmethod
    def measure(self, case: Case, cell: Cell) -> Measurement:
        """Raises a PkError, with the reason, if that cannot be done."""

    @property
    def heading(self) -> str:
        """The title, for a check whose keys can change that."""
        return self.title

    def assess(self, case: Case, cell: Cell) -> Measurement:
        """What is graded."""
        return self.measure(case, cell)

    def method(self) -> str:
        """What was done, in plain sentences for the report."""
        return ""

    def method_on(self, cells: Sequence[Cell]) -> str:
        """The same, for a check whose method depends on what these cells hold."""
        return self.method()

    def view(self, case: Case) -> Case:
        """The case as `cells` and `measure` are given it."""
        return case

    def cases(self, case: Case) -> list[Case]:
        """All that `measure` draws on. A check that compares models adds the others, by `case.with_model`."""
        return [case.as_fitted]

    def caveats(self, case: Case, cell: Cell) -> list[str]:
        """A sentence for each unsuccessful fit that it makes of the cell. Any one turns a pass into a warning."""
        return []

    def can_judge(self, cell: Cell) -> bool:
        return len(cell.subjects) >= self.min_subjects

    def cells(self, case: Case) -> list[Cell]:
        """Called while tests are collected, so it must not fit or simulate."""
        return case.observations.subject_cells(self.by)

    def criteria(self) -> list[Criterion]:
        """The limits that the suite writes, and the defaults that it neither replaces nor removes."""
        written = [
            Criterion(level=level, metric=name, **dict(limit))
            for level, limits in self.limits.items()
            for name, limit in limits.items()
            if limit
        ]
        kept = [each for each in self.defaults if self.default_limits and each.metric not in self.limits[each.level]]
        return [*written, *kept]

    @field_validator("fail", "warn")
    @classmethod
    def _known_metrics(cls, limits: Limits, info: ValidationInfo) -> Limits:
        if unknown := [name for name in limits if name not in cls.metrics]:
            raise UnknownKey(unknown[0], f'there is no metric "{unknown[0]}". {choices(unknown[0], cls.metrics)}')
        removable = {each.metric for each in cls.defaults if each.level == info.field_name}
        if idle := [name for name, limit in limits.items() if not limit and name not in removable]:
            raise UnknownKey(idle[0], f'"{idle[0]}" has no default limit of this level to remove')
        return limits

    @model_validator(mode="after")
    def _keeps_a_limit(self) -> Self:
        if self.defaults and not self.criteria():
            raise ValueError("no limit is left, so it could only pass. Write one, or remove the check")
        return self


class EstimationCheck(Check):
    """A check on the estimates. For a stratum or for external data, the model is first fitted to those subjects.

    So it is where the given values come from another method.
    """

    def fit(self, case: Case, cell: Cell) -> pkcore.Fit:
        if not case.model.estimated:
            raise ComputationError(f"Model {case.model_name} estimates no parameter. Remove this check.")
        return case.fits.fit_to(cell)

    def caveats(self, case: Case, cell: Cell) -> list[str]:
        return case.fits.caveats(cell)


class ObservationCheck(Check):
    """A check on observations, which judges each analyte apart."""

    analyte: Annotated[list[str], OneOrMore] = []  # none: all

    def cells(self, case: Case) -> list[Cell]:
        present = [analyte.name for analyte in case.observations.analytes if analyte.name]
        known = [*case.observations.analyte_settings] or present
        if unknown := [name for name in self.analyte if name not in known]:
            raise InputError(f'There is no analyte "{unknown[0]}". {choices(unknown[0], known)}')
        if self.analyte and set(self.analyte).isdisjoint(present):
            raise InputError(f"{case.data.source} has no observations of {' or '.join(self.analyte)}.")
        cells = case.observations.analyte_cells(self.by)
        return [cell for cell in cells if not self.analyte or cell.analyte.name in self.analyte]


class SimulationCheck(ObservationCheck):
    """A check that sets the observations against replicates simulated from the model."""

    simulations: Simulations = 1000


class PredictiveCheck(SimulationCheck):
    """Its observations include the censored records that the fit leaves out, so those of a fit do not line up."""

    further_methods: ClassVar[Mapping[type, str]] = {}  # by the form of an endpoint
    is_sequential: ClassVar[bool] = False  # it judges each observation given the subject's earlier ones

    def view(self, case: Case) -> Case:
        return case.with_censored

    def assess(self, case: Case, cell: Cell) -> Measurement:
        """Where the design depends on the observations, all are shown, and those that it leaves alone are judged."""
        shown = self.measure(case, cell)
        found = [
            each
            for each in case.simulations.adaptations(cell.analyte, self.simulations)
            if each.is_selection or not self.is_sequential
        ]
        rows = np.logical_and.reduce([cell.rows, *(each.unaffected for each in found)])
        if np.array_equal(rows, cell.rows):
            return shown
        why = f"It seems that {listed([each.cause for each in found])}, which the simulations do not repeat."
        part = replace(cell, rows=rows, subjects=np.unique(case.observations.subject[rows]))
        try:
            judged = self.measure(case, part) if self.can_judge(part) else None
        except ComputationError:
            judged = None
        if judged is None:
            return replace(shown, notes=[f"{why} So a true model can miss these limits.", *shown.notes])
        columns = {"metric": list(shown.metrics), "value": list(shown.metrics.values())}
        table = Table.of(
            "unjudged", "The metrics of all observations, which this design biases.", columns, listing=True
        )
        note = (
            f"{why} So the verdict rests on the {rows.sum()} observations that this cannot affect. The figures show "
            "all."
        )
        return replace(
            judged,
            tables=[*shown.tables, table],
            figures=shown.figures,
            notes=[note, *shown.notes],
            key_panel=shown.key_panel,
        )

    def method_on(self, cells: Sequence[Cell]) -> str:
        forms = {type(cell.analyte.endpoint.form) for cell in cells}
        parts = [text.format(**dict(self)) for form, text in self.further_methods.items() if form in forms]
        return " ".join([self.method(), *parts])
