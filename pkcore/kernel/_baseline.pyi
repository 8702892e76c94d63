from collections.abc import Callable
from concurrent.futures import Executor
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pkcore.arrays import Floats, Mask

OPCODES: dict[str, int]
INSTRUCTION: np.dtype[np.void]
RECORD: np.dtype[np.void]
DOSING: np.dtype[np.void]
ELEMENT: np.dtype[np.void]
MU_REFERENCE: np.dtype[np.void]
BLOCK: int
FIRST_SLOPE: int
PHI_ROWS: int
OBJECTIVE: int
INVERSE_SIZE: int
MOMENTS: int
MAX_PENDING: int
MAX_EVENTS: int
api: object
api_address: int

class Link(IntEnum):
    IDENTITY = ...
    EXPONENTIAL_FROM = ...
    LOGISTIC = ...
    HYPERBOLIC = ...

class Engine:
    cancelled: bool
    def __init__(self, source: Any) -> None: ...
    def predict(
        self,
        first: int,
        etas: Floats,
        subpopulations: Floats,
        out: Floats,
        draws: Floats | None = None,
        first_draw: int = 0,
        first_row: int = 0,
    ) -> tuple[str, int]: ...

class Guard(IntEnum):
    ALWAYS = 0
    IF_TRUE = 1
    IF_FALSE = 2

class Accuracy(IntEnum):
    CORRECTED = 0
    ROUGH = 1
    SEARCH = 2
    FINAL = 3

class Likelihood:
    cancelled: bool
    address: int
    noise: float
    def __init__(self, problem: Any, elements: NDArray[np.void]) -> None: ...
    def elements_at(self, x: Floats) -> Floats: ...
    def room(self, x: Floats) -> Floats: ...

class Evaluation:
    value: float
    x: Floats
    gradient: Floats
    objectives: Floats
    gradients: Floats
    etas: Floats
    subpopulations: Floats
    memory: Floats
    def __init__(self, likelihood: Likelihood) -> None: ...

class Objective:
    evaluations: int
    is_exhausted: bool
    correction: Floats
    def __init__(self, likelihood: Likelihood, pool: Executor | None = None, helpers: int = 0) -> None: ...
    def evaluate(
        self,
        x: Floats,
        source: Evaluation | None = None,
        weights: Floats | None = None,
        accuracy: Accuracy = ...,
        other_starts: Floats | None = None,
        margin: float = ...,
        with_gradient: bool = True,
    ) -> Evaluation: ...

class Bfgs:
    point: Evaluation
    hessian: Floats
    outer_product: Floats
    step: Floats
    gain: float
    def __init__(self, objective: Objective) -> None: ...
    def run(
        self,
        start: Evaluation,
        weights: Floats | None,
        hessian: Floats | None,
        tolerance: float,
        iterations: int,
        report: Callable[[float], None] | None = None,
        accuracy: Accuracy = ...,
    ) -> bool: ...

class Reweighting(Objective):
    posterior: Floats
    barriers: Floats
    strain: float
    most_strain: float
    reach: float
    half: int
    def use(self, sample: Any) -> None: ...
    def solve(self, weights: Floats | None, ode_tolerance: float) -> None: ...
    def draw(
        self,
        weights: Floats | None,
        ode_tolerance: float,
        means: Floats,
        roots: Floats,
        points: NDArray[np.uint32],
        keys: NDArray[np.uint32],
        has_broad: bool,
    ) -> None: ...
    def seek(
        self, x: Floats, starts: Floats, sought: Mask, stiffness: Floats, other_starts: Floats, margin: float
    ) -> tuple[Floats, Floats]: ...
