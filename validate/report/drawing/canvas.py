"""Arranges the panels of a figure. Margins come from the widths of the labels: a layout engine draws all twice."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator

from validate.report.drawing import compartments, ticks
from validate.report.drawing.marks import draw_layers, row_names
from validate.report.drawing.style import DPI, LINE, PARAMETERS, WIDTH, fitted, height_of, width_of
from validate.report.drawing.svg import svg_of
from validate.report.drawing.ticks import Ticks
from validate.results.figures import Axis, Compartments, Correlations, Figure, Intervals, Panel

_TICK, _GAP, _RIGHT = 0.07, 0.05, 0.17  # inches
_WHOLE = 0, 0, 1, 1  # of the canvas: a panel gets its place once its labels are known
_TALLEST = 8.9  # what a page holds above a caption; a figure with more rows is printed in parts


def render(figure: Figure, units: Mapping[str, str] | None = None, file_format: str = "svg") -> bytes:
    with _style():
        canvas = _draw(figure, units or {})
        if file_format == "svg":
            return svg_of(canvas)
        canvas.savefig(image := io.BytesIO(), format=file_format, dpi=DPI)
    return image.getvalue()


def draw(figure: Figure, units: Mapping[str, str] | None = None) -> matplotlib.figure.Figure:
    """An axis whose label is a name in `units` gets that unit."""
    with _style():
        return _draw(figure, units or {})


def parts(figure: Figure) -> list[Figure]:
    """The figure, or runs of its panels: full pages, after a shorter run that may fit below what comes before."""
    columns = min(figure.columns, len(figure.panels))
    rows = math.ceil(len(figure.panels) / columns)
    texts = 4 + max(bool(panel.title) + bool(panel.note) for panel in figure.panels)
    most = max(1, int(_TALLEST / (_plot_height(figure.panels, columns) + texts * LINE)))
    cuts = [0, *(columns * row for row in range(rows % most or most, rows + 1, most))]
    return [figure.model_copy(update={"panels": figure.panels[start:end]}) for start, end in pairwise(cuts)]


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings(), np.errstate(all="ignore"):
        matplotlib.rcdefaults()  # a user's own style could turn TeX on
        matplotlib.rcParams.update(PARAMETERS)  # type: ignore[arg-type]
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that only the reader's fonts will have
        yield


def _plot_height(panels: list[Panel], columns: int) -> float:
    series = max(sum(isinstance(layer, Intervals) for layer in panel.layers) for panel in panels)
    if rows := max(len(row_names(panel.layers)) for panel in panels):
        return min(0.1 + rows * (0.2 if series < 2 else 0.11 * series + 0.06), _TALLEST - 1.6)
    return {1: 2.2, 2: 1.7, 3: 1.3}.get(columns, 1.1)


@dataclass
class _Plot:
    """A panel whose marks are drawn, with the text that goes around them."""

    axes: Axes
    panel: Panel
    height: float
    y_ticks: Ticks
    y_label: str

    @property
    def left(self) -> float:
        return _GAP + height_of(self.y_label) + _GAP + self.y_ticks.widest + _TICK


def _draw(figure: Figure, units: Mapping[str, str]) -> matplotlib.figure.Figure:
    canvas = matplotlib.figure.Figure()
    if isinstance(diagram := next(iter(figure.panels[0].layers), None), Compartments):
        canvas.set_size_inches(WIDTH, compartments.height(diagram))
        draw_layers(canvas.add_axes(_WHOLE), [diagram])
        return canvas
    columns = min(figure.columns, len(figure.panels))
    rows = [figure.panels[start : start + columns] for start in range(0, len(figure.panels), columns)]
    drawn = iter(_marked_axes(canvas, figure.panels))
    plots = [[_plot(next(drawn), panel, _plot_height(row, columns), units, row[0]) for panel in row] for row in rows]
    lefts = [max(row[column].left for row in plots if column < len(row)) for column in range(columns)]
    width = min((WIDTH - sum(lefts)) / columns - _RIGHT, 5.2)
    starts = np.cumsum(np.add(lefts, width + _RIGHT)) - width - _RIGHT
    starts += (WIDTH - starts[-1] - width - _RIGHT) / 2
    top, feet = 0.0, []
    for row in plots:
        above, below = np.max([_annotate(plot, width, units) for plot in row], axis=0)
        feet.append(top + above + row[0].height)
        top = feet[-1] + below
    total = top + _legend(canvas)
    canvas.set_size_inches(WIDTH, total)
    for row, foot in zip(plots, feet, strict=True):
        for plot, start in zip(row, starts, strict=False):
            plot.axes.set_position((start / WIDTH, 1 - foot / total, width / WIDTH, plot.height / total))
    return canvas


def _marked_axes(canvas: matplotlib.figure.Figure, panels: list[Panel]) -> list[Axes]:
    """With each panel's marks drawn, and the ranges settled."""
    drawn = [canvas.add_axes(_WHOLE) for _ in panels]
    sharing: dict[str, list[matplotlib.axis.Axis]] = {}
    for axes, panel in zip(drawn, panels, strict=True):
        for axis, scale, set_scale in (axes.xaxis, panel.x, axes.set_xscale), (axes.yaxis, panel.y, axes.set_yscale):
            if scale.log:
                set_scale("log", nonpositive="mask")
                axis.set_minor_locator(NullLocator())
            if scale.shared:
                sharing.setdefault(scale.shared, []).append(axis)
        draw_layers(axes, panel.layers)
    for group in sharing.values():
        ends = np.array([member.get_view_interval() for member in group])
        for member in group:
            (member.axes.set_xlim if member is member.axes.xaxis else member.axes.set_ylim)(ends.min(), ends.max())
    return drawn


