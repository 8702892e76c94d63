"""Draws each kind of mark."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from validate.report.drawing.compartments import draw_compartments
from validate.report.drawing.style import CROWD, FONT_SIZE, INK, PALETTE, SYMBOLS, colour
from validate.results import figures as marks

_DASHES = (0, (4, 2.5))
_DIVERGING = LinearSegmentedColormap.from_list("correlation", [PALETTE[1], "#F7F7F7", PALETTE[0]])
_MOST_NUMBERED = 20  # rows of a matrix whose cells still have room for a number


def draw_layers(axes: Axes, layers: list[marks.Layer]) -> None:
    ranges = [layer for layer in layers if isinstance(layer, marks.Intervals)]
    for layer in sorted(layers, key=lambda layer: isinstance(layer, marks.Guide)):
        match layer:
            case marks.Points():
                _points(axes, layer)
            case marks.Line():
                _line(axes, layer)
            case marks.Band():
                axes.fill_between(
                    layer.x, layer.low, layer.high, lw=0, alpha=0.2, color=colour(layer), label=layer.label
                )
            case marks.Bars():
                _bars(axes, layer)
            case marks.Intervals():
                _intervals(axes, layer, ranges)
            case marks.Region():
                axes.axvspan(layer.low, layer.high, lw=0, alpha=0.2, color=colour(layer), label=layer.label)
            case marks.Boxes():
                _boxes(axes, layer)
            case marks.Labels():
                _labels(axes, layer)
            case marks.Guide():
                _guide(axes, layer)
            case marks.Correlations():
                _correlations(axes, layer)
            case marks.Compartments():
                draw_compartments(axes, layer)


def _points(axes: Axes, points: marks.Points) -> None:
    magnitude = np.log10(len(points.x) + 1)
    axes.plot(
        points.x,
        points.y,
        linestyle="",
        marker=SYMBOLS[points.series % len(SYMBOLS)],
        markersize=np.interp(magnitude, [1, 2, 4, 5], [4.2, 3.3, 1.6, 1]),
        markeredgewidth=0,
        alpha=np.interp(magnitude, [1, 2, 4, 5], [0.9, 0.7, 0.25, 0.08]),
        color=colour(points),
        label=points.label,
        rasterized=len(points.x) > CROWD,
    )


def _line(axes: Axes, line: marks.Line) -> None:
    axes.plot(
        line.x,
        line.y,
        linestyle=_DASHES if line.dashed else "-",
        linewidth=0.5 if line.muted else 1.3,
        marker="_" if len(line.x) == 1 else "",  # or a line through one point would not show
        alpha=0.6 if line.muted else 1,
        color=colour(line),
        label=line.label,
    )


def _bars(axes: Axes, bars: marks.Bars) -> None:
    x, y = np.repeat(bars.edges, 2), np.concatenate([[0], np.repeat(bars.heights, 2), [0]])
    axes.fill_between(x, y, lw=0, alpha=0.5, color=colour(bars), label=bars.label).sticky_edges.y[:] = [0]


def _boxes(axes: Axes, boxes: marks.Boxes) -> None:
    lowest, low, median, high, highest = np.transpose(boxes.percentiles)
    x, gap = np.arange(len(median))[:, None], np.nan * median
    across = x + 0.3 * np.array([0, 0, np.nan, 0, 0, np.nan, -1, -1, 1, 1, -1, np.nan])
    up = np.c_[lowest, low, gap, high, highest, gap, low, high, high, low, low, gap]
    axes.plot(across.ravel(), up.ravel(), linewidth=0.8, color=colour(boxes))
    axes.plot((x + np.array([-0.3, 0.3, np.nan])).ravel(), np.repeat(median, 3), linewidth=1.6, color=PALETTE[1])


def row_names(layers: list[marks.Layer]) -> list[str]:
    """The names down the side of a panel, from the top."""
    for layer in layers:
        if isinstance(layer, marks.Correlations):
            return layer.names[1:]
    return list(dict.fromkeys(name for layer in layers if isinstance(layer, marks.Intervals) for name in layer.names))


def _intervals(axes: Axes, layer: marks.Intervals, together: list[marks.Intervals]) -> None:
    names, place = row_names(list(together)), [other is layer for other in together].index(True)
    rows = np.array([names.index(name) for name in layer.names]) + 0.7 * ((place + 0.5) / len(together) - 0.5)
    axes.hlines(rows, layer.low, layer.high, lw=4.5 if len(together) == 1 else 3, alpha=0.35, color=colour(layer))
    axes.plot(layer.x, rows, SYMBOLS[layer.series % len(SYMBOLS)], ms=3.2, color=colour(layer), label=layer.label)


def _labels(axes: Axes, labels: marks.Labels) -> None:
    for x, y, text in zip(labels.x, labels.y, labels.texts, strict=True):
        axes.annotate(text, (x, y), xytext=(2.5, 1.5), textcoords="offset points", size=FONT_SIZE - 1.5, color=INK)


def _guide(axes: Axes, guide: marks.Guide) -> None:
    if guide.x is not None:
        line = axes.axvline(guide.x)
    elif guide.y is not None:
        line = axes.axhline(guide.y)
    else:
        ends = [*axes.dataLim.intervalx, *axes.dataLim.intervaly]
        span = min(axes.dataLim.minposx, axes.dataLim.minposy) if axes.get_xscale() == "log" else min(ends), max(ends)
        (line,) = axes.plot(span, span)
    line.set(color=INK, linewidth=0.7, linestyle=_DASHES if guide.dashed else "-", label=guide.label)


def _correlations(axes: Axes, layer: marks.Correlations) -> None:
    size = len(layer.names) - 1
    rows, columns = np.tril_indices(size)
    matrix = np.full((size, size), np.nan)
    matrix[rows, columns] = layer.values
    edges = np.arange(size + 1) - 0.5
    axes.pcolormesh(edges, edges, matrix, cmap=_DIVERGING, vmin=-1, vmax=1)
    axes.spines[:].set_visible(False)
    for level in -1, -0.5, 0, 0.5, 1:
        axes.plot([], [], "s", color=_DIVERGING((level + 1) / 2), mec=INK, mew=0.3, label=f"r = {level}")
    if size > _MOST_NUMBERED:
        axes.plot([], [], "", linestyle="", label="+ and − mark |r| ≥ 0.5")
    for row, column, value in zip(rows.tolist(), columns.tolist(), layer.values, strict=True):
        if size <= _MOST_NUMBERED:
            ink, text = "white" if abs(value) > 0.75 else INK, f"{value:z.2f}"
            axes.text(column, row, text, ha="center", va="center", size=FONT_SIZE - 1.5, color=ink)
        elif abs(value) >= 0.5:
            axes.text(column, row, "+" if value > 0 else "−", ha="center", va="center", size=FONT_SIZE - 2)
