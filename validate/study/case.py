"""One model on one data set: all that a check may ask for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.model.graph import Expr
from validate.study.cell import Cell
from validate.study.covariates import Covariates
from validate.study.fits import Fits
from validate.study.observations import Observations
from validate.study.quantities import named_expression
from validate.study.seeds import Seeds
from validate.study.simulations import Simulations
from validate.study.workers import Workers
from validate.suite.schema import INTERNAL, ModelSettings
from validate.suite.source import Source


@dataclass(frozen=True, eq=False)
class Case:
    """Its three parts do the work, and remember it. The methods here are those that users' own checks rely on."""

    model_name: str
    data_name: str
    settings: ModelSettings
    source: Source
    units: Mapping[str, str]
    observations: Observations
    fits: Fits
    simulations: Simulations
    seeds: Seeds
    workers: Workers
    _find: Callable[[str, str], Case]  # by the names of a model and a data set
    _restore: Callable[[Case], Case]

    def with_model(self, name: str) -> Case:
        """Another model of the suite, on the data set of this name."""
        return self._find(name, self.data_name)

    def with_data(self, name: str) -> Case:
        return self._find(self.model_name, name)

    @property
    def with_censored(self) -> Case:
        """With the censored records that the model leaves out among the observations. Its `fits` are without them."""
        return self._restore(self.as_fitted)

    @property
    def as_fitted(self) -> Case:
        return self.with_data(self.data_name)

    def fitted_part(self, cell: Cell) -> Cell:
        """The same cell of `as_fitted`."""
        found, rows = self.as_fitted.observations, cell.rows[~self.observations.restored]
        analyte = next(each for each in found.analytes if each.name == cell.analyte.name)
        return Cell(analyte, cell.stratum, rows, np.unique(found.subject[rows]))

    @property
    def internal(self) -> Case:
        return self._find(self.model_name, INTERNAL)

    @property
    def data(self) -> pkcore.Dataset:
        return self.observations.data

    @cached_property
    def covariates(self) -> Covariates:
        return Covariates(self.observations)

    def column(self, name: str) -> Floats:
        """Its value on each observation."""
        return self.observations.column(name)

    def quantity(self, text: str) -> Expr:
        """An expression of the model's variables and the data's columns. Fits nothing."""
        return named_expression(text, self.fits.stated, self.model_name, self.data)

    @property
    def model(self) -> pkcore.Model:
        """With the values under validation."""
        return self.fits.model

    def fit(self) -> pkcore.Fit:
        """The values under validation on these data, with each subject's empirical Bayes estimates."""
        return self.fits.fit()

    def predictions(self) -> Floats:
        """PRED of each observation, on the scale of DV."""
        return self.simulations.predictions()

    def simulated(self, replicates: int, rows: Mask) -> Floats:
        """A row of replicates of DV for each of these observations."""
        return self.simulations.of_rows(replicates, rows)

    def generator(self, *names: str | None) -> np.random.Generator:
        """Random numbers that follow the names. Models on one data set get the same, so that they can be compared."""
        return self.seeds.generator(*names)
