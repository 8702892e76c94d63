"""Other checks' findings on several models, as one table and a few figures."""

from collections.abc import Iterator
from typing import Any

from pkcore.errors import PkError
from validate.checks._panels import on_one_scale
from validate.checks.base import Check
from validate.results.figures import Figure, Panel
from validate.results.record import WHOLE
from validate.results.tables import Table
from validate.study.case import Case
from validate.wording import sentence

SHOWN = {
    "conditioning": ("n_parameters", "condition_number"),
    "bootstrap": ("success_rate", "max_bias", "max_rse"),
    "goodness_of_fit": ("bias", "calibration_error"),
    "shrinkage": ("max_eta_shrinkage", "max_eps_shrinkage"),
    "npde": ("mean", "variance"),
    "parameter_error": ("mpe", "rmse"),
}
_ERRORS = {"mpe": "MPE (%)", "rmse_absolute": "RMSE"}


class SideBySide:
    """Each model has a column."""

    def __init__(self, models: list[str]) -> None:
        self.models, self.notes = models, list[str]()
        self.values: dict[tuple[str, str, str], dict[str, float | None]] = {}
        self.errors: dict[tuple[str, str], dict[str, float]] = {}
        self.panels: dict[str, dict[str, list[Panel]]] = {}

    def add(self, check: Check, case: Case) -> None:
        case = check.view(case)
        for cell in filter(check.can_judge, check.cells(case)):
            try:
                found = check.measure(case, cell)
            except PkError as error:
                self.notes.append(f"{check.title} of model {case.model_name} is missing. {sentence(error)}")
                continue
            part = cell.analyte.name or ""
            if check.kind == "parameter_error":
                row = self.errors.setdefault((part, cell.stratum or WHOLE), {})
                row |= {f"{case.model_name}: {title}": found.metrics[name] for name, title in _ERRORS.items()}
            if cell.stratum:
                continue
            for name in SHOWN[check.kind]:
                if (metric := check.metrics[name]).optional and name not in found.metrics:
                    continue
                label = f"{metric.label} ({metric.unit})" if metric.unit else metric.label
                self.values.setdefault((check.title, part, label), {})[case.model_name] = found.metrics.get(name)
            if found.key_panel:
                title = ", ".join(filter(None, [case.model_name, part]))
                panel = found.key_panel.model_copy(update={"title": title})
                self.panels.setdefault(check.title, {}).setdefault(part, []).append(panel)

    def table(self) -> Table:
        keys = list(self.values)
        columns: dict[str, Any] = {
            heading: [key[k] for key in keys] for k, heading in enumerate(("check", "applied to", "metric"))
        }
        columns |= {f"model {name}": [self.values[key].get(name) for key in keys] for name in self.models}
        return Table.of("criteria", "The models side by side.", columns, key=True)

    def by_stratum(self) -> Iterator[Table]:
        columns: dict[str, Any] = {
            "parameter": [key[0] for key in self.errors],
            "stratum": [key[1] for key in self.errors],
        }
        for heading in (f"{model}: {title}" for model in self.models for title in _ERRORS.values()):
            columns[heading] = [row.get(heading) for row in self.errors.values()]
        if self.errors:
            caption = (
                "Bias and imprecision of the population values of each parameter. RMSE is in the parameter's units."
            )
            yield Table.of("parameters", caption, columns, key=True)

    def figures(self) -> Iterator[Figure]:
        for title, parts in self.panels.items():
            panels = [panel for part, row in parts.items() for panel in on_one_scale(row, part)]
            name = title.lower().replace(" ", "-")
            starred = any("*" in (panel.note or "") for panel in panels)
            caption = f"{title}, for each model{' (* classic p below 0.05)' * starred}."
            yield Figure(name=name, caption=caption, panels=panels, columns=len(self.models))
