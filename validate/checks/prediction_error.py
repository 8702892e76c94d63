"""How far the predictions lie from the observations."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError
from pkcore.model.endpoints import Continuous, Discrete, TimeToEvent
from validate.checks import Measurement, Metric, default, register
from validate.checks._panels import agreement
from validate.checks._references import RALPH, SHEINER_BEAL
from validate.checks.base import P_GLOBAL, PredictiveCheck, unbiased
from validate.results.figures import Axis, Figure, Guide, Panel, Points
from validate.results.tables import Table
from validate.statistics.accuracy import accuracy, mean_interval, moments, percent_errors, rmse_interval, subject_means
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.wording import count

TENFOLD = 900  # percent: where mpe_excess caps an error, so that one observation near zero cannot decide the verdict
SUMMARIES = {
    "mpe": "mean prediction error",
    "rmse": "root mean squared percent error",
    "mdpe": "median prediction error",
    "mape": "median absolute prediction error",
    "f20": "share of errors within 20%",
    "f30": "share of errors within 30%",
}
WITH_INTERVALS = {
    "mpe": "MPE",
    "rmse": "percent RMSE",
    "subject_mpe": "MPE of the subjects' mean errors",
    "subject_rmse": "percent RMSE of the subjects' mean errors",
}


@register
class PredictionError(PredictiveCheck):
    kind: str = "prediction_error"
    forecast_from: Annotated[int, Field(ge=1)] | None = None  # this many of each subject's first sampling times

    title = "Prediction error"
    question = "How far are the population predictions from the observations?"
    references = (RALPH, SHEINER_BEAL)
    metrics = {
        "bias": Metric("median over-prediction, relative to a true model's", "%", p_value="p_bias"),
        "mpe_excess": Metric("MPE less a true model's", " points", p_value="p_mpe"),
        "mape_excess": Metric("MAPE less a true model's", " points", p_value="p_mape", two_sided=False),
        **{name: Metric(label, "%") for name, label in SUMMARIES.items()},
        "rmse_absolute": Metric("root mean squared error, in units of concentration"),
        "subject_mpe": Metric(WITH_INTERVALS["subject_mpe"], "%"),
        "subject_rmse": Metric(WITH_INTERVALS["subject_rmse"], "%"),
        **{
            f"{name}_{end}": Metric(f"{side} 95% confidence limit of the {label}", "%")
            for name, label in WITH_INTERVALS.items()
            for end, side in (("low", "lower"), ("high", "upper"))
        },
        **{f"forecast_{name}": Metric(f"{label}, in Bayesian forecasts", "%") for name, label in SUMMARIES.items()},
        "n_nonpositive": Metric("number of observations of zero or less, left out"),
        "p_bias": Metric("calibrated p-value of the median error", explained_by="bias"),
        "p_mpe": Metric("calibrated p-value of the MPE", explained_by="mpe_excess"),
        "p_mape": Metric("calibrated p-value of the MAPE", explained_by="mape_excess"),
        **P_GLOBAL,
    }
    defaults = (
        unbiased("bias"),
        default(
            "fail",
            "mpe_excess",
            min=-25,
            max=25,
            significance=SIGNIFICANCE,
            reason="A larger bias would matter in dosing.",
        ),
        default(
            "fail",
            "mape_excess",
            max=15,
            significance=SIGNIFICANCE,
            reason="Otherwise the model is far less precise than it claims.",
        ),
        default(
            "warn",
            "p_global",
            min=SIGNIFICANCE,
            reason="Otherwise the errors differ from a true model's beyond chance.",
        ),
    )

    def method(self) -> str:
        forecasting = (
            f" Each subject's later samples were also forecast from the MAP estimates that the first "
            f"{self.forecast_from} of its sampling times give."
        )
        return (
            "The prediction error is 100 (PRED - DV) / DV, on the concentration scale even where DV is transformed; "
            "a positive error is an over-prediction. It was summarised over the observations above zero, and again "
            "after averaging within each subject. Confidence intervals take the subject as the independent unit. The "
            f"same was computed in {self.simulations} data sets simulated from the model, whose median is the value "
            "expected of a true model. For the excess of the MPE, an error counts as tenfold at most."
            f"{forecasting if self.forecast_from else ''}"
        )

    def cells(self, case: Case) -> list[Cell]:
        """Unless they are named, without categories, counts and times to events, which have no such error."""
        cells = super().cells(case)
        suited = [cell for cell in cells if not isinstance(cell.analyte.endpoint.form, Discrete | TimeToEvent)]
        return cells if self.analyte or not suited else suited

    def measure(self, case: Case, cell: Cell) -> Measurement:
        if not isinstance(form := cell.analyte.form, Continuous):
            cause = (
                f"These observations are not measured values ({form.description}), so they have no prediction error."
            )
            raise ComputationError(f"{cause} Judge them with vpc, npde or goodness_of_fit.")
        errors = _Errors.of(case, cell)
        replicated = _replicated(errors, cell, self.simulations)
        intervals = _intervals(errors)
        metrics = {name: values[0] for name, values in replicated.items()} | intervals
        metrics["rmse_absolute"] = rmse_interval(errors.predicted - errors.observed).value
        censored = int(case.observations.censoring.censored[cell.rows].sum())
        metrics["n_nonpositive"] = cell.n_observations - len(errors.observed) - censored
        forecast = self._forecast(errors, cell)
        whole = cell.stratum is None
        notes = [f"DV is taken to be on this scale: {form.scale}."] if whole and form.scale.kind != "identity" else []
        if censored:
            notes.append(f"Left out, as are such values in each replicate: {count(censored, 'censored observation')}.")
        return Measurement(
            metrics={**metrics, **forecast.metrics},
            replicated=replicated,
            tables=[_interval_table(intervals), *forecast.tables, *(_listings(errors) if whole else [])],
            figures=[_figure(errors, cell), *forecast.figures] if whole else [],
            notes=[*notes, *forecast.notes],
        )

    def _forecast(self, errors: _Errors, cell: Cell) -> Measurement:
        if self.forecast_from is None:
            return Measurement({})
        case, rows = errors.case, errors.rows
        forecast = cell.analyte.scale.natural(
            case.fits.forecasts(self.forecast_from)[rows[~case.observations.restored]]
        )
        if not (later := ~np.isnan(forecast)).any():
            return Measurement({}, notes=["No sample here is late enough to be forecast."])
        observed = errors.observed[later]
        predictions = {"Population prediction": errors.predicted[later], "Bayesian forecast": forecast[later]}
        found = accuracy(percent_errors(np.array([*predictions.values()]), observed))
        columns = {"prediction": [*predictions], "samples": [len(observed)] * 2}
        columns |= {f"{name.upper()} (%)": values.tolist() for name, values in found.items()}
        unit = cell.analyte.labelled
        panels = [agreement(unit(label), x, unit("Observation"), observed) for label, x in predictions.items()]
        caption = "The later samples, predicted without and with the subject's earlier ones."
        return Measurement(
            {f"forecast_{name}": values[1] for name, values in found.items()},
            tables=[Table.of("forecasts", caption, columns)],
            figures=[Figure(name="forecasts", caption=caption, panels=panels)],
        )


@dataclass(frozen=True, eq=False)
class _Errors:
    """Of a cell's quantified observations above zero, as concentrations."""

    case: Case
    rows: Mask
    observed: Floats
    predicted: Floats
    percent: Floats
    by_subject: Floats  # the same, averaged within each subject

    @classmethod
    def of(cls, case: Case, cell: Cell) -> _Errors:
        observed, predicted = map(cell.analyte.scale.natural, (case.column("DV"), case.predictions()))
        if not (rows := cell.rows & (observed > 0) & ~case.observations.censoring.censored).any():
            raise ComputationError("No observation is above zero. If DV is a logarithm, declare its `scale`.")
        observed, predicted = observed[rows], predicted[rows]
        percent = _percent(predicted, observed)
        return cls(
            case, rows, observed, predicted, percent, subject_means(percent[None], case.observations.subject[rows])[0]
        )


