import io
from itertools import combinations, permutations
from xml.etree import ElementTree

import numpy as np
import pytest
import typst
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from scipy.ndimage import binary_dilation

from validate.checks._panels import agreement, on_one_scale
from validate.report.drawing import draw, parts, render
from validate.results import figures as marks
from validate.results.figures import Arrow, Axis, Box, Figure, Panel, Points

LONG = "A label of a length that no small panel has the room for"
NAMES = [f"omega(effect {n}, another)" for n in range(12)]
X = np.geomspace(1e-4, 3e6, 12)


def figure(*panels, columns=2):
    return Figure(name="f", caption="", panels=list(panels), columns=columns)


def diagram(count, flows):
    boxes = [Box(name=f"COMPARTMENT{n}", dosed=n == 0) for n in range(count)]
    arrows = [Arrow(source=source, target=target, label="CL12/V1") for source, target in flows]
    return figure(Panel(x=Axis(), layers=[marks.Compartments(boxes=boxes, arrows=arrows)]))


def scatter(log):
    axis = Axis(label=LONG, log=log)
    return Panel(title=LONG, note=LONG, x=axis, y=axis, layers=[Points(x=X, y=X, label=LONG), marks.Guide()])


FIGURES = {
    "long labels": figure(scatter(False), scatter(True), scatter(False), scatter(True), columns=3),
    "rows": figure(Panel(x=Axis(), layers=[marks.Intervals(names=NAMES, x=X, low=X, high=2 * X)]), scatter(True)),
    "categories": figure(Panel(x=Axis(categories=["low weight", "high"]), layers=[Points(x=[0, 1], y=[5, 5])])),
    "matrix": figure(Panel(x=Axis(), layers=[marks.Correlations(names=NAMES * 4, values=np.zeros(47 * 24))])),
    "nothing": figure(Panel(x=Axis(log=True), y=Axis(log=True), layers=[Points(x=[], y=[]), marks.Guide()])),
    "metabolites": diagram(5, [(0, 1), (1, 0), (0, 2), (0, 3), (0, 4), (0, None), (2, None), (3, None), (4, None)]),
    "three compartments": diagram(4, [(0, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, None)]),
}


@pytest.mark.parametrize("name", FIGURES)
def test_no_text_is_clipped_or_overlaps(name):
    canvas = draw(FIGURES[name])
    renderer = FigureCanvasAgg(canvas).get_renderer()
    canvas.draw(renderer)
    hidden = {
        text for axes in canvas.axes if not axes.axison for a in (axes.xaxis, axes.yaxis) for text in a.findobj(Text)
    }
    texts = [text for text in canvas.findobj(Text) if text.get_text() and text.get_visible() and text not in hidden]
    boxes = {text: text.get_window_extent(renderer).padded(-1) for text in texts}
    assert not [text for text, box in boxes.items() if canvas.bbox.count_contains(box.corners()) < 4]
    assert not [(a, b) for a, b in combinations(texts, 2) if boxes[a].overlaps(boxes[b])]


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_well_formed_svg(name):
    assert ElementTree.fromstring(svg := render(FIGURES[name])).tag.endswith("svg")
    assert b"nan" not in svg


def test_a_dense_scatter_stays_small_and_the_same_figure_gives_the_same_file():
    x, y = np.random.default_rng(1).normal(size=(2, 100_000))
    dense = figure(Panel(x=Axis(), layers=[Points(x=x, y=y)]))
    assert len(render(dense)) < 400_000
    assert render(dense) == render(dense)


@pytest.mark.parametrize("count", [20, 400])
def test_points_in_svg_lie_where_matplotlib_puts_them(count):
    x, y = np.random.default_rng(1).lognormal(size=(2, count))
    y[0], x[1] = np.nan, -1
    shown = figure(Panel(x=Axis(log=True), layers=[Points(x=x, y=y, series=1), Points(x=y, y=x, series=2)]))
    page = b'#set page(width: auto, height: auto, margin: 0pt)\n#image(bytes(sys.inputs.svg), format: "svg")'
    ours = typst.compile(page, format="png", ppi=200, sys_inputs={"svg": render(shown).decode()})
    images = [np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int) for png in (ours, render(shown, None, "png"))]
    rows, columns = np.min([image.shape[:2] for image in images], axis=0)
    for channel in 0, 1:  # the series are red and green
        masks = [image[:rows, :columns, channel] - image[:rows, :columns, 1 - channel] > 25 for image in images]
        for first, second in permutations(masks):
            assert first.any()
            assert (first & ~binary_dilation(second, iterations=2)).sum() < 0.01 * first.sum()


def test_many_panels_are_divided_among_pages():
    pages = parts(figure(*[Panel(x=Axis(), layers=[])] * 40, columns=3))
    assert [len(page.panels) for page in pages] == [6, 12, 12, 10]


def test_an_axis_named_after_a_column_gets_its_unit():
    (axes,) = draw(figure(Panel(x=Axis(label="Time"), y=Axis(label="Other"), layers=[])), {"TIME": "h"}).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Time (h)", "Other")


def test_panels_on_one_scale_show_all_points_whichever_was_logarithmic():
    panels = [agreement("x", values, "y", values) for values in (X, np.array([-1.0, 5.0]))]
    first, second = draw(figure(*on_one_scale(panels, "pair"))).axes
    assert (first.get_yscale(), first.get_ylim()) == (second.get_yscale(), second.get_ylim())
    assert first.get_ylim()[0] < -1 < X.max() < first.get_ylim()[1]
