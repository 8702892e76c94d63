import base64
import csv
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from pkcore.errors import InputError
from validate.report import write_report
from validate.report.document import compose
from validate.report.drawing import render
from validate.report.html import render_html
from validate.results.figures import Axis, Figure, Guide, Intervals, Panel, Points
from validate.results.storage import read_results

MARKUP = r"=<script>alert(1)</script> $\nosuch{$ {{ 7*7 }}"
SUITE = f"""title = '{MARKUP}'
[models.'{MARKUP}']
file = "model.ctl"
[analytes.'{MARKUP}']
unit = '{MARKUP}'
[[check]]
kind = "prediction_error"
name = '../{MARKUP}'
reason = '{MARKUP}'
waiver = '{MARKUP}'
fail.mpe = {{ min = 50 }}
"""
CONDITIONING = '[[check]]\nkind = "conditioning"\n'


def texts(svg):
    return list(ElementTree.fromstring(svg).itertext())


def test_users_text_stays_text_and_the_page_can_be_rendered_again(folder):
    page = write_report(folder.run(SUITE, head=""), report := folder.path / "report").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    image = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)[0]
    assert MARKUP in texts(base64.b64decode(image))
    cells = [
        cell for path in report.glob("tables/*") for row in csv.reader(path.read_text().splitlines()) for cell in row
    ]
    assert f"'{MARKUP}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert render_html(compose(read_results(report / "results.json"))) == page


def test_results_are_strict_json_with_the_fixed_names(shipped_results):
    stored = json.loads(shipped_results.model_dump_json(), parse_constant=pytest.fail)
    assert (stored["format_version"], stored["provenance"]["seed"]) == (1, 1)
    assert stored["verdict"] in ("pass", "warn")
    first = {"name": "conditioning", "kind": "conditioning", "model": "final", "data": "internal", "stratum": None}
    assert stored["checks"][0].items() >= (first | {"analyte": None, "verdict": "pass"}).items()
    assert all(isinstance(value, float) for check in stored["checks"] for value in check["metrics"].values())


def test_a_new_report_removes_the_old_tables_and_no_other_file(folder):
    tables = folder.path / "report" / "tables"
    write_report(folder.run(CONDITIONING + 'name = "old"'), tables.parent)
    assert list(tables.glob("old-*"))
    (tables / "mine.csv").write_text("1")
    write_report(folder.run(CONDITIONING), tables.parent)
    assert not list(tables.glob("old-*"))
    assert (tables / "mine.csv").exists()


@pytest.mark.parametrize(
    ("text", "words"), [('{"format_version": 2}', "Upgrade"), ("{", "JSON"), ("{}", "not results")]
)
def test_other_files_are_not_read_as_results(tmp_path, text, words):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_results(tmp_path / "results.json")


def test_a_figure_with_missing_values_is_stored_and_drawn():
    values = np.array([0, 1 / 3, np.nan, 1000])
    logged = Panel(x=Axis(log=True), y=Axis(log=True), layers=[Points(x=values, y=values), Guide()])
    rows = Panel(x=Axis(), layers=[Intervals(names=list("abcd"), x=values, low=values - 1, high=values + 1)])
    stored = Figure(name="f", caption="", panels=[logged, rows]).model_dump_json()
    assert "[0.0,0.3333333,null,1000.0]" in stored
    assert {"100", "a", "d"} <= set(texts(render(Figure.model_validate_json(stored))))
