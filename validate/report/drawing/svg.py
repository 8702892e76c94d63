# mypy: allow-untyped-calls
"""Writes a figure as SVG: matplotlib's own, but with compact points and without measuring each text again."""

import base64
import io
import math
from itertools import count
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, Transform
from PIL import Image

from pkcore.arrays import Floats
from validate.report.drawing.style import CROWD, DPI

Colour = tuple[float, float, float, float]
_EXTENTS: dict[tuple[str, int], Any] = {}


def svg_of(canvas: Figure) -> bytes:
    canvas.set_dpi(72)
    width, height = canvas.bbox.size
    renderer = _Renderer(width, height, text := io.StringIO())
    canvas.draw(renderer)
    renderer.finalize()
    return text.getvalue().encode()


class _Renderer(RendererSVG):
    def __init__(self, width: float, height: float, text: io.StringIO) -> None:
        super().__init__(width, height, text, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        self._symbols = count()

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Nothing refers to an artist's group."""

    def close_group(self, s: str) -> None:
        pass

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        if (key := (s, hash(prop))) not in _EXTENTS:
            _EXTENTS[key] = super().get_text_width_height_descent(s, prop, ismath)
        return _EXTENTS[key]

    def draw_markers(
        self,
        gc: GraphicsContextBase,
        marker_path: Path,
        marker_trans: Transform,
        path: Path,
        trans: Transform,
        rgbFace: Any = None,
    ) -> None:
        box = gc.get_clip_rectangle()
        if box is None or rgbFace is None or gc.get_linewidth():
            super().draw_markers(gc, marker_path, marker_trans, path, trans, rgbFace)
        elif len(path) > CROWD:
            self._as_pixels(marker_path, marker_trans, path, trans, rgbFace, box)
        else:
            self._as_symbols(marker_path, marker_trans, trans.transform(path.vertices), rgbFace)

    def _as_symbols(self, symbol: Path, size: Transform, points: Floats, colour: Colour) -> None:
        """The symbol holds the style, which matplotlib would repeat for each point."""
        name = f"s{next(self._symbols)}"
        defs = self.writer.start("defs")
        self.writer.start("g", id=name)
        self.draw_path(_no_outline(), symbol, size + Affine2D().translate(0, self.height), colour)
        self.writer.close(defs)
        for x, y in points[np.isfinite(points).all(axis=1)].tolist():
            self.writer.element(
                "use", attrib={"xlink:href": f"#{name}", "x": f"{x:.1f}", "y": f"{self.height - y:.1f}"}
            )

    def _as_pixels(
        self, symbol: Path, size: Transform, points: Path, trans: Transform, colour: Colour, box: Bbox
    ) -> None:
        scale = DPI / 72
        pixels = RendererAgg(math.ceil(box.width * scale), math.ceil(box.height * scale), DPI)
        moved = trans + Affine2D().translate(-box.x0, -box.y0).scale(scale)
        pixels.draw_markers(_no_outline(), symbol, size + Affine2D().scale(scale), points, moved, colour)
        width, height = pixels.width / scale, pixels.height / scale
        place = {"x": box.x0, "y": self.height - box.y0 - height, "width": width, "height": height}
        attributes = {name: f"{value:.2f}" for name, value in place.items()}
        self.writer.element("image", attrib=attributes | {"xlink:href": _png(pixels, colour)})


def _no_outline() -> GraphicsContextBase:
    pen = GraphicsContextBase()
    pen.set_linewidth(0)
    return pen


def _png(pixels: RendererAgg, colour: Colour) -> str:
    """The points have one colour, so their opacity says all: a byte for each pixel instead of four."""
    image = Image.fromarray(np.asarray(pixels.buffer_rgba())[..., 3])
    image.putpalette([round(255 * part) for part in colour[:3]] * 256)
    image.save(file := io.BytesIO(), "png", transparency=bytes(range(256)))
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
