"""An extension adds one theta, times a term, at one site of the model. At zero it is the model itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

import pkcore
from pkcore.arrays import Floats
from pkcore.model import graph
from pkcore.model.graph import ONE, Expr, apply
from pkcore.model.parameters import Block, Theta

type Site = int | Literal["level", "error"]  # an eta; the amounts as they are observed; the residual error
FIRST_DEVIATION = 0.15


@dataclass(frozen=True, eq=False)
class Extension:
    site: Site
    target: str  # what it acts on, as the user knows it
    name: str
    remedy: str
    values: Floats | None = None  # on each record; the term is these, times `factor`
    factor: Expr = ONE
    span: float = 1  # the change in the term for which the effect is given
    limit: float = math.inf  # of the theta's size
    new_etas: int = 0  # if any, the term is instead the standard normal one that `values` number


def extended(
    model: pkcore.Model, data: pkcore.Dataset, extensions: Sequence[Extension]
) -> tuple[pkcore.Model, pkcore.Dataset]:
    """The new thetas come last, in this order."""
    thetas, omega, columns, sums = (
        list(model.thetas),
        list(model.omega),
        {},
        defaultdict[Site, Expr](lambda: graph.ZERO),
    )
    for number, each in enumerate(extensions):
        name, term = f"EXTENSION {number}", each.factor
        if each.values is not None:
            columns[name], term = each.values, term * graph.column(name)
        if each.new_etas:
            first = sum(len(block.names) for block in omega)
            term = graph.total(apply("eq", term, k) * graph.eta(first + k) for k in range(each.new_etas))
            omega += [Block((f"{name} {k}",), ((1.0,),), fixed=True) for k in range(each.new_etas)]
        sums[each.site] += graph.theta(len(thetas)) * term
        thetas.append(Theta(name, FIRST_DEVIATION * bool(each.new_etas), -each.limit, each.limit))
    level, error = (apply("exp", sums.pop(site, graph.ZERO)) for site in ("level", "error"))
    shifts = {graph.eta(site): graph.eta(site) + total for site, total in sums.items() if isinstance(site, int)}

    def observed(node: Expr) -> Expr | None:
        if node.op == "normal_cdf" and error is not ONE:  # of a censored value's distance from its limit, in errors
            return apply("normal_cdf", node.args[0] / error)
        return node * level if node.op == "amount" else node * error if node.op == "eps" else None

    # The error's term reads the prediction, and its extensions are never joined with others.
    model = replace(model, y=graph.rewrite([model.y], observed)[0], thetas=tuple(thetas), omega=tuple(omega))
    return model.rewritten(lambda each: graph.substitute(each, shifts)), data.with_columns(**columns)


def centred(values: Floats, data: pkcore.Dataset) -> Floats:
    """On the observations, so that an extension moves no typical value. What is missing stands at the centre."""
    return np.nan_to_num(values - np.nanmean(values[data.observed]))
