"""Says where and why a model gave no number."""

from typing import NoReturn

import numpy as np

from pkcore.arrays import Floats
from pkcore.data.dataset import Dataset
from pkcore.errors import ComputationError
from pkcore.kernel import core
from pkcore.model import graph, observation
from pkcore.model.definition import Model
from pkcore.model.graph import Expr
from pkcore.model.parameters import lower_root
from pkcore.simulation.runner import Runner, Use

MOST_VALUES = 16
CAUSES = {
    "TOO_MANY_PENDING": f"more than {core.MAX_PENDING} infusions and series of doses are under way at once",
    "NO_STEADY_STATE": "the doses lead to no steady state",
    "LAG_EXCEEDS_INTERVAL": "the lag time of a steady-state dose is not shorter than its interval",
    "INVALID_DOSE": "the dose's bioavailability or lag time is negative, or its rate or duration is not positive",
}


def explain_failure(
    model: Model, data: Dataset, subject: int, etas: Floats | None = None, subpopulation: float = 1, *, fitting: bool
) -> NoReturn:
    """Runs the subject again, and raises with the first record that fails and the parameter values there."""
    own = data.take(np.array([subject]))
    etas = np.zeros(len(model.eta_names)) if etas is None else etas

    def run(outputs: list[Expr]) -> tuple[Floats, str, int]:
        runner = Runner(model, own, outputs, np.ones(own.n_records, bool), Use.ESTIMATION)
        out = runner.allocate(1)
        named = runner.program.engine.predict(
            0, etas.reshape(1, -1, 1).copy(), np.full((1, 1), float(subpopulation)), out
        )
        return out[:, :, 0], *named

    spread = observation.variance(observation.loadings(model, lower_root(model.estimates.sigma)))
    results, failure, record = run(
        [graph.ZERO, model.y, observation.if_gaussian(model, spread, 1), observation.other_deviance(model)]
    )
    solved, prediction, variance, other = results
    symptoms = {
        "the amounts in the compartments could not be computed": np.isnan(solved),
        "the prediction is not a number": ~np.isfinite(prediction) & own.observed,
        "the residual variance is zero, as a proportional error is where the prediction is zero": (
            ~(variance > 0) & own.observed & fitting
        ),
        "the likelihood is not positive": ~np.isfinite(other) & own.observed & fitting,
    }
    found = [(int(rows.argmax()), cause) for cause, rows in symptoms.items() if rows.any()]
    unexplained = "no finite likelihood was found near these values" if fitting else "the result is not a number"
    record, cause = (
        (record, CAUSES[failure]) if failure in CAUSES else min(found, key=lambda f: f[0], default=(0, unexplained))
    )
    parameters = _parameters(model)
    values = run(list(parameters.values()))[0][:, record]
    listed = ", ".join(f"{name} = {value:.6g}" for name, value in zip(parameters, values, strict=True))
    raise ComputationError(
        f"{data.source}, line {own.lines[record]}: for subject {own.label(0)} at time {own.columns['TIME'][record]:g}, "
        f"{cause} ({listed}). Check this record, and the model's values and equations."
    )


def _parameters(model: Model) -> dict[str, Expr]:
    """The variables that do not wait for the solver, those that the system reads first; failing those, the thetas."""
    compartments = model.system.compartments if model.system else ()
    read = set(graph.topological(part for c in compartments for part in (c.derivative, c.lag, c.bioavailability)))
    usable = [(name, value) for name, value in model.variables.items() if not graph.leaves([value], "amount", "eps")]
    usable.sort(key=lambda item: item[1] not in read)
    thetas = [(theta.name, graph.theta(i)) for i, theta in enumerate(model.thetas)]
    return dict((usable or thetas)[:MOST_VALUES])
