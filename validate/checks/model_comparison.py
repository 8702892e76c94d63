"""Models side by side, on the objective and on the six criteria of the paediatric framework."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from pkcore.arrays import Mask
from pkcore.errors import ComputationError
from pkcore.limits import MOST_REFITS
from pkcore.model.graph import ZERO
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._references import KREKELS
from validate.checks._side_by_side import SideBySide
from validate.checks.base import Simulations
from validate.checks.bootstrap import Bootstrap
from validate.checks.conditioning import Conditioning
from validate.checks.goodness_of_fit import GoodnessOfFit
from validate.checks.npde import Npde
from validate.checks.parameter_error import ParameterError, Parameters
from validate.checks.shrinkage import Shrinkage
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.comparing import incomparable, on_one_method, require_comparable
from validate.suite.schema import INTERNAL, Distinct, ModelName, OneOrMore, StrataName, Text, UnknownKey

SAMPLING_LEEWAY = 3  # standard errors


@register
class ModelComparison(Check):
    kind: str = "model_comparison"
    against: Annotated[list[ModelName], Field(min_length=1), OneOrMore, Distinct]
    nested: bool = False
    samples: Annotated[int, Field(ge=2, le=MOST_REFITS)] = 200
    simulations: Simulations = 1000
    parameters: Parameters = []
    covariate: Text | None = None
    strata: Annotated[list[StrataName], OneOrMore, Distinct] = []  # for the errors of the parameters

    title = "Model comparison"
    question = "Does another model describe the data better?"
    references = (KREKELS,)
    metrics = {
        "delta_ofv": Metric("objective less the best rival's"),
        "delta_aic": Metric("AIC less the best rival's"),
        "delta_bic": Metric("BIC less the best rival's"),
        "p_likelihood_ratio": Metric("largest p-value of the likelihood-ratio tests", optional=True),
    }
    defaults = (
        default("fail", "delta_aic", max=10, reason="Otherwise the data give the model next to no support."),
        default("warn", "delta_aic", max=2, reason="Otherwise a rival is somewhat better."),
    )

    @model_validator(mode="after")
    def _compares_wholes(self) -> Self:
        if self.by:
            raise UnknownKey("by", "models are compared on whole data sets. For tables by stratum, write `strata`")
        if same := set(self.model) & set(self.against):
            raise UnknownKey("against", f'model "{same.pop()}" cannot be compared with itself. Name another')
        return self

    def method(self) -> str:
        return (
            "AIC is the objective plus 2 for each estimated parameter, and BIC plus the logarithm of the number of "
            "observations for each; lower is better. On external data nothing is estimated, so there is no penalty, "
            "no test, no condition number and no bootstrap. The other figures are those of the checks of the same "
            f"names, with {self.samples} bootstrap samples and {self.simulations} simulations, and are not judged here."
        )

    def cases(self, case: Case) -> list[Case]:
        return [case, *map(case.with_model, self.against)]

    def cells(self, case: Case) -> list[Cell]:
        for each in self.cases(case):
            self._parameter_error(each).cells(each)  # refuses an unknown name before any work starts
        return super().cells(case)

    def measure(self, case: Case, cell: Cell) -> Measurement:
        cases, internal = self.cases(case), case.data_name == INTERNAL
        offsets = [_offset(each, case) for each in cases]
        fits = on_one_method([each.fit() for each in cases], case.workers.threads)
        ofv, errors = (
            np.add([fit.ofv for fit in fits], offsets),
            np.array([fit.ofv_standard_error or 0 for fit in fits]),
        )
        sizes = np.array([len(each.model.estimated) for each in cases])
        penalised = sizes * internal
        scores = {"ofv": ofv, "aic": ofv + 2 * penalised, "bic": ofv + math.log(cell.n_observations) * penalised}
        leeway = SAMPLING_LEEWAY * math.hypot(errors[0], errors[1:].max())
        deltas = {name: float(values[0] - values[1:].min()) for name, values in scores.items()}
        metrics = {f"delta_{name}": min(delta, max(delta - leeway, 0)) for name, delta in deltas.items()}
        sampled = (
            f"The objectives are of the exact likelihood. A model's excess is given less {leeway:.2g}, for Monte "
            "Carlo error."
        )
        columns: dict[str, Any] = {"model": [each.model_name for each in cases], "parameters": sizes}
        columns |= {name.upper(): values for name, values in scores.items()}
        if self.nested and internal:
            tests = [likelihood_ratio(ofv[k] - ofv[0], int(sizes[k] - sizes[0])) for k in range(1, len(cases))]
            metrics["p_likelihood_ratio"], columns["likelihood-ratio p"] = max(tests), [None, *tests]
        side = SideBySide([each.model_name for each in cases])
        for each in cases:
            for check in self._criteria(each):
                side.add(check, each)
        return Measurement(
            metrics,
            tables=[
                Table.of("objectives", "The objective, and its penalised forms.", columns, key=True),
                side.table(),
                *side.by_stratum(),
            ],
            figures=list(side.figures()),
            notes=[*([sampled] if leeway else []), *side.notes],
        )

    def _parameter_error(self, case: Case) -> ParameterError:
        return ParameterError(
            name=self.name,
            model=self.model,
            parameters=self.parameters,
            covariate=self.covariate,
            by=[[name] for name in self.strata],
            simulations=min(self.simulations, 200),
        )

    def _criteria(self, case: Case) -> Iterator[Check]:
        common: dict[str, Any] = {"name": self.name, "model": self.model}
        if case.data_name == INTERNAL:
            yield Conditioning(**common)
            yield Bootstrap(**common, samples=self.samples)
        yield GoodnessOfFit(**common, simulations=self.simulations, individuals=0)
        yield Shrinkage(**common)
        yield Npde(**common, simulations=self.simulations)
        yield self._parameter_error(case)


def likelihood_ratio(objective_change: float, parameters_added: int) -> float:
    """The p-value of the smaller of two nested models against the larger."""
    if parameters_added == 0:
        raise ComputationError("Models with as many parameters as each other are not nested. Remove nested = true.")
    return float(special.chdtrc(abs(parameters_added), max(0, -np.sign(parameters_added) * objective_change)))


def _offset(case: Case, first: Case) -> float:
    """What puts its objective on the scale of DV that the first model has."""
    require_comparable(first, case)
    measured = ~first.observations.likelihoods
    if case.model.prior is not ZERO:
        raise incomparable(first, case, "a prior adds to the objective")
    if np.array_equal(case.column("DV"), first.column("DV")):
        return 0
    own, theirs = (each.observations.concentrations(each.column("DV")[measured], measured) for each in (case, first))
    if not np.allclose(own, theirs, rtol=1e-3, atol=0):
        raise incomparable(first, case, "their values of DV differ, and not just in their scales")
    return -2 * (_log_slopes(case, measured) - _log_slopes(first, measured))


def _log_slopes(case: Case, measured: Mask) -> float:
    """The density of a concentration is that of its DV, times the slope of the scale."""
    dv, analytes = case.column("DV"), case.observations.analytes
    return sum(np.log(each.scale.slope(each.scale.natural(dv[each.rows & measured]))).sum() for each in analytes)
