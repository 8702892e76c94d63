"""The run record and other programs' uncertainties, from files in NONMEM's and PsN's layouts."""

import numpy as np
import pytest

from pkcore.errors import InputError
from validate.cli import main

CHECK = '[[check]]\nkind = "conditioning"\n'
VALUES = np.array([4.69555e-03, 0.984258, 0.158920, 0.0132410, 0.0293508, 0, 0.0279060])
LABELS = "ITERATION THETA1 THETA2 THETA3 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ"
IN_PSNS_ORDER = VALUES[[0, 1, 2, 4, 6, 3]]


def write_run(folder, name, objective, notes="", status=0):
    (folder.path / f"{name}.ctl").write_text(notes + (folder.path / "model.ctl").read_text())
    rows = {0: [*VALUES, objective], 1: [*VALUES / 10, 0], 3: [12.5, *[0] * 7], 7: [status, *[0] * 7]}
    lines = [f"-100000000{key} " + " ".join(f"{value:.9E}" for value in row) for key, row in rows.items()]
    (folder.path / f"{name}.ext").write_text(
        "\n".join(["TABLE NO.     1: First Order Conditional", LABELS, *lines, ""])
    )


def test_the_record_takes_parents_from_psn_bbr_and_the_suite(folder):
    write_run(folder, "run1", 600.125)
    write_run(folder, "run2", 590, ";; 1. Based on: 1\n;; 2. Description:\n;;    Weight on CL\n;; x1. Author: A\n")
    write_run(folder, "run9", 586.276, status=134)
    write_run(folder, "run10", 586)
    (folder.path / "run9.yaml").write_text("description: Apgar\nbased_on:\n- run2\n")
    record = folder.run('[run_record]\nruns = "."\nparents.run10 = "run9"\n' + CHECK).run_record
    assert [row[:2] for row in record.rows] == [
        ["model", ""],
        ["run1", ""],
        ["run2", "run1"],
        ["run9", "run2"],
        ["run10", "run9"],
    ]
    assert record.rows[2][2:] == ["Weight on CL", 590, -10.125, 6, 12.5, "successful"]
    assert (record.rows[3][2], record.rows[3][-1], record.rows[0][-1]) == (
        "Apgar",
        "Its termination status is 134.",
        "no output",
    )
    with pytest.raises(InputError, match='no run "run3"'):
        folder.run('[run_record]\nruns = "."\nparents.run2 = "run3"\n' + CHECK)


def test_objectives_of_different_data_are_not_subtracted(folder):
    for name, observations in ("a", 155), ("b", 150):
        write_run(folder, name, 600)
        (folder.path / f"{name}.lst").write_text(
            f" TOT. NO. OF OBS RECS: {observations}\n #METH: FOCE\n #OBJV:*** 600.000 ***\n"
        )
    record = folder.run('[run_record]\nruns = ["a.ctl", "b.ctl"]\nparents.b = "a"\n' + CHECK).run_record
    assert record.column("change in objective") == [None, None]


def test_init_on_a_folder_checks_its_last_run(folder):
    write_run(folder, "run9", 590)
    write_run(folder, "run10", 586.276)
    assert main(["init", str(folder.path), "--output", str(suite := folder.path / "all.toml")]) == 0
    assert all(line in suite.read_text().splitlines() for line in ('estimates = "run10.ext"', 'runs = ["."]'))


def write_psn(folder, original):
    samples = original * np.random.default_rng(0).lognormal(0, 0.1, (99, 6))
    rows = [[0, 1, 0, 586, *original], *([k, 1, 0, 500, *row] for k, row in enumerate(samples, 1))]
    rows += [[100, 0, 0, 500, *original * 9], [101, 1, 1, 500, *original * 9]]
    head = '"model","minimization_successful","estimate_near_boundary","ofv","A","B","C","D","E","SIGMA(1,1)","seA"'
    (folder.path / "raw_results_run1.csv").write_text(
        "\n".join([head, *(",".join(map(str, row)) + ",NA" for row in rows)])
    )
    return samples


def test_nonmems_errors_and_psns_percentiles_stand_beside_ours(folder):
    write_run(folder, "run1", 586.276)
    samples = write_psn(folder, IN_PSNS_ORDER)
    origins = folder.run('estimates = "run1.ext"\npsn_bootstrap = "."\n' + CHECK).models[0].tables[1]
    assert origins.column("NONMEM RSE (%)") == pytest.approx([10] * 6)
    assert origins.column("pkvalid SE")[0] == pytest.approx(0.000209967, rel=0.01)
    assert origins.column("PsN 2.5%") == pytest.approx(np.sort(samples, axis=0)[1:3].mean(axis=0))
    assert "99 samples" in origins.caption


def test_the_bootstrap_of_another_model_is_refused(folder):
    write_run(folder, "run1", 586.276)
    write_psn(folder, IN_PSNS_ORDER[[1, 0, 2, 3, 4, 5]])
    with pytest.raises(InputError, match=r"began with CL at 0\.9843"):
        folder.run('estimates = "run1.ext"\npsn_bootstrap = "raw_results_run1.csv"\n' + CHECK)
