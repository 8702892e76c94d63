"""Statistics beside their simulated bands. A table of them has a column for the data, and one for each replicate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pkcore.arrays import Floats, Ints
from pkcore.errors import ComputationError
from validate.results.figures import Band, Layer, Line
from validate.statistics import binning, vpc
from validate.wording import count

BAND = (2.5, 50, 97.5)


@dataclass(frozen=True, eq=False)
class Bins:
    """Those that hold any of a cell's observations."""

    x: Floats  # of each observation
    members: list[Ints]
    edges: list[tuple[float, float]]

    @classmethod
    def of(cls, x: Floats, wanted: int | Sequence[float] | None, name: str = "") -> Self:
        edges = np.array(wanted) if isinstance(wanted, Sequence) else binning.automatic_edges(x, wanted)
        if not (members := binning.members(x, edges)):
            raise ComputationError(f"No observation lies in a bin: {name} is {min(x):g} to {max(x):g}.")
        return cls(x, list(members.values()), [(edges[index], edges[index + 1]) for index in members])

    @classmethod
    def nominal(cls, x: Floats, planned: Floats) -> Self:
        """One for each planned time."""
        times = np.unique(planned).tolist()
        return cls(x, [np.flatnonzero(planned == time) for time in times], [(time, time) for time in times])

    @property
    def sizes(self) -> Ints:
        return np.array([len(rows) for rows in self.members])

    @property
    def notes(self) -> list[str]:
        left_out = len(self.x) - int(self.sizes.sum())
        return [f"The bins leave out {count(left_out, 'observation')}."] if left_out else []

    def course(self, statistics: Floats, name: str, series: int, dashed: bool = False) -> list[Layer]:
        """The first and the last bin are drawn out to the ends of the data."""
        middles, inside = (
            np.array([np.median(self.x[rows]) for rows in self.members]),
            self.x[np.concatenate(self.members)],
        )
        order = np.argsort(middles, kind="stable")
        x = np.array([inside.min(), *middles[order], inside.max()])
        return course(x, statistics[[order[0], *order, order[-1]]], name, series, dashed)

    def columns(self, repeats: int = 1) -> dict[str, Floats]:
        """Those that begin a table with so many rows for each bin."""
        lower, upper = np.transpose(self.edges)
        return {
            k: np.repeat(v, repeats) for k, v in {"above": lower, "up to": upper, "observations": self.sizes}.items()
        }


def against_band(statistics: Floats) -> dict[str, Floats]:
    low, median, high = vpc.percentiles(statistics[:, 1:].T, BAND)
    return {"observed": statistics[:, 0], "simulated": median, "95% from": low, "95% to": high}


def course(x: Floats, statistics: Floats, name: str, series: int, dashed: bool = False) -> list[Layer]:
    observed, _, low, high = against_band(statistics).values()
    return [
        Band(x=x, low=low, high=high, series=series, label=f"Simulated {name}"),
        Line(x=x, y=observed, series=series, dashed=dashed, label=f"Observed {name}"),
    ]


@dataclass(frozen=True, eq=False)
class Findings:
    """The metrics of a cell, as they are gathered."""

    replicated: dict[str, Floats]
    plain: dict[str, float]

    def add_worst(self, error: str, departure: str, statistics: Floats, relative: bool = False) -> None:
        """Of statistics with a row for each bin: the error in the worst, and the largest departure, which tests it."""
        departures = vpc.departures(statistics)
        errors = (vpc.relative_errors if relative else vpc.excesses)(statistics)[:, 0]
        self.replicated[departure] = departures.max(axis=0)
        self.plain[error] = errors[vpc.worst_bin(departures, errors)]

    @property
    def metrics(self) -> dict[str, float]:
        return {name: values[0] for name, values in self.replicated.items()} | self.plain
