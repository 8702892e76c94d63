"""How soon Ctrl-C stops compiled work, on a model that is made slow: a stiff solver at its tightest tolerance."""

import argparse
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import bootstrap_weights, load, print_table

import pkcore

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shared", type=Path, help="the folder that holds workloads/")
model, data = load(parser.parse_args().shared, "mm")
model = replace(model, system=replace(model.system, solver="stiff", relative_tolerance=1e-11))
few, many = data.take(np.arange(8)), data.take(np.arange(2000) % data.n_subjects)
start = pkcore.evaluate(model, few)
assert start.remaining_gain >= 0  # measures the curvature now, so that it is the refits that are interrupted

WORK = {
    "fit": lambda threads: pkcore.fit(model, data, threads=threads),
    "one evaluation of 2000 subjects": lambda threads: pkcore.evaluate(model, many, threads=threads),
    "refits": lambda threads: start.refit(bootstrap_weights(8, 1000), threads=threads),
    "simulation": lambda threads: pkcore.simulate(model, data, 20_000, threads=threads),
}


def delay(work, threads: int) -> float:
    sent = []
    timer = threading.Timer(1, lambda: (sent.append(time.perf_counter()), signal.raise_signal(signal.SIGINT)))
    timer.start()
    try:
        work(threads)
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]
    timer.cancel()
    raise SystemExit("The work ended before it was interrupted.")


rows = [(name, delay(work, 1), delay(work, 2)) for name, work in WORK.items()]
print_table(["Seconds from Ctrl-C to the stop", "One thread", "Two threads"], rows)
