"""Descriptions of figures: what to show, with nothing on how to draw it."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, GetPydanticSchema, PlainSerializer, WithJsonSchema
from pydantic_core.core_schema import no_info_plain_validator_function

from pkcore.arrays import Floats
from validate.results.base import Stored


def _array(values: Any) -> Floats:
    """Rounded to the seven digits that are stored, so that a stored figure is drawn exactly as a fresh one."""
    array = np.asarray(values, float)
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(6 - np.floor(np.log10(np.abs(array))), 0, 22)
        return np.asarray(np.rint(array * scale) / scale)


def _stored(array: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in array.tolist()]


Numbers = Annotated[
    Floats,
    GetPydanticSchema(lambda *_: no_info_plain_validator_function(_array)),
    PlainSerializer(_stored),
    WithJsonSchema({"type": "array", "items": {"type": ["number", "null"]}}),
]


class Mark(Stored):
    label: str | None = None  # for the legend
    series: int = 0  # marks of one series share a colour and a symbol
    muted: bool = False  # grey and light, as a background to the other marks


class Points(Mark):
    mark: Literal["points"] = "points"
    x: Numbers
    y: Numbers


class Line(Mark):
    """A missing value breaks the line."""

    mark: Literal["line"] = "line"
    x: Numbers
    y: Numbers
    dashed: bool = False


class Band(Mark):
    mark: Literal["band"] = "band"
    x: Numbers
    low: Numbers
    high: Numbers


class Bars(Mark):
    mark: Literal["bars"] = "bars"
    edges: Numbers  # one more than there are heights
    heights: Numbers


class Guide(Mark):
    """A line to compare with: at this x, at this y or, with neither, where y equals x."""

    mark: Literal["guide"] = "guide"
    x: float | None = None
    y: float | None = None
    dashed: bool = False


class Intervals(Mark):
    """A named row for each value, with a range along x."""

    mark: Literal["intervals"] = "intervals"
    names: list[str]
    x: Numbers
    low: Numbers
    high: Numbers


class Region(Mark):
    """A range of x to compare with, over the whole height."""

    mark: Literal["region"] = "region"
    low: float
    high: float


class Boxes(Mark):
    """A box plot at each of the positions 0, 1, 2, ... of x. Whiskers end at the 5th and 95th percentiles."""

    mark: Literal["boxes"] = "boxes"
    percentiles: list[Numbers]  # for each box: 5, 25, 50, 75 and 95


class Labels(Mark):
    """A few words beside points, such as the IDs of outlying subjects."""

    mark: Literal["labels"] = "labels"
    x: Numbers
    y: Numbers
    texts: list[str]


class Correlations(Mark):
    """The lower triangle of a correlation matrix, row by row and without the diagonal. It fills its panel."""

    mark: Literal["correlations"] = "correlations"
    names: list[str]
    values: Numbers


class Box(Stored):
    name: str
    dosed: bool = False
    observed: bool = False


class Arrow(Stored):
    """Between boxes, by their positions. None stands for the outside."""

    source: int | None
    target: int | None
    label: str = ""
    dashed: bool = False


class Compartments(Mark):
    """A diagram of boxes and arrows. It fills its panel."""

    mark: Literal["compartments"] = "compartments"
    boxes: list[Box]
    arrows: list[Arrow]


Layer = Annotated[
    Points | Line | Band | Bars | Guide | Intervals | Region | Boxes | Labels | Correlations | Compartments,
    Field(discriminator="mark"),
]


class Axis(Stored):
    label: str = ""
    log: bool = False
    categories: list[str] = []  # names for the positions 0, 1, 2, ...
    shared: str | None = None  # the axes of a figure that have the same name here cover the same range

    @classmethod
    def spanning(cls, label: str, *values: Floats) -> Axis:
        """Logarithmic if the values are positive and cover more than two powers of ten."""
        together = np.concatenate(values)
        least, most = np.fmin.reduce(together), np.fmax.reduce(together)
        return cls(label=label, log=bool(least > 0 and most > 100 * least))


class Panel(Stored):
    title: str | None = None
    note: str | None = None  # a short line of results, under the title
    x: Axis
    y: Axis = Axis()
    layers: list[Layer]


class Figure(Stored):
    name: str
    caption: str
    panels: list[Panel]
    columns: int = 2
    key: bool = False  # in the body of the report, and not in an appendix
    analyte: str | None = None  # the runner fills in these two
    stratum: str | None = None


def histogram(values: Floats, density: bool = False) -> Bars:
    counts, edges = np.histogram(values, bins=min(40, math.ceil(2 * len(values) ** (1 / 3))))
    return Bars(edges=edges, heights=counts / np.diff(edges) / counts.sum() if density else counts.astype(float))
