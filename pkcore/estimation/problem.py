"""A model's likelihood on one data set, compiled for the kernel."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pkcore import limits
from pkcore.arrays import Floats, Mask
from pkcore.compiler import Folder, Program, compile_program, require_sound
from pkcore.compiler.runner import ADDS_UP, Use, mixture_probabilities
from pkcore.data.dataset import Dataset
from pkcore.errors import InputError
from pkcore.estimation.coordinates import Coordinates, Element
from pkcore.estimation.mu_references import find_mu_references
from pkcore.kernel import core
from pkcore.model import graph, observation
from pkcore.model.calculus import switching_etas
from pkcore.model.definition import Estimation, Model
from pkcore.model.graph import ZERO, Expr, apply, select
from pkcore.model.parameters import Estimates, spans
from pkcore.simulation.replicates import residual_groups
from pkcore.threads import thread_count

WORTH_THREADS = 4000  # records x parameters, below which waking a thread costs more than it saves
_POINT = ("x", "gradient", "objectives", "gradients", "etas", "subpopulations", "memory")  # an Evaluation's arrays
METHODS = {"FO": "FIRST_ORDER", "FOCE": "CONDITIONAL", "Laplace": "LAPLACE"}


class Problem:
    shifts: Program | None = None  # see SampledProblem
    flat = 1e-3  # see flat_coordinates

    def __init__(self, model: Model, data: Dataset, estimation: Estimation) -> None:
        require_sound(model, [*model.expressions, model.prior])
        limits.require(len(model.estimated), limits.MOST_ESTIMATED, "estimated parameters", "Fix some.", model.source)
        data = data.for_estimation()
        self.model, self.data, self.estimation, self.coordinates = model, data, estimation, Coordinates(model)
        nearest = estimation.by(model.conditional_method) if estimation.method == "exact" else estimation
        self.method, self.n_thetas = METHODS[nearest.method], len(model.thetas)
        self.n_subpopulations, self.least_sds = len(model.mixture) or 1, self.coordinates.least_sds
        self._omega_factor, folder = self.coordinates.factor("omega"), Folder(data)
        if not data.n_observations:
            raise InputError("there are no observations to fit", data.source)

        _, firsts, sizes = np.unique(residual_groups(data)[data.observed], return_index=True, return_counts=True)
        self.group_sizes = np.zeros(data.n_observations, int)
        self.group_sizes[firsts] = sizes
        parts = observation.loadings(model, self.coordinates.factor("sigma"))
        variance = observation.if_gaussian(model, observation.variance(parts), 1)
        interacts = bool(graph.leaves([variance], "eta", "amount", "earlier_amount", "previous"))
        self._keeps_products = interacts and estimation.interaction and estimation.method == "FO"
        self.holds_variance = self._keeps_products or (interacts and not estimation.interaction)
        self.n_loadings = len(parts) if sizes.max() > 1 or self._keeps_products else 0
        other = observation.other_deviance(model) + self._mixture_term(folder)
        self.has_other_term = other is not ZERO
        outputs = [
            observation.if_gaussian(model, graph.column("DV") - observation.mean(model), 0),
            variance,
            *(observation.if_gaussian(model, part, 0) for part in parts[: self.n_loadings]),
            *([other] if self.has_other_term else []),
        ]
        self.program = self._compile(folder, outputs)
        self.active = self._active_etas()
        self._require_room()
        self.prior = None if model.prior is ZERO else self._compile_prior()

        self._refuse_wrong_method(nearest, folder)
        self.mu_references = self._mu_references()
        self.timing_etas: list[int] = [eta.key for eta in graph.leaves(self.program.event_times, "eta")]
        self.bending_etas = {*self.timing_etas, *switching_etas(self.program.equations)}
        self.likelihood = core.Likelihood(self, self.coordinates.elements)

    def _compile(self, folder: Folder, outputs: list[Expr]) -> Program:
        return compile_program(self.model, folder, outputs, self.data.observed, self._meaning)

    @contextmanager
    def objective(self, threads: int | None) -> Iterator[core.Objective]:
        """With its subjects shared among threads, where that pays."""
        small = self.program.dynamics.is_exact and self.data.n_records * max(self.coordinates.size, 1) < WORTH_THREADS
        with self._sharing(1 if small else threads) as shared:
            yield core.Objective(self.likelihood, *shared)

    @contextmanager
    def _sharing(self, threads: int | None) -> Iterator[tuple[ThreadPoolExecutor, int]]:
        helpers = min(thread_count(threads), self.data.n_subjects) - 1
        with ThreadPoolExecutor(helpers or 1) as pool:
            yield pool, helpers

    def __reduce__(self) -> tuple[Any, ...]:
        """It is compiled again where it arrives, in the very same coordinates."""
        return type(self), (self.model, self.data, self.estimation), (self.coordinates.elements.tolist(),)

    def __setstate__(self, state: tuple[list[Element]]) -> None:
        self._use_elements(np.array(state[0], core.ELEMENT))

    def stored(self, point: core.Evaluation) -> dict[str, Any]:
        """As arrays, which can be pickled."""
        return {name: getattr(point, name) for name in _POINT} | {"value": point.value}

    def restored(self, stored: dict[str, Any]) -> core.Evaluation:
        point = core.Evaluation(self.likelihood)
        for name in _POINT:
            getattr(point, name)[...] = stored[name]
        point.value = stored["value"]
        return point

    def rescale(self, gradients: Floats) -> bool:
        """True if that changed the coordinates' units."""
        elements = self.coordinates.rescaled(gradients)
        if elements is not None:
            self._use_elements(elements)
        return elements is not None

    def _use_elements(self, elements: NDArray[np.void]) -> None:
        self.coordinates.elements, self.likelihood = elements, core.Likelihood(self, elements)

    def estimates(self, x: Floats) -> Estimates:
        return self.coordinates.estimates(self.likelihood.elements_at(x[None])[0, 0])

    def values(self, x: Floats) -> Floats:
        """The estimated parameters, for each row of x."""
        return self.coordinates.values(self.likelihood.elements_at(x)[0])

    def jacobian(self, x: Floats) -> Floats:
        return self.coordinates.jacobian(*self.likelihood.elements_at(x))

    def _meaning(self, leaf: Expr) -> Expr | None:
        if leaf.op == "eta" and all(element is ZERO for element in self._omega_factor[leaf.key]):
            return ZERO
        if leaf.op == "eta" and self._keeps_products:  # see add_interaction in the kernel
            return leaf + graph.total(graph.draw(k) * part for k, part in enumerate(self._omega_factor[leaf.key]))
        return self.coordinates.meaning(leaf) or Use.ESTIMATION.meaning(leaf)

    def _mixture_term(self, folder: Folder) -> Expr:
        """-2 log of the subpopulation's probability, added once for each subject."""
        if not self.model.mixture:
            return ZERO
        data = self.data
        mixture_probabilities(self.model, data)  # refuses those that are none at the start

        def on_first_record(node: Expr) -> Expr | None:
            return folder.column(data.values(node)[data.starts[data.subject]]) if node.op == "column" else None

        *others, chosen = probabilities = graph.rewrite(self.model.mixture, on_first_record)
        for number, probability in enumerate(others, 1):
            chosen = select(apply("eq", graph.SUBPOPULATION, number), probability, chosen)
        first = np.zeros(data.n_records, bool)
        first[np.flatnonzero(data.observed)[np.unique(data.subject[data.observed], return_index=True)[1]]] = True
        adds_up = apply("lt", apply("abs", graph.total(probabilities) - 1), ADDS_UP)
        chosen += 1e-300  # a subject may be known not to belong
        return select(folder.column(first), select(adds_up, -2 * apply("log", chosen), np.nan), 0)

    def _active_etas(self) -> Mask:
        """Subjects x etas. In a block, the etas before one that acts count too: its row of the factor reads them."""
        active = np.zeros((self.data.n_subjects, len(self._omega_factor)), bool)
        for eta, rows in self.program.eta_rows.items():
            active[self.data.subject[rows], eta] = True
        for _, span in spans(self.model.omega):
            active[:, span] = np.logical_or.accumulate(active[:, span][:, ::-1], axis=1)[:, ::-1]
        return active

    def _require_room(self) -> None:
        """A thread holds every register, output and solver's matrix in each lane of the stencil."""
        etas, group, program = int(self.active.sum(axis=1).max()), self.group_sizes.max(), self.program
        limits.require(etas, limits.MOST_ACTIVE_ETAS, "etas that act on one subject", "Use fewer.", self.model.source)
        limits.require(group, limits.LARGEST_L2_GROUP, "observations that share an L2", "Check L2.", self.data.source)
        rows, lanes = (
            int(np.diff(program.schedule.first_rows).max()),
            (etas + 1) * (etas + 2 * len(program.elements) + 1),
        )
        numbers = program.code.n_registers + rows * len(program.outputs) + 4 * len(program.dynamics.partials)
        what = f"A subject with {rows:,} observations and {etas} etas"
        limits.require_memory(lanes * numbers, what, "Use fewer of either.", self.data.source)

    def _mu_references(self) -> NDArray[np.void]:
        """For each eta, the theta that only shifts it. FO, and a variance held at etas of zero, tell the two apart."""
        mu_references = np.array([(-1, False, 0)] * len(self._omega_factor), core.MU_REFERENCE)
        if self.method != "FIRST_ORDER" and not self.holds_variance:
            elements = {
                graph.leaf("input", i): element
                for i, element in enumerate(self.program.elements)
                if element < self.n_thetas
            }
            positive = {leaf: self.model.thetas[element].lower >= 0 for leaf, element in elements.items()}
            for eta, (theta, ratio) in find_mu_references(self.program.equations, positive).items():
                mu_references[eta] = (elements[theta], positive[theta], ratio)
        return mu_references

    def _compile_prior(self) -> Program:
        one = self.data.take(np.array([0]))
        without_system = Model(self.model.title, (), (), (), self.model.prior)
        first = np.arange(one.n_records) == 0
        return compile_program(without_system, Folder(one), [self.model.prior], first, self.coordinates.meaning)

    def _refuse_wrong_method(self, estimation: Estimation, folder: Folder) -> None:
        kinds = folder.values(graph.rewrite([self.model.y_kind], self._meaning)[0])
        if estimation.method != "Laplace" and self.active.any() and (kinds is None or kinds[self.data.observed].any()):
            raise InputError("a model that gives a likelihood needs the Laplace or the exact method", self.model.source)
        if self._keeps_products and self.group_sizes.max() > 1:
            raise InputError("the first-order method with interaction cannot take L2: use FOCE", self.model.source)
