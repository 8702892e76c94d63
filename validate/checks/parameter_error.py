"""Whether the covariate model predicts each subject's own parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from pkcore.arrays import Floats, Ints
from pkcore.errors import ComputationError, PkError
from pkcore.model.graph import Expr, leaves
from validate.checks import Check, Measurement, Metric, default, register
from validate.checks._references import KREKELS, RALPH
from validate.checks.base import P_GLOBAL, Simulations, unbiased
from validate.results.figures import Axis, Figure, Guide, Panel, Points, histogram
from validate.results.tables import Table
from validate.statistics.accuracy import mean_interval, percent_errors, rmse_interval
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.design import subject_traits
from validate.study.quantities import default_parameters, first_observations, shrinkage_notes
from validate.suite.schema import Distinct, OneOrMore, Text
from validate.wording import sentence

Parameters = Annotated[list[Text], OneOrMore, Distinct]  # none: one for each eta


@register
class ParameterError(Check):
    kind: str = "parameter_error"
    parameters: Parameters = []
    covariate: Text | None = None
    simulations: Simulations = 200

    title = "Parameter error"
    question = "Does the covariate model predict each subject's own parameters?"
    part = "parameter"
    references = (KREKELS, RALPH)
    metrics = {
        "bias": Metric("mean over-prediction, relative to a true model's", "%", p_value="p_bias"),
        "mpe": Metric("mean prediction error", "%"),
        "mpe_low": Metric("lower 95% confidence limit of the MPE", "%"),
        "mpe_high": Metric("upper 95% confidence limit of the MPE", "%"),
        "rmse": Metric("root mean squared percent error", "%"),
        "rmse_low": Metric("lower 95% confidence limit of the percent RMSE", "%"),
        "rmse_high": Metric("upper 95% confidence limit of the percent RMSE", "%"),
        "rmse_absolute": Metric("root mean squared error, in the parameter's units"),
        "p_bias": Metric("calibrated p-value of the MPE", explained_by="bias"),
        **P_GLOBAL,
    }
    defaults = (
        unbiased("bias"),
        default(
            "warn",
            "p_global",
            min=SIGNIFICANCE,
            reason="Otherwise the errors differ from a true model's beyond chance.",
        ),
    )

    def method(self) -> str:
        return (
            "Each subject's population value of a parameter, from the covariates alone, was set against its "
            "individual (MAP) estimate, both on its first observation. The error is 100 (population - individual) / "
            "individual, and MPE is its mean. RMSE is given both of these percent errors and in the parameter's "
            f"units. Variability alone makes the MPE positive, so the same was done in {self.simulations} data sets "
            "simulated from the model; the bias is relative to their median."
        )

    def cells(self, case: Case) -> list[Cell]:
        """A parameter takes the place of the analyte, so that each gets its own verdicts."""
        names, cells = self._names(case), case.observations.subject_cells(self.by)
        for text in filter(None, [*names, self.covariate]):
            case.quantity(text)
        named = [replace(cell, analyte=replace(cell.analyte, name=name)) for name in names for cell in cells]
        return named or cells

    def _names(self, case: Case) -> tuple[str, ...]:
        return tuple(self.parameters or default_parameters(case.fits.stated))

    def measure(self, case: Case, cell: Cell) -> Measurement:
        found = subject_values(case, cell)
        errors = percent_errors(found.population, found.individual)
        metrics = {
            **mean_interval(errors).named("mpe"),
            **rmse_interval(errors).named("rmse"),
            "rmse_absolute": rmse_interval(found.population - found.individual).value,
        }
        whole, replicated = cell.stratum is None, {}
        notes = shrinkage_notes(case.fit(), found.expression)
        try:
            simulated = _simulated_errors(case, self._names(case), found.name, self.simulations, cell.subjects)
        except PkError as error:
            notes.append(f"What a true model would give is unknown. {sentence(error)}")
            if any(criterion.default for criterion in self.criteria()):
                remedy = "The default limits need it: set default_limits = false, and write one on mpe."
                raise ComputationError(f"{notes[-1]} {remedy}") from None
        else:
            every = np.vstack([errors, simulated])
            mpe, rmse = every.mean(axis=1), np.sqrt((every**2).mean(axis=1))
            replicated = {"bias": percent_errors(100 + mpe, 100 + np.nanmedian(mpe)), "mpe": mpe, "rmse": rmse}
            metrics["bias"] = replicated["bias"][0]
        caption = f"Population and individual values of {found.name}."
        trend, agreement = (
            (found.against_covariate(self.covariate), found.agreement(self.by[:1])) if whole else (None, None)
        )
        return Measurement(
            metrics,
            replicated,
            tables=[_summary(metrics, len(errors), bool(self.by)), *([_listing(found, errors)] if whole else [])],
            figures=[Figure(name="values", caption=caption, panels=[*filter(None, [trend, agreement])])]
            if whole
            else [],
            notes=notes,
            key_panel=trend or agreement,
        )


@dataclass(frozen=True, eq=False)
class SubjectValues:
    """One parameter, for each subject of a cell."""

    case: Case
    cell: Cell
    name: str
    expression: Expr
    population: Floats
    individual: Floats

    def against_covariate(self, covariate: str | None) -> Panel | None:
        if not (covariate := covariate or self._most_predictive()):
            return None
        x = self.case.fits.subject_values(self.case.quantity(covariate))[0, self.cell.subjects]
        layers = [
            Points(x=x, y=self.individual, muted=True, label="Individual"),
            Points(x=x, y=self.population, label="Population"),
        ]
        y = Axis.spanning(self.name, self.population, self.individual)
        return Panel(x=Axis.spanning(covariate, x), y=y, layers=list(layers))

    def agreement(self, by: list[list[str]]) -> Panel:
        """Each stratum has its own symbol, drawn over those of all the subjects."""
        if np.ptp(self.population) == 0:
            layers = histogram(self.individual), Guide(x=self.population[0], label="Population value")
            return Panel(x=Axis(label=f"Individual {self.name}"), y=Axis(label="Subjects"), layers=[*layers])
        x, y = (
            Axis.spanning(f"{which} {self.name}", self.population, self.individual)
            for which in ("Individual", "Population")
        )
        strata = [
            Points(x=self.individual[chosen], y=self.population[chosen], label=cell.stratum, series=series)
            for series, cell in enumerate(self.case.observations.subject_cells(by)[1:], start=1)
            if (chosen := np.isin(self.cell.subjects, cell.subjects)).any()
        ]
        everyone = Points(x=self.individual, y=self.population, muted=bool(strata))
        return Panel(x=x, y=y, layers=[everyone, *strata, Guide(label="No error")])

    def _most_predictive(self) -> str | None:
        """Of the covariates in the parameter, the one that its population values follow most closely."""
        data = self.case.data
        records = first_observations(data)[self.cell.subjects]
        names = [leaf.key for leaf in leaves([self.expression], "column") if leaf.key in subject_traits(data)]
        closeness = {name: abs(np.corrcoef(data.columns[name][records], self.population)[0, 1]) for name in names}
        return max(closeness, key=lambda name: np.nan_to_num(closeness[name]), default=None)


def subject_values(case: Case, cell: Cell) -> SubjectValues:
    if (name := cell.analyte.name) is None:
        raise ComputationError("No parameter of this model varies between subjects. Name some, or remove this check.")
    population, individual = case.fits.subject_values(case.quantity(name))[:, cell.subjects]
    if np.array_equal(population, individual):
        raise ComputationError(f"No eta acts on {name}, so its individual values are the population's. Choose another.")
    if not (individual > 0).all():
        raise ComputationError(f"Percent errors need {name} above zero. If it is a logarithm, name exp({name}).")
    return SubjectValues(case, cell, name, case.quantity(name), population, individual)


def _simulated_errors(case: Case, names: Sequence[str], name: str, simulations: int, subjects: Ints) -> Floats:
    """Of one of the names: replicates x these subjects."""
    values = case.simulations.subject_values(tuple(map(case.quantity, names)), simulations)
    return percent_errors(*values[:, names.index(name)][..., subjects])


def _summary(metrics: dict[str, float], subjects: int, key: bool) -> Table:
    headings = {"mpe": "MPE (%)", "rmse_absolute": "RMSE, in its units", "rmse": "RMSE (%)"}
    columns = {"subjects": [subjects], **{heading: [metrics[name]] for name, heading in headings.items()}}
    return Table.of("errors", "Bias and imprecision of the population values.", columns, key=key)


def _listing(found: SubjectValues, errors: Floats) -> Table:
    columns = {
        "ID": map(found.case.data.label, found.cell.subjects),
        "population": found.population,
        "individual": found.individual,
        "error (%)": errors,
    }
    return Table.of("subjects", "Each subject's values.", columns, listing=True)