def _percent(predicted: Floats, values: Floats) -> Floats:
    """NaN where a value is not above zero."""
    percent = percent_errors(predicted, values)
    percent[values <= 0] = np.nan
    return percent


def _replicated(errors: _Errors, cell: Cell, simulations: int) -> dict[str, Floats]:
    case, scale, censoring = errors.case, cell.analyte.scale, errors.case.observations.censoring
    rows = errors.rows | (cell.rows & censoring.censored)
    subjects, predicted, limits = (
        case.observations.subject[rows],
        scale.natural(case.predictions()[rows]),
        censoring[rows],
    )

    def statistics(values: Floats) -> dict[str, Floats]:
        percent = _percent(predicted, scale.natural(limits.quantified(values)))
        return accuracy(percent) | {
            **{f"subject_{name}": found for name, found in moments(subject_means(percent, subjects)).items()},
            "capped": moments(np.minimum(percent, TENFOLD))["mpe"],
        }

    found = case.simulations.data_sets(simulations, rows, censoring.infinite(case.column("DV"))).each(statistics)
    capped = found.pop("capped")
    return found | {
        "bias": percent_errors(100 + found["mdpe"], 100 + np.nanmedian(found["mdpe"])),
        "mpe_excess": capped - np.nanmedian(capped),
        "mape_excess": found["mape"] - np.nanmedian(found["mape"]),
    }


