"""The etas that an extension can act through."""

from typing import NamedTuple

import numpy as np

import pkcore
from pkcore.model import graph
from validate.study.quantities import occasion_etas, parameter_of


class Parameter(NamedTuple):
    eta: int
    name: str
    deviation: float  # of the eta
    has_occasions: bool


def parameters(model: pkcore.Model) -> list[Parameter]:
    """Those with an eta between subjects, even if its variance is held at zero."""
    of_occasions = occasion_etas(model)
    used = {leaf.key for leaf in graph.leaves([*model.results, *model.carried.values()], "eta")}
    found = []
    for eta in sorted(used - of_occasions):
        name = parameter_of(model, eta)
        beside = {leaf.key for leaf in graph.leaves([model.variables[name]], "eta")} if name else set()
        deviation = float(np.sqrt(model.estimates.omega[eta, eta]))
        found.append(Parameter(eta, name or f"eta({model.eta_names[eta]})", deviation, bool(beside & of_occasions)))
    return found
