"""Spreads work over threads. The kernel runs without the GIL, and no result depends on how work is shared."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pkcore.errors import InputError

Progress = Callable[[int, int], None]
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"the number of threads must be 1 or more, not {threads}")
    return threads


def in_chunks(
    work: Callable[[range], Result],
    count: int,
    size: int,
    threads: int | None,
    progress: Progress | None = None,
    cancel: Callable[[], None] = lambda: None,
) -> Sequence[Result]:
    """`work` on each `size` of range(count). `cancel` hurries running work to its end after an interruption."""
    chunks = [range(start, min(start + size, count)) for start in range(0, count, size)]
    if len(chunks) == 1 and not progress:
        return [work(chunks[0])]
    results = []
    with ThreadPoolExecutor(thread_count(threads)) as pool:
        try:
            for chunk, result in zip(chunks, pool.map(work, chunks), strict=True):
                results.append(result)
                if progress:
                    progress(chunk.stop, count)
        except BaseException:
            cancel()
            pool.shutdown(cancel_futures=True)
            raise
    return results
