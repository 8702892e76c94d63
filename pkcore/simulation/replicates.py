"""Seeded simulation of a data set's design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pkcore.arrays import Floats, Ints
from pkcore.data.dataset import Dataset
from pkcore.data.source import DataSource, as_dataset
from pkcore.errors import InputError
from pkcore.model import observation
from pkcore.model.definition import Model
from pkcore.model.parameters import lower_root
from pkcore.simulation.failures import explain_failure
from pkcore.simulation.runner import Runner, Use, mixture_probabilities
from pkcore.threads import Progress, in_chunks

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Simulation:
    data: Dataset
    dv: Floats  # observations x replicates; NaN where the model gives only a likelihood
    etas: Floats  # subjects x etas x replicates
    subpopulation: Floats  # subjects x replicates, from 1

    def frame(self) -> pd.DataFrame:
        """The replicates one after another, each in the order of the observations."""
        import pandas as pd

        count, replicates = self.dv.shape
        design = {name: np.tile(self.data.columns[name][self.data.observed], replicates) for name in ("ID", "TIME")}
        return pd.DataFrame(
            {"REPLICATE": np.repeat(np.arange(1, replicates + 1), count), **design, "DV": self.dv.T.ravel()}
        )


def simulate(
    model: Model,
    data: DataSource = None,
    replicates: int = 1,
    *,
    seed: int | Sequence[int] = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """New etas and residual errors for each replicate. The same seed gives the same on any number of threads."""
    if replicates < 1 or np.min(seed) < 0:
        raise InputError("a simulation needs 1 or more replicates, and a seed that is not negative")
    data = as_dataset(model, data)
    # Infinity marks the records that cannot be simulated, so that NaN always means a failure.
    recorded = model.simulated_y or observation.if_gaussian(model, model.y, np.inf)
    runner = Runner(model, data, [recorded], data.observed, Use.SIMULATION)
    program, out = runner.program, runner.allocate(replicates)
    engine, first_draws = program.engine, program.schedule.first_draws
    omega_root, thresholds = (
        lower_root(model.estimates.omega),
        mixture_probabilities(model, data).cumsum(axis=1)[:, :-1],
    )
    etas = np.empty((data.n_subjects, len(omega_root), replicates))
    subpopulation = np.ones((data.n_subjects, replicates))
    epsilons = [i for i, draw in enumerate(program.draws) if isinstance(draw.key, tuple)]
    leaders = _group_leaders(data, program.schedule.records["draws"])

    def work(subjects: range) -> None:
        part, first, stop = (
            slice(subjects.start, subjects.stop),
            first_draws[subjects.start],
            first_draws[subjects.stop],
        )
        random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=[subjects.start])))
        np.einsum("ab,sbr->sar", omega_root, random.standard_normal(etas[part].shape), out=etas[part])
        if model.mixture:
            chance = random.random((len(subjects), 1, replicates))
            subpopulation[part] += (chance >= thresholds[part, :, None]).sum(axis=1)
        draws = random.standard_normal((stop - first, len(program.draws), replicates))
        if leaders is not None:
            draws[:, epsilons] = draws[leaders[first:stop] - first][:, epsilons]
        engine.predict(subjects.start, etas[part], subpopulation[part], out, draws, first)

    in_chunks(work, data.n_subjects, runner.subjects_per_task(replicates), threads, progress)
    dv = out[0]
    if not np.isfinite(dv.sum()):
        for row, replicate in np.argwhere(np.isnan(dv))[:1]:
            subject = data.subject[data.observed][row]
            explain_failure(
                model, data, subject, etas[subject, :, replicate], subpopulation[subject, replicate], fitting=False
            )
        dv[np.isinf(dv)] = np.nan
    return Simulation(data, dv, etas, subpopulation)


def _group_leaders(data: Dataset, draw_rows: Ints) -> Ints | None:
    """Records that share an L2 value share their epsilons: for each row of draws, the row whose epsilons it takes."""
    if "L2" not in data.columns:
        return None
    groups = residual_groups(data)[draw_rows >= 0]
    return np.searchsorted(groups, groups)


def residual_groups(data: Dataset) -> Ints:
    """For each record, a rising number that it shares with those whose residuals are correlated with its own."""
    if "L2" not in data.columns:
        return np.arange(data.n_records)
    return np.cumsum((np.diff(data.columns["L2"], prepend=np.nan) != 0) | (data.columns["NEWIND"] < 2))
