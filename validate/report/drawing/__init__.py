"""Draws a figure from its description."""

from validate.report.drawing.canvas import draw, parts, render

__all__ = ["draw", "parts", "render"]
