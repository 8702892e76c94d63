"""How far the population predictions lie from the observations."""

import numpy as np

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError
from validate.checks import Measurement, Metric, SimulationCheck, default, register
from validate.checks.base import P_GLOBAL
from validate.results.figures import Axis, Figure, Guide, Panel, Points
from validate.results.tables import Table
from validate.study.case import Case
from validate.study.cell import Cell


@register
class PredictionError(SimulationCheck):
    kind: str = "prediction_error"

    title = "Prediction error"
    question = "How far are the population predictions from the observations?"
    metrics = {
        "mpe": Metric("mean prediction error", "%", p_value="p_mpe"),
        "mpe_excess": Metric("MPE less that expected under the model", " points", explained_by="mpe"),
        "rmse": Metric("root mean squared percent error", "%"),
        "rmse_absolute": Metric("root mean squared error, in units of concentration"),
        "n_nonpositive": Metric("number of observations of zero or less, left out"),
        "p_mpe": Metric("calibrated p-value of the MPE", explained_by="mpe"),
        **P_GLOBAL,
    }
    defaults = (
        default("fail", "mpe_excess", min=-25, max=25, significance=0.05, reason="A bias that would matter in dosing."),
        default("warn", "mpe_excess", min=-25, max=25, reason="As large, but these data cannot tell it from chance."),
    )

    def method(self) -> str:
        return (
            "The prediction error is 100 (PRED - DV) / DV, on the concentration scale even where DV is a logarithm; "
            "a positive error is an over-prediction. MPE is its mean over the observations above zero, and RMSE the "
            f"root of its mean square. The same was computed in {self.simulations} data sets simulated from the "
            "model, whose median is the value expected of a true model."
        )

    def measure(self, case: Case, cell: Cell) -> Measurement:
        case.require_continuous(cell.analyte)
        values = np.column_stack([case.column("DV")[cell.rows], case.simulated(self.simulations, cell.rows)])
        values = case.concentrations(values, cell.rows)
        predicted = case.concentrations(case.predictions()[cell.rows], cell.rows)
        usable = values > 0
        usable &= usable[:, :1]  # the replicates cover the same observations
        kept = usable[:, 0]
        if not kept.any():
            raise ComputationError("No observation is above zero. If DV is a logarithm, declare log_scale = true.")
        errors = np.where(usable, 100 * (predicted[:, None] / values - 1), 0)
        mpe = errors.sum(axis=0) / usable.sum(axis=0)
        rmse = np.sqrt(np.einsum("ij,ij->j", errors, errors) / usable.sum(axis=0))
        observed, percent = values[:, 0], np.where(kept, errors[:, 0], np.nan)
        whole = cell.stratum is None
        return Measurement(
            metrics={
                "mpe": mpe[0],
                "mpe_excess": mpe[0] - np.nanmedian(mpe[1:]),
                "rmse": rmse[0],
                "rmse_absolute": np.sqrt(np.mean((predicted - observed)[kept] ** 2)),
                "n_nonpositive": int(np.count_nonzero(~kept)),
            },
            replicated={"mpe": mpe, "rmse": rmse},
            tables=[_listing(case, cell.rows, predicted, observed, percent)] if whole else [],
            figures=[_figure(case, cell, predicted, observed, percent)] if whole else [],
            notes=["DV is taken to be a natural logarithm."] if whole and case.log_scale()[cell.rows].any() else [],
        )


def _listing(case: Case, rows: Mask, predicted: Floats, observed: Floats, percent: Floats) -> Table:
    results = {"observed": observed, "predicted": predicted, "error (%)": percent}
    return Table.of("observations", "Each observation, as a concentration.", case.identify(rows) | results, True)


def _figure(case: Case, cell: Cell, predicted: Floats, observed: Floats, percent: Floats) -> Figure:
    both = np.concatenate([predicted, observed])
    log = bool(both.min() > 0 and both.max() > 100 * both.min())
    panels = [
        Panel(
            x=Axis(label=cell.analyte.labelled("Population prediction"), log=log),
            y=Axis(label=cell.analyte.labelled("Observation"), log=log),
            layers=[Points(x=predicted, y=observed), Guide(label="No error")],
        ),
        Panel(
            x=Axis(label="Time"),
            y=Axis(label="Prediction error (%)"),
            layers=[Points(x=case.column("TIME")[cell.rows], y=percent), Guide(y=0)],
        ),
    ]
    return Figure(name="errors", caption="Observations against predictions, and the errors over time.", panels=panels)
