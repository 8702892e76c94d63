"""What was observed, and how it divides into analytes and strata. Nothing here needs a fit or a simulation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints, Mask
from pkcore.model import graph
from pkcore.model.endpoints import Declaration, TimeToEvent
from validate.study.analytes import Analyte, analyte_of, declarations
from validate.study.cell import Cell
from validate.study.censoring import Censoring
from validate.study.design import EVENT_ITEMS, time_after_dose
from validate.study.memo import remembered
from validate.study.strata import Strata, cross, divide
from validate.suite.schema import AnalyteSettings, StrataSettings
from validate.suite.source import Source

RESTORED = "IS RESTORED"  # a column


@dataclass(frozen=True, eq=False)
class Observations:
    """Arrays here have an entry for each observation, unless they say otherwise. Never change one."""

    model: pkcore.Model  # as its files state it: only its form matters here
    read: Callable[[], pkcore.Dataset]  # a model with given estimates may lack its own data, so they are read late
    analyte_settings: Mapping[str, AnalyteSettings]
    strata_settings: Mapping[str, StrataSettings]
    labels: Mapping[str, Mapping[str, str]]  # of each column's categories
    declared_log_scale: bool | None
    source: Source
    threads: int | None
    declared: Sequence[Declaration] = ()  # in place of what `analyte_settings` declare

    @cached_property
    def data(self) -> pkcore.Dataset:
        return self.read()

    def column(self, name: str) -> Floats:
        return self.data.columns[name][self.data.observed]

    def identify(self, rows: Mask) -> dict[str, Any]:
        """The columns that begin a table of these observations."""
        return {name: values[rows] for name, values in self.data.observations("TIME", "DV").items()}

    @cached_property
    def subject(self) -> Ints:
        return self.data.subject[self.data.observed]

    @cached_property
    def time_after_dose(self) -> Floats:
        return time_after_dose(self.data)

    # The columns that the model reads.

    @cached_property
    def covariates(self) -> list[str]:
        """Those that bear on the likelihood, other than those that describe the events."""
        read = {leaf.key for leaf in graph.leaves(self._likelihood, "column")}
        events = EVENT_ITEMS.union(*(pair for pair in self.data.synonyms if not EVENT_ITEMS.isdisjoint(pair)))
        return [name for name in self.data.columns if name in read - events]

    def codes(self, name: str) -> list[float]:
        """The values for which the model tests a column, as in SEX.EQ.1 or WT.EQ.-99: they are not measurements."""
        column = graph.column(name)
        tests = [node for node in graph.topological(self._likelihood) if node.op == "eq" and column in node.args]
        return [operand.key for test in tests for operand in test.args if operand.is_constant]

    @property
    def _likelihood(self) -> list[graph.Expr]:
        return [*self.model.results, *self.model.carried.values()]

    # What each observation is.

    @cached_property
    def declarations(self) -> Sequence[Declaration]:
        return self.declared or declarations(self.analyte_settings, self.model, self.data, self.source)

    @cached_property
    def analytes(self) -> list[Analyte]:
        return [
            analyte_of(
                each, self.data, self.analyte_settings.get(each.name or "", AnalyteSettings()), self.declared_log_scale
            )
            for each in pkcore.find_endpoints(self.model, self.data, self.declarations)
        ]

    @property
    def has_events(self) -> bool:
        """Then the times of the records are results, and no part of the design."""
        return any(isinstance(analyte.endpoint.form, TimeToEvent) for analyte in self.analytes)

    @cached_property
    def censoring(self) -> Censoring:
        return Censoring.of(self.model, self.data, self.analytes)

    @cached_property
    def restored(self) -> Mask:
        """The censored records that the model's fit leaves out: see `restoring`."""
        return self.data.columns.get(RESTORED, np.zeros(self.data.n_records))[self.data.observed] != 0

    def concentrations(self, values: Floats, rows: Mask) -> Floats:
        """`values` has a row for each of these observations, on the scale of DV."""
        for analyte in self.analytes:
            if (own := analyte.rows[rows]).all():
                return analyte.scale.natural(values)
            if own.any():
                values = values.copy()
                values[own] = analyte.scale.natural(values[own])
        return values

    @cached_property
    def likelihoods(self) -> Mask:
        """Where the objective takes a likelihood from the model, as for censored and categorical observations."""
        kinds = self.model.typical(self.model.y_kind, self.data.columns)
        return np.asarray(np.broadcast_to(kinds, self.data.n_records)[self.data.observed] != 0)

    # The cells that get verdicts.

    @remembered
    def strata(self, name: str, /) -> Strata:
        settings = self.strata_settings[name]
        return divide(name, settings, self.data, self.source, self.labels_of(settings.column or ""))

    def labels_of(self, column: str) -> Mapping[str, str]:
        return next((labels for name, labels in self.labels.items() if name.upper() == column.upper()), {})

    def outside(self, name: str) -> Mask:
        """The observations that are in none of these strata."""
        return np.asarray(~np.logical_or.reduce(list(self.strata(name).values())))

    def crossed(self, names: Sequence[str]) -> Strata:
        return cross([self.strata(name) for name in names])

    def analyte_cells(self, by: Sequence[Sequence[str]]) -> list[Cell]:
        """For each analyte, the whole and each stratum."""
        strata = self._whole_and_strata(by).items()
        return [
            self._cell(analyte, name, analyte.rows & rows[self._deciding(analyte)])
            for analyte in self.analytes
            for name, rows in strata
        ]

    def _deciding(self, analyte: Analyte) -> Ints | slice:
        """An observation's own record decides its stratum. For a time to event, the subject's first does."""
        if not isinstance(analyte.endpoint.form, TimeToEvent):
            return slice(None)
        own = np.flatnonzero(analyte.rows)
        return own[np.searchsorted(self.subject[own], self.subject).clip(max=len(own) - 1)]

    def subject_cells(self, by: Sequence[Sequence[str]]) -> list[Cell]:
        """The whole and each stratum. A subject's first observation decides its stratum."""
        first = np.searchsorted(self.subject, self.subject)
        everything = Analyte(None, np.ones(len(first), bool), AnalyteSettings())
        return [self._cell(everything, name, rows[first]) for name, rows in self._whole_and_strata(by).items()]

    def _whole_and_strata(self, by: Sequence[Sequence[str]]) -> dict[str | None, Mask]:
        strata: dict[str | None, Mask] = {None: np.ones(len(self.subject), bool)}
        for crossing in by:
            strata.update(self.crossed(crossing).items())
        return strata

    def _cell(self, analyte: Analyte, stratum: str | None, rows: Mask) -> Cell:
        return Cell(analyte, stratum, rows, np.unique(self.subject[rows]))
