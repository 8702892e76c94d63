"""Parts of figures that several checks share."""

from collections.abc import Mapping, Sequence

import numpy as np

from pkcore.arrays import Floats
from validate.results.figures import Axis, Figure, Guide, Intervals, Line, Panel, Points
from validate.statistics.smoothing import loess


def agreement(x_label: str, x: Floats, y_label: str, y: Floats, title: str | None = None) -> Panel:
    """Two measures of the same things, on one scale and with the line of identity."""
    across, up = Axis.spanning(x_label, x, y), Axis.spanning(y_label, x, y)
    return Panel(title=title, x=across, y=up, layers=[Points(x=x, y=y), Guide(label="No error")])


def on_one_scale(panels: Sequence[Panel], name: str) -> list[Panel]:
    """For comparing by eye: axes with one label get one range. `name` tells them from the figure's other panels."""

    def shared(axis: Axis, others: list[Axis]) -> Axis:
        log = all(other.log for other in others if other.label == axis.label)
        return axis.model_copy(update={"log": log, "shared": f"{name}: {axis.label}"})

    across, up = [panel.x for panel in panels], [panel.y for panel in panels]
    return [panel.model_copy(update={"x": shared(panel.x, across), "y": shared(panel.y, up)}) for panel in panels]


def columns_for(panels: int) -> int:
    return 2 if panels in (1, 2, 4) else 3


def side_by_side(figures: Mapping[str, Figure]) -> Figure:
    """One figure of each stratum as the panels of one, on shared axes. A stratum with several panels gets a row."""
    first, widths = next(iter(figures.values())), {len(figure.panels) for figure in figures.values()}
    panels = [
        panel.model_copy(update={"title": ": ".join(filter(None, [stratum, panel.title]))})
        for stratum, figure in figures.items()
        for panel in figure.panels
    ]
    columns = len(first.panels) if widths in ({2}, {3}) else columns_for(len(panels) if widths == {1} else max(widths))
    return first.model_copy(update={"panels": on_one_scale(panels, "strata"), "columns": columns})


def trend(x: Floats, y: Floats, log_x: bool = False, log_y: bool = False, series: int = 1) -> Line:
    grid, curve = loess(np.log(x) if log_x else x, np.log(y) if log_y else y)
    return Line(x=np.exp(grid) if log_x else grid, y=np.exp(curve) if log_y else curve, series=series, label="Loess")


def ranges(label: str, names: list[str], changes: Floats) -> Panel:
    """The median and the range of each column that has any value."""
    known = np.isfinite(changes).any(axis=0)
    names, (low, middle, high) = np.array(names)[known].tolist(), np.nanquantile(changes[:, known], [0, 0.5, 1], axis=0)
    return Panel(x=Axis(label=label), layers=[Intervals(names=names, x=middle, low=low, high=high), Guide(x=0)])


def normal_density(deviation: float, label: str) -> Line:
    z = np.linspace(-3.5, 3.5, 71)
    return Line(x=z * deviation, y=np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / deviation, series=1, label=label)