def _intervals(errors: _Errors) -> dict[str, float]:
    percent, means, subjects = errors.percent, errors.by_subject, errors.case.observations.subject[errors.rows]
    return {
        **mean_interval(percent, subjects).named("mpe"),
        **rmse_interval(percent, subjects).named("rmse"),
        **mean_interval(means).named("subject_mpe"),
        **rmse_interval(means).named("subject_rmse"),
    }


def _interval_table(intervals: dict[str, float]) -> Table:
    columns = {
        heading: [intervals[name + suffix] for name in WITH_INTERVALS]
        for heading, suffix in (("estimate (%)", ""), ("95% CI from", "_low"), ("to", "_high"))
    }
    return Table.of("accuracy", "Bias and imprecision.", {"measure": WITH_INTERVALS.values(), **columns})


def _listings(errors: _Errors) -> list[Table]:
    case = errors.case
    results = {"observed": errors.observed, "predicted": errors.predicted, "error (%)": errors.percent}
    subjects, counts = np.unique(case.observations.subject[errors.rows], return_counts=True)
    means = {"ID": map(case.data.label, subjects), "observations": counts, "mean error (%)": errors.by_subject}
    return [
        Table.of(
            "observations",
            "Each observation, as a concentration.",
            case.observations.identify(errors.rows) | results,
            True,
        ),
        Table.of("subjects", "Each subject's mean error.", means, listing=True),
    ]


def _figure(errors: _Errors, cell: Cell) -> Figure:
    time, observed, predicted = errors.case.column("TIME")[errors.rows], errors.observed, errors.predicted
    prediction, error = cell.analyte.labelled("Population prediction"), Axis(label="Prediction error (%)")
    panels = [
        Panel(
            x=Axis(label="Time"),
            y=Axis.spanning(cell.analyte.labelled("Observation or prediction"), observed, predicted),
            layers=[
                Points(x=time, y=observed, label="Observed"),
                Points(x=time, y=predicted, label="Predicted", series=1),
            ],
        ),
        agreement(prediction, predicted, cell.analyte.labelled("Observation"), observed),
        Panel(x=Axis(label="Time"), y=error, layers=[Points(x=time, y=errors.percent), Guide(y=0)]),
        Panel(
            x=Axis.spanning(prediction, predicted),
            y=error,
            layers=[Points(x=predicted, y=errors.percent), Guide(y=0)],
        ),
    ]
    return Figure(name="errors", caption="Observations and population predictions, and the errors.", panels=panels)
