"""The raw output file: a table for each step, with a row for each iteration and numbered rows for the results."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pkcore.errors import InputError
from pkcore.formats.output.printed import Printed, PrintedEstimates, symmetric, values_of
from pkcore.formats.output.steps import last_search, own_steps
from pkcore.formats.output.tables import OutputTable, parts, split_tables
from pkcore.model.definition import Model
from pkcore.model.parameters import Estimates

FINAL_ROW, _FIXED_ROW, _STATUS_ROW = "-1000000000", "-1000000006", "-1000000007"
_ERROR_ROW, _CONDITION_ROW = "-1000000001", "-1000000003"
# A classical method gives 0 or the number of its error. The others give 2 if convergence was not tested.
_SUCCESSES = (0, 2)


class Ext:
    def __init__(self, path: Path, text: str, model: Model | None) -> None:
        self.path, self._model = path, model
        tables = [part for table in split_tables(path, text) for part in parts(table, _restarts(table))]
        steps = [
            replace(table.step, title="SIR WEIGHT") if "WEIGHT" in table.labels else table.step for table in tables
        ]
        steps = own_steps(steps, model, path)
        self._last, self._search = steps[-1].content, last_search(steps)

    def estimates(self) -> PrintedEstimates:
        if not (row := self._row(self._last, FINAL_ROW)):
            raise InputError(
                "The last step has no whole row of final estimates. Check that the run finished.", self.path
            )
        return self._parameters(row)

    @property
    def objective(self) -> Printed | None:
        row = self._row(self._last, FINAL_ROW)
        return next((Printed.of([field], self.path) for label, field in row.items() if label.endswith("OBJ")), None)

    @property
    def standard_errors(self) -> Estimates | None:
        row = self._row(self._last, _ERROR_ROW)
        return values_of(self._parameters(row)) if row else None

    @property
    def condition_number(self) -> float | None:
        fields = [*self._row(self._last, _CONDITION_ROW).values()][1:2]
        return float(Printed.of(fields, self.path).values[0]) if fields else None

    @property
    def fixed(self) -> Estimates | None:
        """1 for each parameter that the search held fixed, if the file says."""
        row = self._search and self._row(self._search, _FIXED_ROW)
        return values_of(self._parameters(row)) if row else None

    @property
    def failure(self) -> str | None:
        rows = [fields for _, fields in self._search.lines if fields[0] == _STATUS_ROW] if self._search else []
        status = Printed.of(rows[0][1:2], self.path).values if rows else ()
        return next((f"Its termination status is {code:g}." for code in status if code not in _SUCCESSES), None)

    def _row(self, table: OutputTable, number: str) -> dict[str, str]:
        labelled = table.labelled(*(_implied_labels(self._model) if self._model else ()))
        if labelled is None and table.lines:
            cause = "The columns have no labels, and are not as many as the model's parameters. Give the run's listing."
            raise InputError(cause, self.path)
        start = next((index for index, (_, fields) in enumerate(table.lines) if fields[0] == number), None)
        if labelled is None or start is None:
            return {}
        end = next((i for i in range(start + 1, len(table.lines)) if _is_result(table.lines[i][1])), None)
        return dict(zip(labelled.labels, replace(labelled, lines=table.lines[start:end]).rows()[0], strict=True))

    def _parameters(self, row: dict[str, str]) -> PrintedEstimates:
        found = {"theta": Printed.of([field for label, field in row.items() if label.startswith("THETA")], self.path)}
        for kind in "omega", "sigma":
            # ORDER= may list the upper triangle, so each element is placed by its label.
            labels = filter(None, (re.fullmatch(rf"{kind.upper()}\((\d+),(\d+)\)", label) for label in row))
            placed = sorted((sorted(map(int, label.groups()), reverse=True), row[label[0]]) for label in labels)
            found[kind] = symmetric(Printed.of([field for _, field in placed], self.path), self.path)
        return found


def _is_result(fields: list[str]) -> bool:
    return bool(re.fullmatch(r"-10000000\d\d", fields[0]))


def _restarts(table: OutputTable) -> list[int]:
    """The lines at which a step begins that has neither title nor labels: after the results, which count down."""
    starts, last = [], 0
    for index, (_, fields) in enumerate(table.lines):
        if re.fullmatch(r"-?\d{1,10}", fields[0]):
            if last <= int(FINAL_ROW) and int(fields[0]) >= int(FINAL_ROW):
                starts.append(index)
            last = int(fields[0])
    return starts


def _implied_labels(model: Model) -> Iterator[list[str]]:
    """For NOLABEL. A model without epsilons or etas may still have a column of zeros for them."""
    order = model.printing.order
    for least in 0, 1:
        groups = {"T": [f"THETA{number}" for number in range(1, len(model.thetas) + 1)]}
        for kind, names in ("SIGMA", model.eps_names), ("OMEGA", model.eta_names):
            numbers = range(1, max(len(names), least) + 1)
            cells = ((i, j) for i in numbers for j in numbers if (j >= i if "U" in order else j <= i))
            groups[kind[0]] = [f"{kind}({i},{j})" for i, j in cells]
        yield ["ITERATION", *(label for letter in order for label in groups.get(letter, ())), "OBJ"]
