"""Predictions and simulations of one data set, at the values under validation. Each is made once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError
from pkcore.model.endpoints import Continuous, Discrete, TimeToEvent
from pkcore.model.graph import Expr, select
from validate.statistics.npde import Decorrelation
from validate.study.adaptation import ADAPTED_DOSES, Adaptation, adaptations, truncation
from validate.study.analytes import Analyte
from validate.study.censoring import as_recorded
from validate.study.data_sets import DataSets
from validate.study.discrepancies import Discrepancies
from validate.study.event_histories import EventHistories
from validate.study.fits import Fits, held, quickly
from validate.study.memo import remembered
from validate.study.observations import Observations
from validate.study.quantities import population_and_individual
from validate.study.seeds import Seeds
from validate.study.workers import Workers

RECORDS_AT_ONCE = 50_000  # of the replicates whose etas are estimated together
FEW_REPLICATES = 200  # to see how many values should lie below the lowest
FEW_SAMPLES = 128  # for their conditional means, under the exact method


@dataclass(frozen=True, eq=False)
class Simulations:
    """Arrays here have a row for each observation, on the scale of DV, unless they say otherwise. Never change one."""

    observations: Observations
    fits: Fits
    seeds: Seeds
    workers: Workers

    def predictions(self) -> Floats:
        """PRED, as if nothing were censored."""
        return self._predicted()["PRED"]

    def is_predicted(self) -> Mask:
        """False where PRED is only the guard that stands in for the logarithm of nothing."""
        return self._predicted()["amount"] > 0

    @remembered
    def _predicted(self) -> dict[str, Floats]:
        model, data = self.fits.model, self.observations.data
        outputs = {"PRED": model.y, "amount": model.y}
        for endpoint in (analyte.endpoint for analyte in self.observations.analytes):
            if isinstance(form := endpoint.form, Continuous):
                own = {"PRED": form.value, "amount": form.amount}
                outputs = {name: select(endpoint.when, own[name], other) for name, other in outputs.items()}
        predicted = pkcore.predict(model, data, outputs, threads=self.workers.threads)
        return {name: values[data.observed] for name, values in predicted.items()}

    @remembered
    def _simulation(self, replicates: int, /) -> pkcore.Simulation:
        model, data, seed, executor = (
            self.fits.model,
            self.observations.data,
            self.seeds.simulation,
            self.workers.executor,
        )
        endpoints = [analyte.endpoint for analyte in self.observations.analytes]
        with self.workers.track("Simulating") as progress:
            return pkcore.simulate(
                model, data, replicates, seed=seed, executor=executor, progress=progress, endpoints=endpoints
            )

    def dv(self, replicates: int) -> Floats:
        """A column for each replicate. NaN for a time to event, and for a likelihood of unknown kind."""
        return self._simulation(replicates).dv

    @remembered
    def events(self, analyte: Analyte, replicates: int, /) -> EventHistories:
        simulated = self._simulation(replicates).events[analyte.name]
        return EventHistories.of(simulated, self.seeds.generator("event times", analyte.name))

    def extremes(self, replicates: int, rows: Mask) -> Floats:
        """A row of the lowest values of these observations, and one of the highest. Raises unless all are numbers."""
        ends, data = self._extremes(replicates)[:, rows], self.observations.data
        if not (finite := np.isfinite(ends).all(axis=0)).all():
            line = data.lines[data.observed][rows][finite.argmin()]
            raise ComputationError(
                f"The model simulates values that are not numbers, first for line {line} of {data.source}. "
                "Check that its parameters stay in range for these covariates and for any eta."
            )
        return ends

    @remembered
    def _extremes(self, replicates: int) -> Floats:
        values = self.dv(replicates)
        return np.array([values.min(axis=1), values.max(axis=1)])

    def of_rows(self, replicates: int, rows: Mask) -> Floats:
        """The rows of `dv` for these observations. Raises unless all are numbers."""
        self.extremes(replicates, rows)
        values = self.dv(replicates)[slice(None) if rows.all() else rows]  # all of it is too large to copy
        values.flags.writeable = False
        return values

    def data_sets(self, replicates: int, rows: Mask, observed: Floats) -> DataSets:
        """`observed` has an entry for every observation. Raises unless the chosen rows are all numbers."""
        self.extremes(replicates, rows)
        return DataSets(observed[rows], self.dv(replicates), np.flatnonzero(rows), self.workers.threads)

    @remembered
    def adaptations(self, analyte: Analyte, replicates: int, /) -> list[Adaptation]:
        """The ways in which the design of a measured analyte depends on its observations."""
        observations, rows, natural = self.observations, analyte.rows, analyte.scale.natural
        if not (analyte.is_continuous and rows.any() and self.fits.model.system):
            return []
        censoring, predicted = observations.censoring[rows], natural(self.predictions()[rows])
        observed = natural(censoring.at_limits(observations.censoring.infinite(observations.column("DV"))[rows]))
        errors = np.divide(observed, predicted, out=np.ones(len(observed)), where=predicted > 0)
        found = list(adaptations(observations.data, rows, errors))
        # Doses that aim at a target leave few low values, as a limit would.
        if not (censoring.censored.any() or any(each.cause == ADAPTED_DOSES for each in found)):
            found[:0] = truncation(observations.subject, rows, observed, lambda: natural(self.dv(replicates)[rows]))
        return found

    def near_a_limit(self) -> tuple[int, ...]:
        """The observations that might as well have gone missing, counted from 0."""
        try:
            found = [
                each for analyte in self.observations.analytes for each in self.adaptations(analyte, FEW_REPLICATES)
            ]
        except ComputationError:  # a model that cannot be simulated can still be fitted
            return ()
        return tuple(k for each in found if each.is_selection for k in np.flatnonzero(~each.unaffected).tolist())

    @remembered
    def discrepancies(self, analyte: Analyte, replicates: int, method: Decorrelation, /) -> Discrepancies:
        form, rows, generator = analyte.form, analyte.rows.copy(), self.seeds.generator("censored", analyte.name)
        if isinstance(form, TimeToEvent):
            return Discrepancies.of_events(self.observations, rows, self.events(analyte, replicates), generator)
        lowest, highest = self.extremes(replicates, rows)
        if isinstance(form, Discrete):
            return Discrepancies.of_discrete(self.observations, self.dv(replicates), rows, form, method, generator)
        rows[analyte.rows] = lowest < highest  # not so before the first dose, if the error is proportional
        if not rows.any():
            raise ComputationError("The simulations do not vary. NPDE need a model with random effects.")
        return Discrepancies.of_continuous(self.observations, self.dv(replicates), rows, method, generator)

    # Empirical Bayes estimates in the replicates, to set beside those in the real data.

    @remembered
    def individual_predictions(self, replicates: int, /) -> Floats:
        """IPRED, with a row for each replicate. Observations that have no simulated value stay as found."""
        values = self.dv(replicates)
        fits = self._evaluated(np.where(np.isnan(values), self.observations.column("DV")[:, None], values))
        return np.concatenate([fit.residuals["IPRED"] for fit in fits]).reshape(replicates, -1)

    @remembered
    def subject_values(self, expressions: tuple[Expr, ...], replicates: int, /) -> Floats:
        """Population and individual x expressions x replicates x subjects. All are read at once, so no fit is kept."""
        if np.isnan(dv := self.dv(replicates)).any():
            raise ComputationError("The etas cannot be estimated in simulated times to events or unknown likelihoods.")
        parts = [population_and_individual(fit, expressions, self.workers.threads) for fit in self._evaluated(dv)]
        return np.concatenate(parts, axis=-1).reshape(2, len(expressions), replicates, -1)

    def as_recorded(self, values: Floats) -> pkcore.Dataset:
        """The data as they would be on file had these values of DV been measured, and then censored alike."""
        found = self.observations
        return as_recorded(found.model, found.data, found.analytes, found.censoring, values)

    def _evaluated(self, values: Floats) -> Iterator[pkcore.Fit]:
        """`values` has a column of DV for each replicate. Each fit holds several replicates, one after another."""
        model = quickly(self.fits.fit().model.with_method(samples=FEW_SAMPLES))
        frozen = held(model)  # with nothing to estimate, no gradient is worked out
        size = max(1, RECORDS_AT_ONCE // self.observations.data.n_records)
        with self.workers.track("Estimating etas in simulated data") as progress:
            for first in range(0, values.shape[1], size):
                data = pkcore.concatenate(map(self.as_recorded, np.transpose(values)[first : first + size]))
                yield pkcore.evaluate(frozen, data, threads=self.workers.threads)
                if progress:
                    progress(min(first + size, values.shape[1]), values.shape[1])
