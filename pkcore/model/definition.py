"""The model that every format lowers to. Nothing downstream knows the format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from pkcore.errors import InputError
from pkcore.model.endpoints import Declaration
from pkcore.model.graph import ONE, ZERO, Expr, evaluate
from pkcore.model.layout import Layout
from pkcore.model.parameters import Block, Estimated, Estimates, Theta, assemble, estimated_elements, refill
from pkcore.model.printing import Printing

type CovarianceForm = Literal["sandwich", "R", "S"]
type Method = Literal["FO", "FOCE", "Laplace", "exact"]
# As users name them, with the interaction that each implies.
METHODS: dict[str, tuple[Method, bool | None]] = {
    "fo": ("FO", False),
    "foce": ("FOCE", False),
    "focei": ("FOCE", True),
    "laplace": ("Laplace", None),
    "exact": ("exact", True),
}
SAMPLED_MAXIMA = ("SAEM", "IMP", "IMPMAP", "DIRECT")


@dataclass(frozen=True)
class Compartment:
    """Over the time up to a record, every expression here is read on that record."""

    name: str
    derivative: Expr  # without doses
    initial: Expr = ZERO  # on a subject's first record and on a reset
    bioavailability: Expr = ONE
    lag: Expr = ZERO
    rate: Expr | None = None  # for doses with RATE = -1
    duration: Expr | None = None  # for doses with RATE = -2
    initially_off: bool = False  # held empty until a dose or an EVID 2 record switches it on
    takes_doses: bool = True
    overflow: Expr = ZERO  # the share that it takes of what is bound for compartments that are off

    @property
    def starts_on(self) -> bool:
        return not self.initially_off or self.initial is not ZERO


@dataclass(frozen=True)
class Calls:
    """The system is read anew, and values are carried, for each breakpoint and each additional or lagged dose.

    At a dose's call, columns are the next record's but for these.
    """

    from_dose: tuple[str, ...] = ()  # its own record's
    from_last: tuple[str, ...] = ()  # those of the record before it enters


@dataclass(frozen=True)
class System:
    """The solver is chosen from the derivatives: exact where they are linear, numerical otherwise."""

    compartments: tuple[Compartment, ...]
    default_dose: int = 0  # for doses with CMT = 0
    default_observation: int = 0  # what CMT = 0 means on other records
    breakpoints: tuple[Expr, ...] = ()  # times at which the parameters are read again
    relative_tolerance: float = 1e-6
    absolute_tolerance: float = 1e-12
    solver: Literal["auto", "exponential", "nonstiff", "stiff"] = "auto"
    calls: Calls | None = None

    def rewritten(self, new: Callable[[Expr], Expr]) -> Self:
        changed: list[dict[str, Any]] = [
            {name: new(part) for name, part in vars(each).items() if isinstance(part, Expr)}
            for each in self.compartments
        ]
        compartments = tuple(replace(each, **parts) for each, parts in zip(self.compartments, changed, strict=True))
        return replace(self, compartments=compartments, breakpoints=tuple(map(new, self.breakpoints)))


@dataclass(frozen=True)
class Estimation:
    method: Method = "FOCE"
    interaction: bool = True
    evaluate_only: bool = False  # the model asks for its values to be left as they are
    covariance: CovarianceForm = "sandwich"
    stands_in_for: str | None = None  # the method, such as SAEM, by which the model says that it is estimated
    seed: int = 0  # of the exact method's samples
    samples: int | None = None  # of a typical subject, at most; by default as many as the exact method needs
    is_quick: bool = False  # one of many fits: of ODEs, the estimates need be right only to 0.05 standard errors

    @property
    def shares_maximum(self) -> bool:
        """Whether the model's own method seeks the point that this one does. A posterior mean is no maximum."""
        return self.stands_in_for is None or (self.method == "exact" and self.stands_in_for in SAMPLED_MAXIMA)

    def by(self, method: str) -> Self:
        """With another of METHODS."""
        if method.lower() not in METHODS:
            raise InputError(f'There is no method "{method}". Use one of {", ".join(METHODS)}.')
        chosen, interaction = METHODS[method.lower()]
        other = replace(self, method=chosen, interaction=self.interaction if interaction is None else interaction)
        return other if other == self else replace(other, stands_in_for=self.stands_in_for or self.name.upper())

    @property
    def name(self) -> str:
        """Its key in METHODS."""
        return "focei" if self.method == "FOCE" and self.interaction else self.method.lower()


