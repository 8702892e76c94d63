"""Settings for a process that is ours. Starting and stopping it would otherwise take longer than a small gate."""

import gc
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports make many objects and little garbage


@contextmanager
def claimed_process() -> Iterator[None]:
    """Goes around the first imports. A process that has loaded NumPy is another program's, and is left as it is."""
    if "numpy" in sys.modules:
        yield
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its idle threads spin
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    yield
    gc.freeze()  # what there is now lasts, so no collection need look at it: neither pytest's nor that at the exit


def postpone_f2py() -> None:
    """scipy.special imports every part of NumPy, and spends a third of its time on this one."""
    if "numpy.f2py" not in sys.modules and (spec := importlib.util.find_spec("numpy.f2py")) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[spec.name] = vars(sys.modules["numpy"])["f2py"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


@contextmanager
def without_finder(finder: object) -> Iterator[None]:
    """For pytest's import hook, which would compile pkcore anew to rewrite its assertions, and slows every import."""
    found = [(place, other) for place, other in enumerate(sys.meta_path) if other is finder]
    for _, other in found:
        sys.meta_path.remove(other)
    try:
        yield
    finally:
        for place, other in found:
            sys.meta_path.insert(place, other)
