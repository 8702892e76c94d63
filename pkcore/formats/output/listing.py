"""The listing, or report file. Before NONMEM 7 it has no tags such as #METH, and one step to a problem."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pkcore.errors import InputError
from pkcore.formats.output.printed import KINDS, Printed, PrintedEstimates, symmetric, values_of
from pkcore.formats.output.steps import Step, last_search, own_steps
from pkcore.model.definition import Model
from pkcore.model.parameters import Estimates, repeated

_NEAR = 0.01  # relative: what a value may move after the last iteration that is printed
_FINAL = "FINAL PARAMETER ESTIMATE"
_REAL = r"-?(?:\d+\.\d*|\.\d+)(?:[ED][+-]?\d+|[+-]\d{3}(?![\d.]))?|NaN|[+-]?Infinity"
_OBJECTIVE = re.compile(rf"(?:^ *#OBJV:|MINIMUM VALUE OF OBJECTIVE FUNCTION +\*[*\s]*\n)[* ]*({_REAL})", re.M)
_FAILURE = re.compile(
    r"^[0 ] *((?:MINIMIZATION TERMINATED|PROGRAM TERMINATED BY OBJ)(?:.*\n +(?:DUE TO|ERROR|AT) )?.*"
    r"|[A-Z -]*(?:NOT COMPLETED|USER INTERRUPT|OBJECTIVE FUNCTION IS INFINITE).*)",
    re.M,
)


class Listing:
    fixed = None  # as Ext has it

    def __init__(self, path: Path, text: str, model: Model | None) -> None:
        self.path, self._model = path, model
        steps = own_steps(list(_steps(text)), model, path)
        self._last, self._search = steps[-1].content, last_search(steps)

    def estimates(self) -> PrintedEstimates:
        """The final table has three digits by default, and the last iteration five."""
        if _FINAL not in self._last:
            raise InputError("The last estimation step has no final estimates. Check that the run finished.", self.path)
        printed, finer = self._table(self._last.partition(_FINAL)[2]), self._finer(self._model) if self._model else None
        return _refined(printed, finer) if finer else printed

    @property
    def standard_errors(self) -> Estimates | None:
        """Dots stand for those of fixed parameters."""
        after = self._last.partition("STANDARD ERROR OF ESTIMATE")[2]
        return values_of(self._table(re.sub(r"\.{9,}", "NaN", after))) if after else None

    @property
    def condition_number(self) -> float | None:
        after = self._last.partition("EIGENVALUES OF COR MATRIX OF ESTIMATE")[2]
        table = re.match(r"[*\s]*([-+.E\d\s]*)", after)
        values = self._numbers(table[1] if table else "").values
        return float(values.max() / values.min()) if len(values) and values.min() > 0 else None

    def _table(self, after: str) -> PrintedEstimates:
        table = re.split(r"^ ?\*{20}", re.split("- VECTOR|(?=OMEGA - COV)", after, maxsplit=1)[-1], flags=re.M)[0]
        sections = re.split(r"^ *((?:OMEGA|SIGMA) - CO\w+) MATRIX.*$", table, flags=re.M)
        bodies = dict(zip(["THETA", *sections[1::2]], sections[::2], strict=True))
        printed = {"theta": self._numbers(bodies["THETA"])}
        for kind in "omega", "sigma":
            printed[kind] = symmetric(self._numbers(bodies.get(f"{kind.upper()} - COV", "")), self.path)
        return printed

    @property
    def objective(self) -> Printed | None:
        found = _OBJECTIVE.search(self._last)
        return found and Printed.of([found[1]], self.path)

    @property
    def failure(self) -> str | None:
        ending = re.split(rf"^ *#TERE:|{_FINAL}", (self._search or "").rpartition("#TERM:")[2], flags=re.M)[0]
        found = _FAILURE.search(ending)
        return found and f'It ended with "{" ".join(found[1].split())}".'

    def _numbers(self, text: str) -> Printed:
        """Of the lines that hold nothing else. A value has a point in every format, and a label has none."""
        lines = (line for line in text.split("\n") if not re.sub(_REAL, "", line).strip("+ \t"))
        return Printed.of(re.findall(_REAL, " ".join(lines)), self.path)

    def _finer(self, model: Model) -> PrintedEstimates | None:
        finer = {kind: Printed.exact(values) for kind, values in vars(model.estimates).items()}
        if not (iterations := re.findall(r"NPARAMETR:(.*?)PARAMETER:", self._last, re.S)):
            return finer if model.estimation is None or model.estimation.evaluate_only else None
        # An iteration lists the estimated parameters alone, and each block by columns.
        order = sorted(model.estimated, key=lambda p: (KINDS.index(p.kind), p.index[::-1]))
        last = self._numbers(iterations[-1])
        if len(last.values) != len(order):
            return None
        for parameter, value, rounding in zip(order, last.values, last.rounding, strict=True):
            for index in parameter.index, parameter.index[::-1]:
                finer[parameter.kind].values[index], finer[parameter.kind].rounding[index] = value, rounding
        finer["omega"] = finer["omega"].map(lambda matrix: repeated(model.omega, matrix))
        finer["sigma"] = finer["sigma"].map(lambda matrix: repeated(model.sigma, matrix))
        return finer


def _steps(text: str) -> Iterator[Step[str]]:
    pieces = re.split(r"^[ 01]? *PROBLEM NO\.: *(\d+)(?: +SUBPROBLEM NO\.: *(\d+))?", text, flags=re.M)
    problems = zip([None, *pieces[1::3]], [None, *pieces[2::3]], pieces[::3], strict=True)
    for problem, subproblem, body in problems:
        numbers = int(problem or 0) or None, int(subproblem or 0)
        _, *tagged = re.split(r"^ *#METH:(.*)", body, flags=re.M)
        for title, content in zip(tagged[::2], tagged[1::2], strict=True):
            yield Step(content, title, *numbers)
        if not tagged and (_FINAL in body or "#TERM:" in body or _OBJECTIVE.search(body)):
            yield Step(body, "", *numbers)


def _refined(table: PrintedEstimates, finer: PrintedEstimates) -> PrintedEstimates:
    """Finer values count if all are near the table's, and then each that rounds to it."""
    refined = {}
    for kind, fine in finer.items():
        coarse, own = table[kind].map(np.copy), tuple(map(slice, fine.values.shape))  # a prior's values may follow
        shared = Printed(coarse.values[own], coarse.rounding[own])
        if shared.values.shape != fine.values.shape or not np.allclose(
            fine.values, shared.values, _NEAR, shared.rounding
        ):
            return table
        better = shared.admits(fine.values) & (fine.rounding < shared.rounding)
        shared.values[better], shared.rounding[better] = fine.values[better], fine.rounding[better]
        refined[kind] = coarse
    return refined
