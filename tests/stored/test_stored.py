"""What an earlier release read and wrote opens whole."""

import csv
import hashlib
import html
import io
import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pkcore
from validate import api
from validate.checks import kinds
from validate.cli import main
from validate.suite.reading import read_suite

HERE = Path(__file__).parent
RELEASE = HERE / "0.1.0"
ITEM = ("name", "kind", "model", "data", "analyte", "stratum")


def stored(name):
    text = (RELEASE / name).read_text("utf-8")
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)


def losses(old, new, place="", same=lambda old, new: old == new):
    """The places in `old` that `new` lacks or has otherwise. `new` may have further fields."""
    match old, new:
        case dict(), dict():
            lacking = [f"{place}/{key}" for key in old if key not in new]
            return lacking + [
                at for key in old if key in new for at in losses(old[key], new[key], f"{place}/{key}", same)
            ]
        case [*olds], [*news] if len(olds) == len(news):
            return [at for i, item in enumerate(olds) for at in losses(item, news[i], f"{place}/{i}", same)]
    return [] if same(old, new) else [place]


def printed(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 0
    return capsys.readouterr().out


def test_a_loss_is_found_at_any_depth():
    old = {"a": [{"b": 1, "c": None}, 2], "d": [1, 2], "e": "x"}
    assert losses(old, old | {"added": 0}) == []
    assert losses(old, {"a": [{"b": 3}, 2], "d": [1]}) == ["/e", "/a/0/c", "/a/0/b", "/d"]


def test_the_files_are_unchanged():
    sums = dict(line.split()[::-1] for line in (HERE / "SHA256SUMS").read_text().splitlines())
    assert {name: hashlib.sha256((HERE / name).read_bytes()).hexdigest() for name in sums} == sums


def test_the_suite_keeps_every_key():
    suite = read_suite(RELEASE / "suite.toml", kinds())
    read = suite.settings.model_dump(by_alias=True) | {"check": [c.model_dump(by_alias=True) for c in suite.checks]}
    # A lone name is read as a list of one.
    assert losses(stored("suite.toml"), read, same=lambda old, new: new in (old, [old], (old,))) == []


def test_the_suite_runs_the_same_items_on_the_same_inputs():
    old, new = stored("results.json"), api.run(RELEASE / "suite.toml").results.model_dump(mode="json")
    found = {tuple(check[key] for key in ITEM): check for check in new["checks"]}
    assert list(found) == [tuple(check[key] for key in ITEM) for check in old["checks"]]
    for before, now in zip(old["checks"], new["checks"], strict=True):
        assert now["verdict"] != "error", now["message"]
        assert (now["n_subjects"], now["n_observations"]) == (before["n_subjects"], before["n_observations"])
        assert now["metrics"].keys() >= before["metrics"].keys()
    # Defaults and random numbers may be bettered, but what the suite itself limits keeps its verdict.
    limited = {
        check.get("name", check["kind"]) for check in stored("suite.toml")["check"] if {"fail", "warn"} & {*check}
    }
    verdicts = [[check["verdict"] for check in run["checks"] if check["name"] in limited] for run in (old, new)]
    assert verdicts == 2 * [["waived", "waived", "fail", "warn"]]
    assert losses({key: old[key] for key in ("title", "context", "units")}, new) == []
    assert losses({key: old["provenance"][key] for key in ("seed", "inputs", "suite_text")}, new["provenance"]) == []
    assert [model["ofv"] for model in new["models"]] == pytest.approx([m["ofv"] for m in old["models"]], abs=1e-3)


def test_the_results_keep_every_field():
    assert losses(stored("results.json"), api.load(RELEASE).results.model_dump(mode="json")) == []


def test_the_report_renders_from_the_results(tmp_path, capsys):
    printed(capsys, "report", RELEASE / "results.json", "--output", tmp_path)
    old = stored("results.json")
    assert losses(old, json.loads((tmp_path / "results.json").read_bytes())) == []
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")

    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    parts = [*old["models"], *old["data"], *old["sections"]]
    figures = {json.dumps(figure): figure for part in parts for figure in part["figures"]}  # equal ones are drawn once
    captions = [figure["caption"] for figure in figures.values()]
    # A report words a message without the keys that a suite uses.
    messages = [
        part for check in old["checks"] for part in re.split(r" ?\([a-z0-9]+\)|\(?\w+_\w+\)?", check["message"])
    ]
    texts = [old["title"], old["context"]["question"], *messages, *captions]
    assert [text for text in texts if text not in page] == []
    assert len(list(tmp_path.glob("figures/*.svg"))) >= len(captions)

    with (tmp_path / "tables/verdicts.csv").open(encoding="utf-8-sig") as file:
        assert [row["verdict"] for row in csv.DictReader(file)] == [check["verdict"] for check in old["checks"]]


def test_the_native_model_gives_the_stored_predictions(capsys):
    old = pd.read_csv(RELEASE / "everything-predictions.csv")
    new = printed(capsys, "predict", RELEASE / "everything.toml", "--columns", ",".join(old.columns[3:]))
    # The model asks its solver for 1e-9.
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(new)), old, check_dtype=False, rtol=1e-6, atol=1e-7)


def test_the_native_model_gives_the_stored_objective(capsys):
    old = stored("everything-fit.json")
    new = json.loads(printed(capsys, "fit", RELEASE / "everything.toml", "--json", "--no-covariance"))
    exact = ("theta", "omega", "sigma", "names", "n_subjects", "n_observations", "n_records", "minimization_successful")
    assert losses({key: old[key] for key in exact}, new) == []
    assert new["ofv"] == pytest.approx(old["ofv"], abs=1e-3)  # second derivatives are numerical


def test_the_native_model_keeps_what_no_stored_number_shows():
    written, model = stored("everything.toml"), pkcore.read_model(RELEASE / "everything.toml")
    assert (model.title, dict(model.units)) == (written["title"], written["units"])
    assert losses(written["estimation"], vars(model.estimation)) == []
    thetas = {theta.name: vars(theta) for theta in model.thetas}
    assert losses(written["parameters"] | {"slope": {"value": 0.4, "fixed": False}}, thetas) == []
    assert [parameter.kind for parameter in model.estimated] == 6 * ["theta"] + 4 * ["omega"] + 2 * ["sigma"]
    system = model.system
    assert (system.solver, system.relative_tolerance, system.absolute_tolerance) == ("nonstiff", 1e-9, 1e-11)
    assert [compartment.takes_doses for compartment in system.compartments] == [True, True, False, False]
    simulated = pkcore.simulate(model, replicates=20, seed=1).frame()
    assert set(simulated.DV[simulated.TIME == 8]) == {0, 1}  # the event
    assert (simulated.DV[simulated.TIME == 12] % 1 == 0).all()  # the count, which has only a likelihood


def test_the_saved_fit_serves_as_estimates(capsys):
    old, model = stored("final-fit.json"), RELEASE / "final.toml"
    estimates = pkcore.read_estimates(RELEASE / "final-fit.json", pkcore.read_model(model))
    for kind in "theta", "omega", "sigma":
        assert getattr(estimates, kind).tolist() == old[kind]

    new = json.loads(printed(capsys, "fit", model, "--estimates", RELEASE / "final-fit.json", "--evaluate", "--json"))
    assert new.keys() >= old.keys()
    assert new["ofv"] == pytest.approx(old["ofv"], abs=1e-4)
    for kind, errors in old["se"].items():
        np.testing.assert_allclose(new["se"][kind], errors, rtol=0.01)  # from a numerical Hessian