def _plot(axes: Axes, panel: Panel, height: float, units: Mapping[str, str], first: Panel) -> _Plot:
    """`first` is the panel that begins the row. Its names serve for the others."""
    if names := row_names(panel.layers) or panel.y.categories:
        axes.set_ylim((-0.5, len(names) - 0.5) if panel.y.categories else (len(names) - 0.5, -0.5))
        is_repeated = panel is not first and names == row_names(first.layers)
        y_ticks = Ticks.named(
            [
                "" if is_repeated else fitted(name, (0.4 if len(axes.figure.axes) > 1 else 0.6) * WIDTH, lines=1)
                for name in names
            ]
        )
    else:
        y_ticks = ticks.choose(axes.get_ylim(), panel.y.log, height, horizontal=False)
    return _Plot(axes, panel, height, y_ticks, fitted(_label(panel.y, units), height + 0.2))


def _annotate(plot: _Plot, width: float, units: Mapping[str, str]) -> tuple[float, float]:
    """Adds the ticks, labels and title. Returns the room that they need above and below."""
    axes, panel, height = plot.axes, plot.panel, plot.height
    _set_ticks(axes.yaxis, plot.y_ticks)
    axes.set_ylabel(plot.y_label, va="top")
    axes.yaxis.set_label_coords((_GAP - plot.left) / width, 0.5)
    below = _TICK + _x_ticks(axes, panel, width) + _GAP
    axes.set_xlabel(x_label := fitted(_label(panel.x, units), width + _RIGHT))
    axes.xaxis.set_label_coords(0.5, -below / height)
    note, title = fitted(panel.note or "", width + _RIGHT), fitted(panel.title or "", 0.9 * (width + _RIGHT))
    axes.set_title(note, pad=4, color="#505A64")
    if title:
        y = 1 + (height_of(note) + _GAP) / height
        axes.text(0.5, y, title, transform=axes.transAxes, ha="center", va="bottom", weight="bold")
    return height_of(title) + height_of(note) + 2 * _GAP, below + height_of(x_label) + _GAP


def _x_ticks(axes: Axes, panel: Panel, width: float) -> float:
    """Returns the height of their labels."""
    matrix = next((layer for layer in panel.layers if isinstance(layer, Correlations)), None)
    if not (names := matrix.names[:-1] if matrix else panel.x.categories):
        _set_ticks(axes.xaxis, ticks.choose(axes.get_xlim(), panel.x.log, width, horizontal=True))
        return LINE
    axes.set_xlim(-0.5, len(names) - 0.5)
    room = width / len(names) - _GAP
    if all(width_of(word) < room for name in names for word in name.split() or [""]):
        _set_ticks(axes.xaxis, upright := Ticks.named([fitted(name, room) for name in names]))
        return max(map(height_of, upright.labels))
    slanted = Ticks.named([fitted(name, 1.4, lines=1) for name in names])
    angle, level = (45, "top") if width / len(names) > 1.6 * LINE else (90, "center")
    axes.set_xticks(slanted.positions, slanted.labels, rotation=angle, ha="right", va=level, rotation_mode="anchor")
    return slanted.widest * math.sin(math.radians(angle)) + LINE


def _set_ticks(axis: matplotlib.axis.Axis, chosen: Ticks) -> None:
    axis.set_major_locator(FixedLocator(chosen.positions))
    axis.set_major_formatter(FixedFormatter(chosen.labels))


def _label(axis: Axis, units: Mapping[str, str]) -> str:
    known = {name.casefold(): unit for name, unit in units.items()}
    label = re.sub("^(population|individual|bayesian) ", "", axis.label.casefold())
    unit = known.get(label) or (known.get("time") if label in ("tad", "time after dose") else None)
    return f"{axis.label} ({unit})" if unit else axis.label


def _legend(canvas: matplotlib.figure.Figure) -> float:
    """One for all panels, at the foot. Returns its height."""
    entries: dict[str, Artist] = {}
    for axes in canvas.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(fitted(label, WIDTH - 0.6, lines=1), handle)
    if not entries:
        return 0
    sizes = [width_of(label) + 0.5 for label in entries]
    columns = len(sizes) if sum(sizes) < WIDTH else max(1, int(WIDTH / max(sizes)))
    legend = canvas.legend(entries.values(), entries, loc="lower center", ncols=columns, borderaxespad=0)
    for symbol in legend.legend_handles:
        if isinstance(symbol, Line2D):
            symbol.set(alpha=1, markersize=4, rasterized=False)
    return math.ceil(len(entries) / columns) * 1.25 * LINE + 0.08
