"""A Dask cluster gives exactly what threads give. The tests share one, and each leaves it fit for the next."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import distributed
import numpy as np
import pytest
import studies
from clusters import Processes, Tally
from designs import solved_by

from pkcore import Cluster, InputError, Threads, fit, simulate
from pkcore.executors import cluster as module
from pkcore.executors.cluster import ClusterError
from pkcore.executors.fingerprint import engine_identity

DRAWS = np.random.default_rng(6).multinomial(studies.SUBJECTS, np.full(studies.SUBJECTS, 1 / studies.SUBJECTS), 400)
SUITE = """[models.final]
file = "model.ctl"
[[check]]
kind = "bootstrap"
samples = 40
[[check]]
kind = "jackknife"
groups = 4
[[check]]
kind = "sensitivity"
repeats = 2
[[check]]
kind = "npde"
[[check]]
kind = "missing_covariates"
[[check]]
kind = "likelihood_profile"
[[check]]
kind = "sir"
"""


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("dask")) as started:
        started.scheduler()
        started.workers = [started.worker(), started.worker()]
        with distributed.Client(started.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield started


@pytest.fixture(scope="module")
def cluster(processes):
    with Cluster(processes.address) as connected:
        yield connected


def assert_same_refits(found, expected):
    for name in "values", "ofv", "status", "evaluations":
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("name", ["ORAL", "PAIRED", "OCCASIONS", "MIXED", "WITH_PRIOR", "CENSORED", "numerical"])
def test_refits_and_simulations_are_those_of_threads(cluster, name):
    model, data = getattr(studies, name, studies.ORAL).load("Laplace-I" if name == "CENSORED" else "FOCE-I")
    model, weights = (solved_by(model, "nonstiff", 1e-6), DRAWS[:3]) if name == "numerical" else (model, DRAWS[:20])
    full = fit(model, data)
    assert_same_refits(full.refit(weights, executor=cluster), full.refit(weights))
    there, here = (simulate(full.model, data, 700, seed=4, executor=each) for each in (cluster, Threads()))
    for part in "dv", "etas", "subpopulation":
        np.testing.assert_array_equal(getattr(there, part), getattr(here, part))


def test_both_workers_are_used_and_each_receives_the_work_once(cluster, processes):
    assert set(cluster.map(Tally(), range(40), 1)) == {(worker.pid, 1) for worker in processes.workers}


def test_a_suite_gives_the_results_of_threads(processes, tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "data" / "phenobarbital", tmp_path, dirs_exist_ok=True)
    (tmp_path / "suite.toml").write_text(SUITE)

    def properties(*options):
        command = [sys.executable, "-m", "pytest", "--pkvalid", "suite.toml", "-p", "no:cacheprovider", *options]
        subprocess.run([*command, "--junitxml=out.xml"], cwd=tmp_path, check=True)
        return [each.attrib for each in ElementTree.parse(tmp_path / "out.xml").iter("property")]

    with distributed.Client(processes.address, set_as_default=False) as client:
        with distributed.get_task_stream(client) as stream:
            found = properties(f"--pkvalid-scheduler={processes.address}")
        assert len(stream.data) > 5 + 4 + 2 + 4
    assert found == properties()
    assert sum(each["name"] == "verdict" for each in found) == 7


@pytest.mark.parametrize(
    ("part", "remedy"), [("pkvalid", "same versions"), ("instruction set", "PKCORE_INSTRUCTION_SET")]
)
def test_workers_with_another_engine_are_refused_at_once_and_later(processes, cluster, monkeypatch, part, remedy):
    other = engine_identity() | {part: "other"}
    monkeypatch.setattr(module, "engine_identity", lambda: other)
    for use in lambda: Cluster(processes.address), lambda: cluster.map(len, [1], 1):
        with pytest.raises(ClusterError, match=f"A worker has {part} .*, but this run has other.*{remedy}"):
            use()


def test_a_fault_on_a_worker_is_explained_and_the_cluster_goes_on(cluster):
    with pytest.raises(ClusterError, match=r"failed \(TypeError"):
        cluster.map(float, [1, 2], 2)
    assert cluster.map(sum, [1, 2, 3], 2) == [3, 3]


def test_a_worker_that_is_killed_midway_changes_nothing_and_losing_all_is_an_error(processes, cluster):
    """Last, as it uses the cluster up."""
    full, (first, second) = fit(*studies.ORAL.load()), processes.workers

    def kill_one(done, total):
        if done >= total / 4:
            first.kill()

    assert_same_refits(full.refit(DRAWS, executor=cluster, progress=kill_one), full.refit(DRAWS))
    assert first.wait(10) != 0
    with Cluster(processes.address, patience=1) as impatient:
        second.kill()
        with pytest.raises(ClusterError, match="no worker"):
            full.refit(DRAWS, executor=impatient)


def test_a_scheduler_that_cannot_be_reached_is_an_error():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler can be reached"):
            Cluster(f"tcp://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "http://127.0.0.1:port"])
def test_what_is_no_address_is_an_error(address):
    with pytest.raises(InputError, match="as in tcp://host:8786"):
        Cluster(address)


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pkvalid\[cluster\]"):
        Cluster("")
