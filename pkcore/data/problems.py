"""What is wrong or odd in a data set, gathered so that the user hears all of it at once."""

from dataclasses import dataclass, field

import numpy as np

from pkcore.arrays import Floats, Ints, Mask
from pkcore.data.cells import Cells
from pkcore.errors import InputError

LINES_SHOWN = 5


@dataclass
class Problems:
    source: str
    unit: str
    lines: Ints  # of the rows that the masks below are over
    faults: list[tuple[int, str]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)

    def fault(self, rows: Mask, cause: str, shown: Cells | Floats | None = None) -> None:
        """Something that stops the reading. "{}" in the cause stands for the first of the rows in `shown`."""
        if rows.any():
            self.faults.append((int(self.lines[rows][0]), self._worded(rows, cause, shown)))

    def finding(self, rows: Mask, cause: str, shown: Cells | Floats | None = None) -> None:
        if rows.any():
            self.findings.append(self._worded(rows, cause, shown))

    def stop_at_faults(self) -> None:
        if self.faults:
            count = "a fault" if len(self.faults) == 1 else f"{len(self.faults)} faults"
            listed = "".join(f"\n  {text}" for _, text in sorted(self.faults))
            clues = "".join(f"\n  Also: {finding}" for finding in self.findings)
            raise InputError(f"The data have {count}.{listed}{clues}", self.source)

    def place(self, lines: Ints) -> str:
        more = f" and {len(lines) - LINES_SHOWN} more" if len(lines) > LINES_SHOWN else ""
        return f"{self.unit.title()}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:LINES_SHOWN]))}{more}"

    def _worded(self, rows: Mask, cause: str, shown: Cells | Floats | None) -> str:
        if shown is not None:
            value = shown[int(np.argmax(rows))]
            cause = cause.replace("{}", f'"{value[:40]}"' if isinstance(value, str) else f"{value:.10g}")
        return f"{self.place(self.lines[rows])}: {cause}"
