"""Whether the observations scatter around the predictions as simulated ones do."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pkcore.arrays import Floats, Mask
from pkcore.errors import ComputationError, PkError
from pkcore.model.endpoints import Continuous, Discrete, TimeToEvent
from validate.checks import Measurement, default, register
from validate.checks._calibration import calibrate_discrete, calibrate_events
from validate.checks._fit_plots import Plots
from validate.checks._references import KREKELS
from validate.checks.base import P_GLOBAL, PredictiveCheck, tested, unbiased, within, worst_of
from validate.results.tables import Table
from validate.statistics.accuracy import row_medians
from validate.statistics.calibration import SIGNIFICANCE
from validate.study.case import Case
from validate.study.cell import Cell
from validate.study.quantities import shrinkage_notes
from validate.suite.schema import StrataName
from validate.wording import count, sentence

LEAST_RATIO = 0.01  # of an observation to its prediction; keeps the bias finite where noise makes values negative
PARTS = {
    "bias": "",
    "bias_low": " at low predictions",
    "bias_high": " at high predictions",
    "bias_early": " soon after a dose",
    "bias_late": " long after a dose",
}


@register
class GoodnessOfFit(PredictiveCheck):
    kind: str = "goodness_of_fit"
    individuals: Annotated[int, Field(ge=0)] = 6
    symbols: StrataName | None = None
    with_internal: bool = False  # the model's own data are drawn behind external ones

    title = "Goodness of fit"
    question = "Do the observations scatter around the predictions as simulated ones do?"
    references = (KREKELS,)
    metrics = {
        **{
            key: metric
            for name, at in PARTS.items()
            for key, metric in tested(
                name, f"median over-prediction{at}", "%", f"over-prediction{at}", f"p_{name}"
            ).items()
        },
        **worst_of("calibration_error", "calibration_departure", "p_calibration", "probability", " points", "group"),
        **P_GLOBAL,
    }
    defaults = (
        *(unbiased(name) for name in PARTS),
        within("calibration_error", 10, "Otherwise one observation in ten is misplaced."),
        default(
            "warn", "p_global", min=SIGNIFICANCE, reason="Otherwise there is a trend that simulated data do not show."
        ),
    )
    further_methods = {
        Continuous: (
            "Of measured values, the median ratio of prediction to observation was taken over all observations, and "
            "over the lowest and the highest third by prediction and by time after dose. It is given relative to its "
            "median in the simulations. Curves are loess, with a span of 2/3."
        ),
        Discrete: "Categories and counts were put into up to five groups by the predicted probability of each outcome, "
        "and the share that had the outcome was set against its simulated values.",
        TimeToEvent: "Subjects were put into up to five groups by their predicted risk of an event, and each group's "
        "Kaplan-Meier estimate of that risk was set against its simulated values.",
    }

    def method(self) -> str:
        return (
            "The verdict rests on the population predictions, which shrinkage cannot flatter, in the data and in "
            f"{self.simulations} data sets simulated from the model."
        )

    def cases(self, case: Case) -> list[Case]:
        return [*super().cases(case), *[case.internal] * self.with_internal]

    def measure(self, case: Case, cell: Cell) -> Measurement:
        if isinstance(form := cell.analyte.form, Discrete):
            return calibrate_discrete(case, cell, form, self.simulations)
        if isinstance(form, TimeToEvent):
            return calibrate_events(case, cell, self.simulations)
        rows, notes = _judged(case, cell)
        replicated = _biases(case, cell, rows, self.simulations)
        case, cell, whole = case.as_fitted, case.fitted_part(cell), cell.stratum is None
        metrics = {name: values[0] for name, values in replicated.items()}
        if not cell.rows.any():
            return Measurement(metrics, replicated, notes=notes)
        plots = Plots(case, cell, self.symbols, _internal(case, cell) if whole and self.with_internal else None)
        try:
            notes += shrinkage_notes(case.fit()) if whole else []
            figures = list(plots.figures(self.individuals))
            tables = [_listing(case, cell.rows)] if whole else []
        except PkError as error:
            notes.append(f"There are no individual predictions. {sentence(error)}")
            figures, tables = [plots.population_only()], []
        return Measurement(metrics, replicated, tables, figures, notes, key_panel=plots.population)


def _internal(case: Case, cell: Cell) -> Plots | None:
    own = case.internal
    cells = [each for each in own.observations.analyte_cells([]) if each.analyte.name == cell.analyte.name]
    return Plots(own, cells[0]) if cells and own is not case else None


def _judged(case: Case, cell: Cell) -> tuple[Mask, list[str]]:
    """A ratio needs predictions of one sign: that of most."""
    signs = np.sign(cell.analyte.scale.natural(case.predictions())) * (cell.rows & case.simulations.is_predicted())
    are_negative = np.nansum(signs) < 0
    if not (rows := signs == (-1 if are_negative else 1)).any():
        raise ComputationError("Every prediction is zero. Check the doses, and the compartment that is observed.")
    notes = ["The predictions are negative: an over-prediction is one too far from zero."] if are_negative else []
    if left_out := cell.n_observations - int(rows.sum()):
        notes.append(
            f"Not judged: {count(left_out, 'observation')} with no prediction {'below' if are_negative else 'above'} "
            "zero."
        )
    return rows, notes


def _biases(case: Case, cell: Cell, rows: Mask, simulations: int) -> dict[str, Floats]:
    found, scale = case.observations.censoring, cell.analyte.scale
    limits = found[rows]
    lowest, highest = limits.at_limits(case.simulations.extremes(simulations, rows))
    if not (lowest < highest).any():
        raise ComputationError("The simulations do not vary. This check needs a model with random effects.")
    predicted = scale.natural(case.predictions()[rows])
    parts = [
        np.ones(len(predicted), bool),
        *_outer_thirds(predicted),
        *_outer_thirds(case.observations.time_after_dose[rows]),
    ]

    def medians(values: Floats) -> dict[str, Floats]:
        ratios = scale.natural(limits.at_limits(values)) / predicted
        found = (row_medians(ratios.compress(part, axis=1)).clip(LEAST_RATIO) for part in parts)
        return dict(zip(PARTS, found, strict=True))

    replicated = case.simulations.data_sets(simulations, rows, found.infinite(case.column("DV"))).each(medians)
    return {name: 100 * (np.median(median) / median - 1) for name, median in replicated.items()}


def _outer_thirds(values: Floats) -> tuple[Mask, Mask]:
    low, high = np.quantile(values, [1 / 3, 2 / 3])
    return values <= low, values >= high


def _listing(case: Case, rows: Mask) -> Table:
    results = {name: values[rows] for name, values in case.fit().residuals.items()}
    return Table.of(
        "observations", "Each observation, on the scale of DV.", case.observations.identify(rows) | results, True
    )
