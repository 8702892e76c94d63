import json

import pytest

from validate.cli import main
from validate.results.storage import write_results
from validate.running import Run

CHECK = '[[check]]\nkind = "conditioning"\nfail.condition_number = {{ max = {} }}\n'


@pytest.fixture
def stored(folder):
    def store(name, limit=1000, more=""):
        write_results(folder.run(CHECK.format(limit) + more), folder.path / name / "results.json")
        return str(folder.path / name)

    return store


def test_a_report_is_rendered_again_without_its_inputs_and_keeps_unknown_fields(stored, folder, monkeypatch):
    results = folder.path / stored("run") / "results.json"
    results.write_text(text := json.dumps(json.loads(results.read_text()) | {"of_a_later_release": 1}))
    (folder.path / "model.ctl").unlink()
    monkeypatch.setattr("pkcore.fit", pytest.fail)
    assert main(["report", str(results)]) == main(["report", str(results.parent), f"--output={folder.path / 'b'}"]) == 0
    for name in "report.html", "report.pdf", "results.json":
        assert (results.parent / name).read_bytes() == (folder.path / "b" / name).read_bytes()
    assert results.read_text() == text


def test_two_runs_of_one_suite_do_not_differ(stored, capsys):
    assert main(["diff", stored("a"), stored("b")]) == 0
    assert "are the same" in capsys.readouterr().out


def test_a_diff_names_the_input_the_limit_the_verdict_and_the_numbers(stored, folder, capsys):
    old = stored("old")
    folder.data("data.csv", DV=folder.frame().DV * 2)
    assert main(["diff", old, stored("new", 2, '[[check]]\nkind = "conditioning"\nname = "more"')]) == 1
    out = capsys.readouterr().out
    for words in (
        "data data.csv: SHA-256 ",
        "conditioning[final-internal] fail.condition_number: max = 1000 -> max = 2",
        "overall: pass -> fail",
        "more[final-internal]: added (pass)",
        "final V: 0.984 -> 0.492",
    ):
        assert words in out
    assert "model.ctl" not in out
    assert "n_parameters" not in out


def test_a_check_that_was_not_run_has_not_lost_its_criteria(stored, folder, capsys):
    whole, part = stored("whole"), folder.path / "part" / "results.json"
    write_results(Run(folder.path / "suite.toml").results([], []), part)
    assert main(["diff", whole, str(part)]) == 1
    out = capsys.readouterr().out
    assert "pass -> not run" in out
    assert "Criteria" not in out


@pytest.mark.parametrize(
    "arguments", [["report", "gone.json"], ["diff", "gone", "gone"], ["diff", "a", "b", "--tolerance=-1"]]
)
def test_bad_input_is_one_message(arguments, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    assert capsys.readouterr().err.count("\n") == 1