@dataclass(frozen=True, eq=False)
class Model:
    title: str
    thetas: tuple[Theta, ...]
    omega: tuple[Block, ...]
    sigma: tuple[Block, ...]
    y: Expr  # the observation, with its epsilons
    system: System | None = None
    y_kind: Expr = ZERO  # y is 0: an observation; 1: its likelihood; 2: -2 log of that
    simulated_y: Expr | None = None  # what a simulation records, where that is not y
    endpoints: tuple[Declaration, ...] = ()  # as far as the format states them
    variables: Mapping[str, Expr] = frozendict()  # as each record leaves them
    carried: Mapping[str, Expr] = frozendict()  # see graph.previous
    mixture: tuple[Expr, ...] = ()  # each subpopulation's probability, read on a subject's first record
    prior: Expr = ZERO  # its term in the objective, from thetas, omega and sigma alone
    estimation: Estimation | None = field(default_factory=Estimation)  # None: the model only simulates
    layout: Layout = field(default_factory=Layout)
    printing: Printing = field(default_factory=Printing)
    source: Path | None = None
    inputs: tuple[Path, ...] = ()  # the other files that it was read from
    failure: str | None = None  # how the run ended that its values were taken from, if that did not succeed
    notes: tuple[str, ...] = ()  # what the reader passed over or assumed, for the user
    units: Mapping[str, str] = frozendict()  # of "time", "amount", "concentration" and declared names

    @property
    def eta_names(self) -> tuple[str, ...]:
        return tuple(name for block in self.omega for name in block.names)

    @property
    def eps_names(self) -> tuple[str, ...]:
        return tuple(name for block in self.sigma for name in block.names)

    @property
    def estimates(self) -> Estimates:
        theta = np.array([theta.value for theta in self.thetas], float)
        return Estimates(theta, assemble(self.omega), assemble(self.sigma))

    @property
    def results(self) -> list[Expr]:
        """What a fit or a simulation computes from a record, short of the values that it carries."""
        parts = [self.y, self.y_kind, self.simulated_y, *self.mixture]
        if self.system:
            parts += [value for compartment in self.system.compartments for value in vars(compartment).values()]
            parts += self.system.breakpoints
        return [part for part in parts if isinstance(part, Expr)]

    @property
    def expressions(self) -> list[Expr]:
        """Everything that the model computes from a record."""
        return [*self.results, *self.variables.values(), *self.carried.values()]

    @cached_property
    def estimated(self) -> tuple[Estimated, ...]:
        """Thetas, then omega, then sigma: the order of every vector and matrix over parameters."""
        thetas = (Estimated(t.name, "theta", (i,)) for i, t in enumerate(self.thetas) if not t.fixed)
        return (*thetas, *estimated_elements(self.omega, "omega"), *estimated_elements(self.sigma, "sigma"))

    def typical(self, expression: Expr, columns: Mapping[str, Any], **otherwise: float) -> Any:
        """On these records, at the model's thetas. Other kinds of leaf are as given, or else zero."""
        known: dict[str, Any] = {"column": columns, "theta": self.estimates.theta}
        return evaluate(
            expression, lambda leaf: known[leaf.op][leaf.key] if leaf.op in known else otherwise.get(leaf.op, 0)
        )

    def rewritten(self, new: Callable[[Expr], Expr]) -> Self:
        """For a fit: it neither simulates nor declares its endpoints as this one does."""
        return replace(
            self,
            y=new(self.y),
            y_kind=new(self.y_kind),
            system=self.system and self.system.rewritten(new),
            variables={name: new(each) for name, each in self.variables.items()},
            carried={name: new(each) for name, each in self.carried.items()},
            simulated_y=None,
            endpoints=(),
        )

    def with_method(self, method: str | None = None, seed: int | None = None, samples: int | None = None) -> Self:
        """None leaves each as it is."""
        estimation = self.estimation
        if method:
            estimation = estimation.by(method) if estimation else replace(Estimation().by(method), stands_in_for=None)
        given = {name: value for name, value in (("seed", seed), ("samples", samples)) if value is not None}
        return replace(self, estimation=estimation and replace(estimation, **given))  # type: ignore[arg-type]

    @property
    def conditional_method(self) -> str:
        """The approximation that is nearest to the exact likelihood."""
        return "focei" if self.y_kind is ZERO else "laplace"

    def with_estimates(self, estimates: Estimates) -> Self:
        thetas = tuple(replace(t, value=float(v)) for t, v in zip(self.thetas, estimates.theta, strict=True))
        omega, sigma = refill(self.omega, estimates.omega), refill(self.sigma, estimates.sigma)
        return replace(self, thetas=thetas, omega=omega, sigma=sigma)
