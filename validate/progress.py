"""Progress bars for long work. Short work, and work outside a terminal, shows nothing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TextIO

lazy from rich.console import Console
lazy from rich.control import Control
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

type Update = Callable[[int, int], None]  # done, total
type Tracker = Callable[[str], AbstractContextManager[Update | None]]  # given a description of the work

PATIENCE = 0.5  # seconds before a bar appears


def silent(description: str) -> AbstractContextManager[None]:
    return nullcontext()


def bars(stream: TextIO, column: Callable[[], int] = lambda: 0) -> Tracker:
    """`column` tells where the cursor is: a bar goes below an unfinished line, and returns to it."""
    return (lambda description: _bar(description, stream, column())) if stream.isatty() else silent


@contextmanager
def _bar(description: str, stream: TextIO, column: int) -> Iterator[Update]:
    console = Console(file=stream)
    parts = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    progress = Progress(*parts, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task = progress.add_task(description, total=None)

    def show() -> None:
        console.line(1 if column else 0)
        progress.start()

    timer = threading.Timer(PATIENCE, show)
    timer.start()
    try:
        yield lambda done, total: progress.update(task, completed=done, total=total or None)
    finally:
        timer.cancel()
        timer.join()
        if progress.live.is_started:
            progress.stop()
            if column:
                console.control(Control.move_to_column(column, y=-1))
