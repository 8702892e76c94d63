"""The likelihood of omega and of the etas' means that NONMEM's .phi implies, with no use of pkcore's engine.

About its mode, each subject's data act as one normal measurement of its etas.
"""

import numpy as np
from runs import Run

from pkcore.arrays import Floats


class Linearised:
    def __init__(self, run: Run) -> None:
        self.omega = run.model.estimates.omega
        precision = np.linalg.inv(self.omega)
        self.weights = precision - precision @ run.eta_covariances @ precision
        self.variances = np.linalg.inv(self.weights)  # of the measurements, omega included
        self.measurements = self.variances @ precision @ run.etas[..., None]

    def objective(self, omega: Floats) -> float:
        """Up to a constant."""
        variances = self.variances + (omega - self.omega)
        squares = self.measurements.mT @ np.linalg.solve(variances, self.measurements)
        return float(np.linalg.slogdet(variances)[1].sum() + squares.sum())

    @property
    def errors_of_means(self) -> Floats:
        return np.sqrt(np.linalg.inv(self.weights.sum(axis=0)).diagonal())
