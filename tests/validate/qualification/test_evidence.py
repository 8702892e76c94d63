import json

import pkcore
from validate.cli import main
from validate.qualification import engine, gate


def qualified(folder):
    status = main(["qualify", "--output", str(folder)])
    assert sorted(path.suffix for path in folder.iterdir()) == [".html", ".json", ".pdf"]
    return status, json.loads(next(folder.glob("*.json")).read_text())


def test_this_installation_qualifies(tmp_path):
    status, evidence = qualified(tmp_path)
    assert (status, evidence["verdict"]) == (0, "pass")
    assert all(finding["answers"] for finding in evidence["findings"])


def test_a_wrong_engine_and_a_broken_one_are_on_record(tmp_path, monkeypatch):
    predict = pkcore.predict
    monkeypatch.setattr(pkcore, "predict", lambda model: {"PRED": predict(model)["PRED"] * 1.0001})
    monkeypatch.setattr(pkcore, "fit", None)
    monkeypatch.setattr(engine, "TRIALS", engine.TRIALS[:2])
    monkeypatch.setattr(gate, "TRIALS", ())
    status, evidence = qualified(tmp_path)
    assert (status, [finding["verdict"] for finding in evidence["findings"]]) == (1, ["fail", "error"])
    assert not any(answer["agrees"] for answer in evidence["findings"][0]["answers"])
