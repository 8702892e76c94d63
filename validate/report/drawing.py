"""Draws a figure from its description."""

import io
import math
import warnings

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from validate.results.figures import Band, Bars, Figure, Guide, Intervals, Layer, Line, Panel, Points

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's, for any colour vision
WIDTH = 7.2  # inches
CROWD = 500  # more points than this are drawn as pixels, to keep the file small
_STYLE = {
    "text.parse_math": False,  # labels are users' text
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pkvalid",  # the same results give the same file
}


def render(figure: Figure, file_format: str = "svg") -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's own style could turn TeX on
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that only the reader's fonts will have
        _draw(figure).savefig(image, format=file_format, dpi=150, metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _draw(figure: Figure) -> matplotlib.figure.Figure:
    columns = min(figure.columns, len(figure.panels))
    rows = math.ceil(len(figure.panels) / columns)
    names = [len(layer.names) for panel in figure.panels for layer in panel.layers if isinstance(layer, Intervals)]
    height = 0.7 + 0.24 * max(names) if names else min(3.4, 0.75 * WIDTH / columns)
    canvas = matplotlib.figure.Figure(figsize=(WIDTH, rows * height + 0.3), layout="constrained")
    legend: dict[str, Artist] = {}
    for position, panel in enumerate(figure.panels, 1):
        axes = canvas.add_subplot(rows, columns, position)
        _draw_panel(axes, panel, ticks=12 // columns)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    if legend:
        canvas.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=min(len(legend), 4))
    return canvas


def _draw_panel(axes: Axes, panel: Panel, ticks: int) -> None:
    axes.set(title=panel.title or "", xlabel=panel.x.label, ylabel=panel.y.label)
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    for axis, scale, set_scale in (axes.xaxis, panel.x, axes.set_xscale), (axes.yaxis, panel.y, axes.set_yscale):
        if scale.log:
            set_scale("log", nonpositive="mask")
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axis.set_minor_formatter(NullFormatter())
    for layer in sorted(panel.layers, key=lambda layer: isinstance(layer, Guide)):
        _draw_layer(axes, layer)


def _draw_layer(axes: Axes, layer: Layer) -> None:
    colour, label = PALETTE[layer.series % len(PALETTE)], layer.label
    match layer:
        case Points(x=x, y=y):
            size, alpha = np.interp(np.log10(len(x) + 1), [1, 4], [5, 1.5]), 0.3 if len(x) > CROWD else 0.65
            axes.plot(x, y, "o", ms=size, mew=0, alpha=alpha, color=colour, label=label, rasterized=len(x) > CROWD)
        case Line():
            axes.plot(layer.x, layer.y, "--" if layer.dashed else "-", lw=1.4, color=colour, label=label)
        case Band():
            axes.fill_between(layer.x, layer.low, layer.high, lw=0, alpha=0.2, color=colour, label=label)
        case Bars():
            axes.stairs(layer.heights, layer.edges, fill=True, alpha=0.55, color=colour, label=label)
        case Intervals():
            rows = np.arange(len(layer.names))
            axes.hlines(rows, layer.low, layer.high, lw=5, alpha=0.3, color=colour)
            axes.plot(layer.x, rows, "o", ms=4, color=colour, label=label)
            axes.set_yticks(rows, layer.names)
            axes.set_ylim(len(rows) - 0.5, -0.5)
        case Guide():
            _draw_guide(axes, layer)


def _draw_guide(axes: Axes, guide: Guide) -> None:
    if guide.x is not None:
        line = axes.axvline(guide.x)
    elif guide.y is not None:
        line = axes.axhline(guide.y)
    else:
        ends = [*axes.dataLim.intervalx, *axes.dataLim.intervaly]
        span = min(axes.dataLim.minposx, axes.dataLim.minposy) if axes.get_xscale() == "log" else min(ends), max(ends)
        (line,) = axes.plot(span, span)
    line.set(color="#333333", linewidth=0.9, linestyle="--" if guide.dashed else "-", label=guide.label)
