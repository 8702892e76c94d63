"""Axes that draw numbered ticks without making five artists for each, which is half of matplotlib's time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.axes
import matplotlib.axis
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from validate.report.drawing.style import DIGIT_HEIGHT, FONT_SIZE, RULE, TICK_LENGTH, TICK_PAD, width_of


class _Axis(matplotlib.axis.Axis):
    """matplotlib makes the ticks' artists when they are first asked for. From then on, it draws them too."""

    axes: "Axes"

    def set_tick_params(self, *args: Any, **kwargs: Any) -> None:
        with self._deferring():
            super().set_tick_params(*args, **kwargs)

    def set_clip_path(self, *args: Any, **kwargs: Any) -> None:
        with self._deferring():
            super().set_clip_path(*args, **kwargs)

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        """While the axes are built, settings are kept for later ticks, and make none."""
        if self.axes.is_built:
            yield
            return
        self.majorTicks = self.minorTicks = []
        yield
        del self.majorTicks, self.minorTicks

    def draw(self, renderer: RendererBase) -> None:
        if "majorTicks" in vars(self) or not self.get_visible():
            super().draw(renderer)
            return
        along, inch = int(isinstance(self, _YAxis)), float(np.asarray(renderer.points_to_pixels(72)))
        values = self.get_majorticklocs()
        points = np.tile(self.axes.bbox.p0, (len(values), 1))
        points[:, along] = self.axes.transData.transform(np.column_stack([values, values]))[:, along]
        shown = (self.axes.bbox.p0 - 0.01 <= points).all(axis=1) & (points <= self.axes.bbox.p1 + 0.01).all(axis=1)
        outward = -inch * np.eye(2)[1 - along]
        pen = renderer.new_gc()
        pen.set_linewidth(RULE)
        tick, same = Path([(0, 0), TICK_LENGTH * outward]), IdentityTransform()
        renderer.draw_markers(pen, tick, same, Path(points[shown]), same)
        labels = np.array(self.get_major_formatter().format_ticks(values.tolist()), object)
        for label, point in zip(labels[shown], points[shown] + (TICK_LENGTH + TICK_PAD) * outward, strict=True):
            x, y = point - inch * np.array([width_of(label), DIGIT_HEIGHT]) * ((1, 0.5) if along else (0.5, 1))
            y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            renderer.draw_text(pen, x, y, label, self.label.get_fontproperties(), 0)
        pen.restore()
        self.label.draw(renderer)


class _XAxis(_Axis, matplotlib.axis.XAxis):
    pass


class _YAxis(_Axis, matplotlib.axis.YAxis):
    pass


class Axes(matplotlib.axes.Axes):
    is_built = False

    def __init__(self, canvas: Figure) -> None:
        super().__init__(canvas, (0, 0, 1, 1))
        self.tick_params(length=72 * TICK_LENGTH, pad=72 * TICK_PAD, width=RULE, labelsize=FONT_SIZE)
        for side in "left", "bottom":
            self.spines[side].set_position(("outward", 0))  # done later, this would make ticks
        self.is_built = True
        canvas.add_axes(self)

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XAxis(self, clear=False), _YAxis(self, clear=False)
        for side, spine in self.spines.items():
            spine.register_axis(self.xaxis if side in ("bottom", "top") else self.yaxis)
