"""Parameters of single subjects, such as a clearance: variables of the model, or expressions of them."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

import pkcore
from pkcore.arrays import Floats, Ints
from pkcore.errors import InputError
from pkcore.model import graph
from pkcore.model.graph import Expr, leaves
from pkcore.model.parameters import spans
from pkcore.simulation.prediction import tabulate
from pkcore.spelling import choices
from validate.statistics.shrinkage import HIGH_SHRINKAGE
from validate.wording import number

_BY_IMPORTANCE = (
    r"CL(F|_F|I|_?TOT)?|CLEARANCE",
    r"CL.*|K(E|EL|10|20)?|VM(AX)?",
    r"V.*",
    r"(?!KA|A?T?LAG|M[AT]T|[DF]\d).*",
    ".*",
)


def named_expression(text: str, model: pkcore.Model, model_name: str, data: pkcore.Dataset) -> Expr:
    """An expression of the model's variables and the data's columns."""
    known = {name: graph.column(name) for name in data.columns} | dict(model.variables)
    by_capitals = {name.upper(): expression for name, expression in known.items()}

    def resolve(name: str) -> Expr:
        if name.upper() not in by_capitals:
            raise InputError(f'Model "{model_name}" has no variable or column "{name}". {choices(name, known)}')
        return known.get(name) or by_capitals[name.upper()]

    return pkcore.parse_expression(text, resolve)


def per_subject(fit: pkcore.Fit, expressions: Sequence[Expr], individual: bool, threads: int | None) -> Floats:
    """Of each expression, each subject's MAP estimate or else its population value, in its class of any mixture."""
    etas, records = fit.etas if individual else None, np.zeros(fit.data.n_records, bool)
    records[first_observations(fit.data)] = True
    return tabulate(fit.model, fit.data, expressions, records, etas, fit.subpopulation, threads)


def population_and_individual(fit: pkcore.Fit, expressions: Sequence[Expr], threads: int | None) -> Floats:
    """Both kinds of value x expressions x subjects."""
    return np.array([per_subject(fit, expressions, individual, threads) for individual in (False, True)])


def first_observations(data: pkcore.Dataset) -> Ints:
    """The record on which each subject's parameters are read: its first observation, or else its first record."""
    records, observed = data.starts[:-1].copy(), np.flatnonzero(data.observed)
    first = observed[np.diff(data.subject[observed], prepend=-1) > 0]
    records[data.subject[first]] = first
    return records


def default_parameters(model: pkcore.Model) -> list[str]:
    """Of the etas that vary. Clearances come first, as they decide the exposure, and absorption last."""
    names = (parameter_of(model, eta) for eta in np.flatnonzero(model.estimates.omega.diagonal()).tolist())
    return sorted(dict.fromkeys(filter(None, names)), key=importance)


def occasion_etas(model: pkcore.Model) -> set[int]:
    """Those of blocks that share their values."""
    pairs = pairwise(spans(model.omega))
    return {eta for (_, first), (block, second) in pairs if block.same for eta in range(first.start, second.stop)}


def importance(name: str) -> int:
    return next(rank for rank, pattern in enumerate(_BY_IMPORTANCE) if re.fullmatch(pattern, name, re.IGNORECASE))


def parameter_of(model: pkcore.Model, index: int) -> str | None:
    """The variable in which this eta first meets a fixed effect."""
    eta = graph.eta(index)
    # Where there is an exponential, what comes before it is a logarithm or a logit.
    ranks = {
        name: (eta not in leaves(leaves([expression], "exp"), "eta"), len(graph.topological([expression])))
        for name, expression in model.variables.items()
        if eta in (read := leaves([expression], "eta", "theta", "amount", "eps", "solver_time"))
        and {leaf.op for leaf in read} == {"eta", "theta"}
    }
    return min(ranks, key=ranks.__getitem__, default=None)


def shrinkage_notes(fit: pkcore.Fit, expression: Expr | None = None) -> list[str]:
    """The caveat, if one is due, for a result that rests on the etas of this expression or on all of them."""
    used = range(len(fit.model.eta_names)) if expression is None else [e.key for e in leaves([expression], "eta")]
    shrinkage = fit.eta_shrinkage
    high = [f"{fit.model.eta_names[k]} {number(shrinkage[k], 2)}%" for k in used if shrinkage[k] > HIGH_SHRINKAGE]
    caveat = "Individual estimates are drawn towards the population's, so results that rest on them flatter the model."
    return [f"Eta shrinkage is high ({', '.join(high)}). {caveat}"] if high else []
