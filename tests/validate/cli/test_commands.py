import io
import json
import subprocess
import sys

import pandas as pd
import pytest

import pkcore
from validate.cli import main


@pytest.fixture
def pkvalid(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder.path)

    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return run


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_json_of_a_fit_is_valid_as_estimates(pkvalid, folder):
    (folder.path / "fit.json").write_text(printed := pkvalid("fit model.ctl --json").out)
    fitted = strict(printed)
    assert fitted["ofv"] == pytest.approx(586.276, abs=0.01)  # NONMEM's
    assert (fitted["n_subjects"], fitted["minimization_successful"], fitted["covariance_successful"]) == (
        59,
        True,
        True,
    )
    assert fitted["se"]["omega"][0][1] is None
    again = strict(pkvalid("fit model.ctl --estimates fit.json --evaluate --no-covariance --json").out)
    assert again["theta"] == fitted["theta"]
    assert again["ofv"] == pytest.approx(fitted["ofv"], abs=1e-4)
    assert again["se"] is again["covariance_successful"] is again["minimization_successful"] is None


def test_the_fit_is_printed_when_the_covariance_step_fails(pkvalid, folder):
    folder.model("model.ctl", {"APGR.LT.5": "APGR.LT.0"})
    printed = pkvalid("fit model.ctl --json")
    assert strict(printed.out)["covariance_successful"] is False
    assert "no standard errors" in printed.err
    assert "Objective function" in pkvalid("fit model.ctl").out


def test_a_fit_imports_no_slow_library(folder):
    script = (
        "import sys; from validate.cli import main; main(['fit', 'model.ctl', '--json']);"
        "assert not {'pandas', 'pydantic', 'matplotlib', 'rich', 'scipy.stats'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=folder.path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_predict_prints_every_record(pkvalid, folder):
    table = pd.read_csv(io.StringIO(pkvalid("predict model.ctl --columns CL,V").out))
    assert list(table) == ["ID", "TIME", "PRED", "CL", "V"]
    assert len(table) == len(folder.frame())
    assert table.iloc[0].tolist() == pytest.approx([1, 0, 25 / (0.69 * 1.4), 0.0061 * 1.4, 0.69 * 1.4])


def test_simulate_follows_its_seed_and_overwrites_no_input(pkvalid, folder):
    pkvalid("simulate model.ctl --replicates 3 --seed 5 --output new/simulated.csv")
    saved = (folder.path / "new" / "simulated.csv").read_text()
    assert saved == pkvalid("simulate model.ctl --replicates 3 --seed 5 --threads 1").out
    assert saved != pkvalid("simulate model.ctl --replicates 3 --seed 6").out
    assert "overwrite an input" in pkvalid("simulate model.ctl --output data.csv", status=2).err


@pytest.mark.parametrize("error", ["Y = IPRED*(1 + EPS(1))", "Y = F + EPS(1)\nIF (DV.GT.30) F_FLAG = 1"])
def test_simulate_prints_the_frame_of_the_simulation(pkvalid, folder, error):
    folder.model("model.ctl", {"Y = IPRED*(1 + EPS(1))": error, "INTERACTION": "INTERACTION LAPLACE"})
    frame = pkcore.simulate(pkcore.read_model("model.ctl"), replicates=11).frame()
    assert frame.DV.isna().any() == ("F_FLAG" in error)
    expected = frame.to_csv(index=False, float_format="%.15g", lineterminator="\n")
    assert pkvalid("simulate model.ctl --replicates 11").out == expected


def test_ids_that_are_text_are_printed_as_written(pkvalid, folder):
    frame = folder.frame()
    frame["ID"] = [f'nan, "{number}" 5%' for number in frame.ID]
    frame.to_csv(folder.path / "data.csv", index=False)
    folder.model("model.ctl", {"IGNORE=@": "IGNORE=I"})
    observed = frame.ID[frame.MDV == 0].tolist()
    assert pd.read_csv(io.StringIO(pkvalid("predict model.ctl").out)).ID.tolist() == frame.ID.tolist()
    assert pd.read_csv(io.StringIO(pkvalid("simulate model.ctl").out)).ID.tolist() == observed
    assert pkcore.simulate(pkcore.read_model("model.ctl")).frame().ID.tolist() == observed
    assert pkcore.evaluate(pkcore.read_model("model.ctl")).residual_table().ID.tolist() == observed


@pytest.mark.parametrize("command", ["predict", "simulate"])
def test_an_id_like_a_formula_stays_text(pkvalid, folder, command):
    frame = folder.frame()
    frame.assign(ID=[f"=A{number}" for number in frame.ID]).to_csv(folder.path / "data.csv", index=False)
    folder.model("model.ctl", {"IGNORE=@": "IGNORE=I"})
    assert pd.read_csv(io.StringIO(pkvalid(f"{command} model.ctl").out)).ID[0] == "'=A1"


@pytest.mark.parametrize("line", ["fit gone.ctl", "fit model.ctl --data gone.csv", "predict model.ctl --columns GONE"])
def test_bad_input_is_one_message(pkvalid, line):
    printed = pkvalid(line, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "gone" in printed.err.lower()
