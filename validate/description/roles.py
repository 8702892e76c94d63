"""What each parameter does in its model, as far as the graph shows."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.model import graph, observation
from pkcore.model.calculus import differentiate
from pkcore.model.endpoints import Continuous
from pkcore.model.graph import ONE, ZERO, Expr
from validate.study.case import Case
from validate.study.quantities import importance, occasion_etas, parameter_of
from validate.study.scales import Uses
from validate.wording import listed

_CUSTOMARY = {
    r"CL(/?F)?": "Clearance",
    r"V(/?F|D)?": "Volume of distribution",
    r"VC(/?F)?": "Central volume",
    r"VP\d?(/?F)?": "Peripheral volume",
    r"V(\d)": r"Volume of compartment \1",
    r"Q\d?(/?F)?": "Intercompartmental clearance",
    r"KA": "Absorption rate constant",
    r"K(E|EL)?": "Elimination rate constant",
    r"A?T?LAG\d?": "Lag time",
    r"F\d|BIO": "Bioavailability",
    r"D\d": "Duration of input",
    r"KTR": "Transit rate constant",
    r"KIN": "Rate of production",
    r"KOUT": "Rate constant of loss",
    r"E0|R0|BASE(LINE)?": "Baseline",
    r"MTT": "Mean transit time",
    r"VM(AX)?": "Maximum rate of elimination",
    r"KM": "Michaelis constant",
    r"[EI]MAX": "Maximum effect",
    r"[EI]?C50": "Concentration at half the maximum effect",
}


@dataclass(frozen=True)
class Role:
    group: str
    description: str = ""
    is_relative: bool = False  # of a variance: its root is about a coefficient of variation


@dataclass(frozen=True, eq=False)
class Roles:
    """The data of `case` tell which columns are covariates."""

    case: Case
    model: pkcore.Model

    def theta(self, index: int) -> Role:
        leaf, name = graph.theta(index), self.model.thetas[index].name
        if leaf in self._of_error:
            return Role("residual", "Parameter of the residual error")
        if found := self._effect(leaf):
            return Role("covariate", "Effect of {} on {}".format(*found))
        names = [name, *(each for each in self._variables if graph.leaves([self._variables[each]], "theta") == [leaf])]
        return Role("structural", next(filter(None, map(_customary, names)), ""))

    def eta(self, index: int) -> Role:
        group = "between occasions" if index in occasion_etas(self.model) else "between subjects"
        name = parameter_of(self.model, index)
        return Role(group, f"Variance on {name}" if name else "Variance", self._uses.scale(graph.eta(index)) == "log")

    def eps(self, index: int) -> Role:
        found: dict[str, list[str]] = {}
        for analyte in self.case.observations.analytes:
            if isinstance(form := analyte.endpoint.form, Continuous):
                slope, mean = observation.without_error([*differentiate([form.value], graph.eps(index)), form.value])
                is_log = slope is ONE and form.scale.kind == "log" and form.scale.factor == 1
                kind = "proportional" if slope is mean else "exponential" if is_log else "additive" * (slope is ONE)
                found.setdefault(kind, []).extend([analyte.name or ""] * (slope is not ZERO))
        kinds = [kind for kind, names in found.items() if names]
        kind, names = (kinds[0], found[kinds[0]]) if len(kinds) == 1 else ("", [])
        is_one_of_several = bool(names) and len(self.case.observations.analytes) > 1
        description = f"Variance of the {kind or 'residual'} error" + f" of {listed(names)}" * is_one_of_several
        return Role("residual", description, kind in ("proportional", "exponential"))

    def has_unit_of_name(self, index: int, value: float) -> bool:
        """Whether it is its variable's value in some reference subject. A clearance for each kilogram is not."""
        named = {name.upper(): each for name, each in self._variables.items()}
        if (variable := named.get(self.model.thetas[index].name.upper())) is None:
            return True
        measures = {graph.column(each.name) for each in self.case.covariates.in_model if not each.levels}

        def at_reference(node: Expr) -> Expr | None:
            if node.op in ("div", "sub") and node.args[0] in measures and node.args[1].is_constant:
                return ONE if node.op == "div" else ZERO
            return None

        (typical,) = graph.rewrite([variable], at_reference)
        is_scaled = any(
            node.op in ("mul", "pow") and not measures.isdisjoint(node.args) for node in graph.topological([typical])
        )
        return bool(not is_scaled and np.isclose(self._values(typical), value, rtol=1e-9).any())

    def is_exponent(self, index: int) -> bool:
        return any(end.op == "exp" for end, _ in self._uses.ends(graph.theta(index)))

    @cached_property
    def _uses(self) -> Uses:
        return Uses(self.model)

    @cached_property
    def _of_error(self) -> set[Expr]:
        forms = [each.endpoint.form for each in self.case.observations.analytes]
        values = [form.value for form in forms if isinstance(form, Continuous)]
        system = self.model.results[len([self.model.y, self.model.y_kind]) + (self.model.simulated_y is not None) :]
        others = [self.model.y] * (len(values) < len(forms))
        in_means = graph.leaves(observation.without_error([*values, *system, *self.model.carried.values()]), "theta")
        slopes = graph.leaves(observation.error_slopes(self.model), "theta")
        return set(slopes if others else graph.leaves(values, "theta")) - set(in_means)

    @cached_property
    def _variables(self) -> dict[str, Expr]:
        """The parameters of a subject, the simplest first."""
        static = [
            (name, each)
            for name, each in self.model.variables.items()
            if not graph.leaves([each], "amount", "eps", "solver_time")
        ]
        return dict(sorted(static, key=lambda variable: len(graph.topological([variable[1]]))))

    def _values(self, expression: Expr) -> Floats:
        data = self.case.data
        with np.errstate(all="ignore"):
            return np.broadcast_to(self.model.typical(expression, data.columns), data.n_records)[data.observed]

    def _effect(self, theta: Expr) -> tuple[str, str] | None:
        """The covariates and the parameter, if the theta changes it neither by one amount nor by one factor in all."""
        covariates = [each.name for each in self.case.covariates.in_model]
        holders = {
            name: each
            for name, each in self._variables.items()
            if theta in (read := graph.leaves([each], "theta", "eta")) and len(read) > 1
            if graph.columns([each]) & set(covariates)
        }
        if not holders:
            return None
        known = (name for name, each in holders.items() if graph.leaves([each], "eta") or importance(name) < 3)
        variable = holders[final := next(known, next(iter(holders)))]
        effects = [each for each in graph.leaves([variable], "theta") if self._differs(variable, each)]
        if theta not in effects[len(effects) == len(graph.leaves([variable], "theta")) :]:  # one is the typical value
            return None
        share = differentiate([variable], theta)[0] / variable
        held = {name: {graph.column(name): graph.constant(self.case.column(name)[0])} for name in covariates}
        acting = [
            name
            for name in covariates
            if not np.allclose(self._values(graph.substitute(share, held[name])), self._values(share), equal_nan=True)
        ]
        return listed(acting or ["covariates"]), re.sub("^TV", "", final)

    def _differs(self, variable: Expr, theta: Expr) -> bool:
        slopes = self._values(differentiate([variable], theta)[0])
        with np.errstate(all="ignore"):
            return not any(np.allclose(each, each[0], atol=0) for each in (slopes, slopes / self._values(variable)))


def _customary(name: str) -> str:
    found = (
        (re.fullmatch(pattern, re.sub("^(TV|POP)_?", "", name.upper())), words) for pattern, words in _CUSTOMARY.items()
    )
    return next((match.expand(words) for match, words in found if match), "")
