"""How the subjects of external data differ from those that the model was built on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError, InputError
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._references import RALPH
from validate.results.figures import Axis, Figure, Line, Panel
from validate.results.tables import Table
from validate.statistics.calibration import SIGNIFICANCE
from validate.statistics.samples import exceedance_test, fisher_test, skewness, welch_test
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.conditions import column_named
from validate.suite.schema import INTERNAL, OneOrMore

SKEWED = 1  # the skewness above which a positive covariate is tested on the log scale


@register
class PopulationComparison(Check):
    kind: str = "population_comparison"
    covariates: Annotated[list[str], OneOrMore] = []  # to compare besides the model's own
    logged: Annotated[list[str], OneOrMore] | None = None  # by default those that are skewed
    missing: float | None = None  # the code for a value that was not recorded

    title = "Comparison of the populations"
    question = "Are the external subjects like those that the model was built on?"
    references = (RALPH,)
    uses_estimates = False
    metrics = {
        "outside": Metric("share of subjects outside the range of the model's covariates", "%"),
        "p_outside": Metric("adjusted p-value of the number of subjects outside the range"),
        "n_different": Metric("number of characteristics that differ at 5%"),
        "max_standardised_difference": Metric("largest difference of means, in standard deviations"),
    }
    defaults = (default("warn", "p_outside", min=SIGNIFICANCE, reason="Predictions for them are extrapolations."),)

    def method(self) -> str:
        return (
            "Each subject's characteristics at its first observation were compared between the external and the "
            "development data by Welch's two-sided t-test, on logarithms where they are skewed, or by Fisher's exact "
            "test where they are 0 or 1. A subject is outside the range if, at any observation, a covariate of the "
            "model is below or above all its values in the development data. The p-value is the chance of as many "
            "such subjects from one population, with Bonferroni's adjustment for the model's covariates."
        )

    def cases(self, case: Case) -> list[Case]:
        return [case, case.internal]

    def cells(self, case: Case) -> list[Cell]:
        if case.data_name == INTERNAL:
            raise InputError('It compares other data with the model\'s own. Name them: data = "external".')
        if not self._names(case):
            raise InputError('The model has no covariates. List the columns to compare: covariates = ["WT", "AGE"].')
        return super().cells(case)

    def _names(self, case: Case) -> list[str]:
        listed = [*self.covariates, *(self.logged or [])]
        spelt = [column_named(side.data, name) for name in listed for side in self.cases(case)]
        return list(dict.fromkeys([*spelt, *case.observations.covariates]))

    def measure(self, case: Case, cell: Cell) -> Measurement:
        compared = [self._compare(case, cell, name) for name in self._names(case)]
        used = [one for one in compared if one.name in case.observations.covariates]
        outside = np.any([one.outside for one in used] or [np.zeros(len(cell.subjects), bool)], axis=0)
        chances = [exceedance_test(int(one.outside.sum()), len(one.external), len(one.development)) for one in used]
        return Measurement(
            metrics={
                "outside": 100 * outside.mean(),
                "p_outside": min([1, *(len(used) * p for p in chances)]),
                "n_different": sum(one.p < SIGNIFICANCE for one in compared),
                "max_standardised_difference": float(np.fmax.reduce([abs(one.difference) for one in compared])),
            },
            tables=_tables(compared, used),
            figures=[_figure(compared)] if cell.stratum is None else [],
            notes=[] if used else ["The model has no covariates, so no subject can be outside their range."],
        )

    def _compare(self, case: Case, cell: Cell, name: str) -> _Comparison:
        own, new = case.internal.column(name), case.column(name)
        recorded, rows = own != self.missing, cell.rows & (new != self.missing)
        if not (recorded.any() and rows.any()):
            raise ComputationError(f"{name} is missing for every subject of one of the data sets. Leave it out.")
        development = own[recorded][np.unique(case.internal.observations.subject[recorded], return_index=True)[1]]
        external = new[rows][np.unique(case.observations.subject[rows], return_index=True)[1]]
        beyond = rows & ((new < own[recorded].min()) | (new > own[recorded].max()))
        positive = bool(min(development.min(), external.min()) > 0)
        if self.logged is None:
            logged = positive and skewness(development, external) > SKEWED
        elif (logged := name.upper() in map(str.upper, self.logged)) and not positive:
            raise ComputationError(f"{name} has values of zero or less, so it cannot be logged.")
        return _Comparison(
            name, development, external, logged, np.isin(cell.subjects, case.observations.subject[beyond])
        )


@dataclass(frozen=True, eq=False)
class _Comparison:
    name: str
    development: Floats  # a value for each subject
    external: Floats
    logged: bool
    outside: Mask  # over the cell's subjects

    @property
    def binary(self) -> bool:
        return set(self.development) | set(self.external) <= {0, 1}

    @property
    def test(self) -> str:
        return "Fisher" if self.binary else "t, logged" if self.logged else "t"

    @cached_property
    def _scaled(self) -> list[Floats]:
        return [np.log(values) if self.logged else values for values in (self.external, self.development)]

    @cached_property
    def p(self) -> float:
        return fisher_test(self.external, self.development) if self.binary else welch_test(*self._scaled)

    @property
    def difference(self) -> float:
        """External less development, over the root of the mean of the two variances."""
        new, own = self._scaled
        return float((new.mean() - own.mean()) / np.sqrt((new.var() + own.var()) / 2))

    def described(self, values: Floats) -> str:
        return f"{values.sum():.0f} of {len(values)}" if self.binary else f"{values.min():g} to {values.max():g}"


def _tables(compared: list[_Comparison], used: list[_Comparison]) -> list[Table]:
    columns = {
        "characteristic": [one.name for one in compared],
        "external mean": [one.external.mean() for one in compared],
        "external range": [one.described(one.external) for one in compared],
        "development mean": [one.development.mean() for one in compared],
        "development range": [one.described(one.development) for one in compared],
        "difference (SD)": [one.difference for one in compared],
        "test": [one.test for one in compared],
        "p": [one.p for one in compared],
    }
    ranges = {
        "covariate": [one.name for one in used],
        "subjects outside": [one.outside.sum() for one in used],
        "share (%)": [100 * one.outside.mean() for one in used],
    }
    tables = [Table.of("characteristics", "The two populations. The p-values are not adjusted.", columns, key=True)]
    return [*tables, Table.of("ranges", "Subjects outside the development range.", ranges)] if used else tables


def _figure(compared: list[_Comparison]) -> Figure:
    def cumulative(values: Floats, label: str, series: int) -> Line:
        shares = np.repeat(np.linspace(0, 100, len(values) + 1), 2)[1:-1]
        return Line(x=np.repeat(np.sort(values), 2), y=shares, label=label, series=series, dashed=bool(series))

    panels = [
        Panel(
            x=Axis(label=one.name, log=one.logged),
            y=Axis(label="Subjects (%)"),
            layers=[cumulative(one.development, "Development", 0), cumulative(one.external, "External", 1)],
        )
        for one in compared
    ]
    caption = "Cumulative distributions of the characteristics."
    return Figure(name="distributions", caption=caption, panels=panels, columns=3)
