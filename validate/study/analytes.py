"""Tells apart the things that a data set measures, so that no check pools them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import pkcore
from pkcore.arrays import Floats, Mask
from pkcore.model.graph import TABULATING, ZERO, Expr, constant, leaves, substitute, topological
from validate.study.conditions import observed_values
from validate.study.design import EVENT_ITEMS
from validate.suite.schema import AnalyteSettings
from validate.suite.source import Source

MOST_ANALYTES = 12
_NEVER_ANALYTES = EVENT_ITEMS - {"L2"}


@dataclass(frozen=True, eq=False)
class Analyte:
    name: str | None  # None: the only one, and not declared
    rows: Mask  # over the observations
    settings: AnalyteSettings

    def labelled(self, quantity: str) -> str:
        return f"{quantity} ({self.settings.unit})" if self.settings.unit else quantity


def declared_analytes(declared: Mapping[str, AnalyteSettings], data: pkcore.Dataset, source: Source) -> list[Analyte]:
    analytes = [
        Analyte(name, observed_values(settings.where or "1", data, source, "analytes", name, "where") != 0, settings)
        for name, settings in declared.items()
    ]
    claims = np.sum([analyte.rows for analyte in analytes], axis=0)
    if (wrong := np.flatnonzero(claims != 1)).size:
        line, how = data.lines[data.observed][wrong[0]], "several analytes" if claims[wrong[0]] else "no analyte"
        cause = f"The observation on line {line} of {data.source} belongs to {how}. Each must meet just one `where`."
        raise source.error(cause, "analytes")
    return [analyte for analyte in analytes if analyte.rows.any()]


def seen_analytes(model: pkcore.Model, data: pkcore.Dataset) -> list[Analyte]:
    """One for each combination of the items that mark an analyte, named by the first items that tell them apart."""
    items: dict[str, Floats] = {}
    combinations, which = np.empty((1, 0)), np.zeros(data.n_observations, int)
    for name, values in _marking_items(model, data):
        finer, finer_which = np.unique(np.column_stack([*items.values(), values]), axis=0, return_inverse=True)
        if len(finer) > len(combinations):
            items[name], combinations, which = values, finer, finer_which.ravel()
    names = [", ".join(f"{name}={value:g}" for name, value in zip(items, row, strict=True)) for row in combinations]
    return [Analyte(name or None, which == index, AnalyteSettings()) for index, name in enumerate(names)]


def _marking_items(model: pkcore.Model, data: pkcore.Dataset) -> Iterator[tuple[str, Floats]]:
    observed = {name: values[data.observed] for name, values in data.columns.items()}
    default = model.system.default_observation + 1 if model.system else 0
    customary = {"DVID": observed["DVID"]} if "DVID" in observed else {}
    customary["CMT"] = np.where(observed["CMT"] == 0, default, np.abs(observed["CMT"]))
    yield from customary.items()
    marked = any(len(np.unique(values)) > 1 for values in customary.values())
    same_subject = np.diff(data.subject[data.observed]) == 0
    for item in leaves([model.y], "column"):
        if item.key not in _NEVER_ANALYTES:
            values = observed[item.key]
            # An error of its own is weak evidence: a study or an occasion may have one too.
            by_error = not marked and bool(np.diff(values)[same_subject].any())
            if _chooses_response(model.y, item, np.unique(values), by_error):
                yield item.key, values


def _chooses_response(y: Expr, item: Expr, codes: Floats, by_error: bool) -> bool:
    """Whether y is a different quantity for different codes, and not merely one with other parameters."""
    if len(codes) > MOST_ANALYTES or (codes != np.rint(codes)).any():
        return False
    noiseless = dict.fromkeys(leaves([y], "eps"), ZERO)
    forms = [form for code in codes if not _is_censored(form := substitute(y, {item: constant(code)}))]
    predictions = [substitute(form, noiseless) for form in forms]
    if len(set(predictions)) < 2:
        return False
    by_amounts = _switches(item, substitute(y, noiseless), predictions, "amount")
    return by_amounts or (by_error and _switches(item, y, forms, "eps"))


def _switches(item: Expr, root: Expr, forms: list[Expr], kind: str) -> bool:
    """Whether `item`, whose codes turn `root` into `forms`, chooses among expressions with leaves of this kind."""
    return len({frozenset(leaves([form], kind)) for form in forms}) > 1 or any(
        node.op == "select" and _tests_data(node.args[0], item) and leaves(node.args[1:], kind)
        for node in topological([root])
    )


def _tests_data(condition: Expr, item: Expr) -> bool:
    return item in topological([condition]) and not leaves([condition], "theta", "eta", "amount")


def _is_censored(y: Expr) -> bool:
    return bool(leaves([y], "normal_cdf")) and not leaves([substitute(y, {TABULATING: ZERO})], "eps")
