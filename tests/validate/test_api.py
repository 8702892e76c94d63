import hashlib
import sys
from xml.etree import ElementTree

import pytest

import validate.checks
from pkcore.errors import InputError
from validate import api

OWN = """
from validate.checks import Check, Measurement, Metric, register

@register
class Size(Check):
    kind: str = "size"
    title, question, defaults = "Size", "Are there enough subjects?", ()
    metrics = {"n": Metric("number of subjects")}

    def measure(self, case, cell):
        return Measurement({"n": len(cell.subjects)})
"""


def test_a_run_gives_frames_and_figures_that_display(folder):
    head = 'title = "<b>"\n[models.final]\nfile = "model.ctl"\n'
    found = api.run(folder.suite('[[check]]\nkind = "conditioning"\nfail.condition_number = { max = 2 }', head))
    assert found.verdict == "fail"
    assert found.metrics.set_index("metric").value["condition_number"] == pytest.approx(4.392, abs=0.01)
    assert found.tables["final-parameters"].estimate.dtype == float
    assert "&lt;b&gt;: fail" in found._repr_html_()
    plot = found.figures["final-compartments"]
    assert "CL/V" in ElementTree.fromstring(plot._repr_svg_()).itertext()
    plot.save(folder.path / "diagram.png")
    assert (folder.path / "diagram.png").read_bytes().startswith(b"\x89PNG")
    report = found.write(folder.path / "report").parent
    assert api.load(report).verdicts.equals(found.verdicts)
    assert {path.stem for path in report.glob("figures/*")} == set(found.figures)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package with an entry point on the path."""

    def with_code(code):
        (info := tmp_path / "site" / "own-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: own\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[pkvalid.checks]\nsize = own_checks\n")
        (info.parent / "own_checks.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)

    monkeypatch.setattr(validate.checks, "_kinds", dict(validate.checks.kinds()))
    validate.checks._load_installed_kinds.cache_clear()
    yield with_code
    sys.modules.pop("own_checks", None)


def test_an_installed_kind_runs_and_its_code_is_traced(folder, install):
    install(OWN)
    results = folder.run('[[check]]\nkind = "size"\nfail.n = { min = 100 }')
    assert (results.verdict, results.checks[0].metrics) == ("fail", {"n": 59})
    code = results.provenance.inputs[-1]
    assert (code.role, code.sha256) == ("check", hashlib.sha256((folder.path / code.path).read_bytes()).hexdigest())


def test_a_broken_installed_kind_is_named(folder, install):
    install("import absent_module")
    with pytest.raises(InputError, match=r'"size" \(own_checks\) cannot be loaded'):
        folder.run('[[check]]\nkind = "size"')
