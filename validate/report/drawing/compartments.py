"""Lays out a compartment diagram: drug flows down the page, and peripheral compartments lie to the sides."""

from itertools import count

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from pkcore.arrays import Floats
from validate.report.drawing.style import FONT_SIZE, INK, WIDTH, fitted
from validate.results.figures import Arrow, Compartments

_HALF = np.array([0.48, 0.17])  # of a box, in inches
_STEP = np.array([2.25, 0.8])  # between boxes
_STUB = 0.3  # the length of an arrow to or from the outside

Place = tuple[float, int]  # column and row


def height(diagram: Compartments) -> float:
    return float(_STEP[1] * max(row for _, row in _places(diagram)) + 2 * (_HALF[1] + _STUB) + 0.3)


def _places(diagram: Compartments) -> list[Place]:
    links = {(a.source, a.target) for a in diagram.arrows if a.source is not None and a.target is not None}
    flows = {(a.source, a.target) for a in diagram.arrows if not a.dashed}
    beside: dict[int, list[int]] = {}
    for box, description in enumerate(diagram.boxes):
        partners = {end for link in links if box in link for end in link} - {box}
        if len(partners) == 1 and not description.dosed and (box, None) not in flows:
            (centre,) = partners
            free = len(beside.get(centre, [])) < 2 and box not in beside
            if free and {(box, centre), (centre, box)} <= flows and not any(centre in s for s in beside.values()):
                beside.setdefault(centre, []).append(box)
    main = [box for box in range(len(diagram.boxes)) if not any(box in sides for sides in beside.values())]
    depths = _depths(sorted(main, key=lambda box: not diagram.boxes[box].dosed), links)
    places: dict[int, Place] = {}
    for row in set(depths.values()):
        line = []
        for box in (box for box in main if depths[box] == row):
            sides = beside.get(box, [])
            line += [*sides[1:], box, *sides[:1]]
        centres = [position for position, box in enumerate(line) if box in main]
        places |= {box: (position - float(np.mean(centres)), row) for position, box in enumerate(line)}
    return [places[box] for box in range(len(diagram.boxes))]


def _depths(boxes: list[int], links: set[tuple[int, int]]) -> dict[int, int]:
    """The steps from the first box that leads there."""
    depths: dict[int, int] = {}
    for start in boxes:
        front = {start} - depths.keys()
        for depth in count():
            if not front:
                break
            depths |= dict.fromkeys(front, depth)
            front = {target for source, target in links if source in front and target in boxes} - depths.keys()
    return depths


def draw_compartments(axes: Axes, diagram: Compartments) -> None:
    """The axes are `height(diagram)` high and as wide as the figure, so that their units are inches."""
    places = np.array(_places(diagram), float)
    places[:, 0] -= (places[:, 0].min() + places[:, 0].max()) / 2
    step = min(_STEP[0], (WIDTH - 2 * _HALF[0] - 0.9) / max(np.ptp(places[:, 0]), 1))
    centres, half = places * [step, -_STEP[1]], np.minimum(_HALF, 0.36 * step)
    top = _HALF[1] + _STUB + 0.15
    axes.set(xlim=(-WIDTH / 2, WIDTH / 2), ylim=(top - height(diagram), top))
    axes.set_axis_off()
    for index, (box, centre) in enumerate(zip(diagram.boxes, centres, strict=True)):
        fill = "#CFE5F2" if box.observed else "white"
        axes.add_patch(
            FancyBboxPatch(centre - half, 2 * half[0], 2 * half[1], "round,pad=0,rounding_size=0.05", fc=fill, ec=INK)
        )
        axes.text(centre[0], centre[1], fitted(box.name, 1.9 * half[0], lines=2), ha="center", va="center")
        taken = [centres[other] - centre for other in _neighbours(diagram, index)]
        outer = [Arrow(source=None, target=index, label="Dose")] if box.dosed else []
        for arrow in outer + [a for a in diagram.arrows if {a.source, a.target} == {index, None}]:
            taken.append(_outer_arrow(axes, arrow, centre, half, taken))
    pairs = [{a.source, a.target} for a in diagram.arrows]
    for arrow in diagram.arrows:
        if arrow.source is not None and arrow.target is not None:
            shared = pairs.count({arrow.source, arrow.target}) > 1
            _inner_arrow(axes, arrow, centres[arrow.source], centres[arrow.target], half, shared)


def _neighbours(diagram: Compartments, box: int) -> set[int]:
    ends = {end for a in diagram.arrows if box in (a.source, a.target) for end in (a.source, a.target)}
    return {end for end in ends if end is not None and end != box}


def _edge(direction: Floats, half: Floats) -> Floats:
    """From the centre of a box to its border."""
    return np.asarray(direction / np.max(np.abs(direction) / half))


def _outer_arrow(axes: Axes, arrow: Arrow, centre: Floats, half: Floats, taken: list[Floats]) -> Floats:
    """Takes the first side that no other arrow is near, and returns its direction."""
    vertical = 1.0 if arrow.source is None else -1.0
    choices = np.array([[0, vertical], [-1, 0], [1, 0], [-1, vertical / 2], [1, vertical / 2], [0, -vertical]])
    choices /= np.hypot(*choices.T)[:, None]
    nearness = [max((choice @ other / np.hypot(*other) for other in taken), default=0) for choice in choices]
    direction: Floats = choices[np.argmin(np.maximum(nearness, 0.75))]
    inner = centre + _edge(direction, half)
    outer = inner + _STUB * direction
    _arrow(axes, *((outer, inner) if arrow.source is None else (inner, outer)), arrow.dashed)
    _label(axes, arrow.label, outer, direction)
    return direction


def _inner_arrow(axes: Axes, arrow: Arrow, source: Floats, target: Floats, half: Floats, shared: bool) -> None:
    direction = (target - source) / np.hypot(*(target - source))
    side = np.array([-direction[1], direction[0]])
    if not shared and side[1] < 0:
        side = -side
    shift = 0.05 * side * shared * (2.2 if arrow.dashed else 1)
    start, end = source + _edge(direction, half) + shift, target - _edge(direction, half) + shift
    skips = np.max(np.abs(target - source) / _STEP) > 1.5  # it bends around the boxes between
    _arrow(axes, start, end, arrow.dashed, bend=-0.7 if skips and direction[0] == 0 else -0.15 if skips else 0)
    bulge = side * np.hypot(*(end - start)) * (0.35 if direction[0] == 0 else 0.075) * skips
    _label(axes, arrow.label, (start + end) / 2 + bulge, side)


def _arrow(axes: Axes, start: Floats, end: Floats, dashed: bool, bend: float = 0) -> None:
    patch = FancyArrowPatch(tuple(start), tuple(end), arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}")
    patch.set(mutation_scale=8, color=INK, linewidth=0.8, linestyle=(0, (3, 2)) if dashed else "-")
    axes.add_patch(patch)


def _label(axes: Axes, text: str, point: Floats, side: Floats) -> None:
    across = "center" if abs(side[0]) < 0.2 else "left" if side[0] > 0 else "right"
    down = "center" if abs(side[1]) < 0.2 else "bottom" if side[1] > 0 else "top"
    x, y = point + 0.035 * side
    axes.text(x, y, text, ha=across, va=down, size=FONT_SIZE - 0.5, color=INK)
