"""Work on threads, and Ctrl-C in the midst of it. benchmarks/interruptions.py measures how soon that stops."""

import _thread
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest
from studies import ORAL, SUBJECTS

from pkcore import InputError, evaluate, fit, predict, simulate, threads
from pkcore.threads import in_chunks, interruptibly


@pytest.fixture(autouse=True)
def _ctrl_c_is_heard():
    """A process started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("count", [1, 3])
def test_results_come_in_order_and_progress_counts_up(count):
    told = []

    def work(chunk):
        time.sleep(0.02 * (chunk.start == 0))
        return list(chunk)

    assert in_chunks(work, 5, 2, count, lambda *done: told.append(done)) == [[0, 1], [2, 3], [4]]
    assert (len(told), told[-1], sorted(told)) == (3, (5, 5), told)


def test_no_threads_is_an_error():
    with pytest.raises(InputError, match="1 or more"):
        in_chunks(list, 1, 1, 0)


def until_cancelled(kernel, seen):
    _thread.interrupt_main()
    for _ in range(3000):
        if kernel.cancelled:
            return seen.append("cancelled")
        time.sleep(0.01)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_ctrl_c_reaches_a_kernel_at_any_depth_and_its_result_is_never_used(depth):
    kernel, seen = SimpleNamespace(cancelled=False), []

    def work(depth):
        if depth:
            return in_chunks(lambda chunk: chunk.start or work(depth - 1), 2, 1, 2)
        interruptibly(kernel, lambda: until_cancelled(kernel, seen))
        return seen.append("used")

    with pytest.raises(KeyboardInterrupt):
        work(depth)
    assert (seen, kernel.cancelled) == (["cancelled"], False)


def test_an_error_that_is_handled_within_a_chunk_stops_no_other_work():
    def work(_):
        with pytest.raises(ZeroDivisionError):
            in_chunks(lambda chunk: 1 / chunk.start, 2, 1, 2)
        return interruptibly(SimpleNamespace(cancelled=False), lambda: "done")

    assert in_chunks(work, 3, 1, 2) == ["done"] * 3


WORK = {
    "fit": lambda start: fit(start.model, start.data, threads=1).values,
    "evaluation": lambda start: evaluate(start.model, start.data, threads=1).etas,
    "covariance": lambda start: start.covariance().matrix,
    "refits": lambda start: start.refit(1 - np.eye(2, SUBJECTS), threads=1).values,
    "objectives": lambda start: start.objective_at(start.values),
    "simulation": lambda start: simulate(start.model, start.data, 10).dv,
    "prediction": lambda start: predict(start.model, start.data)["PRED"],
}


@pytest.mark.parametrize("name", WORK)
def test_ctrl_c_cancels_the_kernel_and_spoils_nothing(name, monkeypatch):
    full, seen, run = fit(*ORAL.load()), [], threads._Batch.run
    start, undisturbed = (evaluate(full.model, full.data, threads=1) for _ in range(2))
    if name == "refits":
        start.covariance()  # or that is what would be interrupted

    def interrupted(batch, kernel, work):
        return run(batch, kernel, lambda: [until_cancelled(kernel, seen), work(), seen.append("ended")])

    with monkeypatch.context() as patch:
        patch.setattr(threads._Batch, "run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            WORK[name](start)
    assert seen == ["cancelled", "ended"]
    np.testing.assert_array_equal(WORK[name](start), WORK[name](undisturbed))
