"""File names made from users' words."""

import re
from itertools import count

from validate.results.figures import Figure
from validate.results.record import Results


def stem_of(*words: str | None) -> str:
    stem = re.sub(r"\W+", "-", " ".join(filter(None, words)).lower()).lstrip("-")[:80]
    return stem.encode()[:200].decode(errors="ignore").rstrip("-")  # file systems count bytes


class Names:
    """Gives each name once. None can lead out of its folder."""

    def __init__(self, suffix: str) -> None:
        self._suffix = suffix
        self._taken: set[str] = set()

    def new(self, *words: str | None) -> str:
        stem = stem_of(*words)
        names = (f"{stem}-{n}{self._suffix}" if n > 1 else f"{stem}{self._suffix}" for n in count(1))
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name


def named_figures(results: Results) -> dict[str, Figure]:
    """By the names of their files, without the suffix."""
    names = Names("")
    owners = [
        *((("data", data.name), data.figures) for data in results.data),
        *(((model.name,), [*model.figures, *model.diagnostics]) for model in results.models),
        *((section.key, section.figures) for section in results.sections),
    ]
    return {
        names.new(*owner, figure.analyte, figure.stratum, figure.name): figure
        for owner, figures in owners
        for figure in figures
    }
