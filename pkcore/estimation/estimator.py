"""What an estimation method must provide. `methods.py` says which class serves each method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

from pkcore.arrays import Floats
from pkcore.estimation.diagnosis import Diagnosis
from pkcore.estimation.problem import Problem
from pkcore.estimation.refits import Refitter
from pkcore.kernel import core
from pkcore.threads import Progress


class Estimator(ABC):
    """A method at one point of a problem. From this `Fit` derives statuses, covariances, residuals and refits."""

    problem_type: ClassVar[type[Problem]] = Problem
    problem: Problem
    point: core.Evaluation  # the coordinates, and each subject's objective and gradient there
    threads: int | None
    evaluations: int  # of the objective, in reaching the point

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"point": self.problem.stored(self.point)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, point=state["problem"].restored(state["point"]))

    @classmethod
    @abstractmethod
    def evaluate(cls, problem: Problem, threads: int | None) -> Self:
        """At the model's own values."""

    @classmethod
    @abstractmethod
    def estimate(cls, problem: Problem, threads: int | None, progress: Progress | None) -> Self:
        """At the lowest objective that it can reach from those values."""

    @property
    @abstractmethod
    def diagnosis(self) -> Diagnosis:
        """The Hessian at the point, and whether that is a minimum."""

    @property
    @abstractmethod
    def etas(self) -> Floats:
        """Each subject's conditional estimates."""

    @property
    def sampling_errors(self) -> Floats | None:
        """Of each subject's objective, if the method samples."""
        return None

    @abstractmethod
    def objective_function(self) -> Callable[[Floats], float]:
        """The objective at other coordinates, for one thread to call."""

    @abstractmethod
    def refitter(self) -> Refitter:
        """What fits again from the point, with the subjects weighted."""
