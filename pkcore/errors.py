"""The errors that a user can cause, each worded for them."""

from pathlib import Path


class PkError(Exception):
    """A problem that its message explains in full: show it without a traceback."""


class InputError(PkError):
    """A file or argument that cannot be used. The cause should end with the remedy."""

    def __init__(self, cause: str, source: str | Path | None = None, line: int | None = None) -> None:
        super().__init__(cause, source, line)
        self.cause, self.source, self.line = cause, source, line

    def __str__(self) -> str:
        if self.source is None:
            return self.cause
        where = f"{self.source}, line {self.line}" if self.line else str(self.source)
        return f"{where}: {self.cause}"


class ComputationError(PkError):
    """A number that could not be computed for this model and data."""
