"""Turns the moments at which equations switch with time into breakpoints, so that no solver can step over them.

Between breakpoints the switch is then constant, which often leaves a linear system.
"""

from dataclasses import replace

import numpy as np

from pkcore.model import graph
from pkcore.model.calculus import differentiate, is_linear
from pkcore.model.definition import System
from pkcore.model.graph import SEGMENT_START, SOLVER_TIME, ZERO, Expr, apply, select


def with_switches_as_breakpoints(system: System) -> System:
    derivatives = [compartment.derivative for compartment in system.compartments]
    if not graph.leaves(derivatives, "solver_time"):
        return system
    new: dict[Expr, Expr] = {}
    breakpoints = dict.fromkeys(system.breakpoints)
    for node in graph.topological(derivatives):
        new[node] = apply(node.op, *(new[arg] for arg in node.args)) if node.args else node
        if switch := _switch(new[node]):
            new[node], breakpoints[switch[1]] = switch[0], None
    compartments = tuple(replace(old, derivative=new[old.derivative]) for old in system.compartments)
    return replace(system, compartments=compartments, breakpoints=tuple(breakpoints))


def _switch(node: Expr) -> tuple[Expr, Expr] | None:
    """For a comparison or a rounding of something linear in time: its value over the present stretch, and its end."""
    if node.op not in ("lt", "le", "trunc"):
        return None
    line = node.args[0] if node.op == "trunc" else node.args[0] - node.args[1]
    if graph.leaves([line], "amount", "solver_time") != [SOLVER_TIME]:
        return None
    if not is_linear([graph.substitute(line, {SOLVER_TIME: graph.amount(0)})]):
        return None
    slope, at_zero = differentiate([line], SOLVER_TIME)[0], graph.substitute(line, {SOLVER_TIME: ZERO})
    if node.op == "trunc":
        # The nudge keeps rounding from putting a stretch's start back into the stretch before.
        whole = apply("trunc", at_zero + slope * SEGMENT_START + 1e-9 * _sign(slope))
        return whole, (select(apply("lt", whole * slope, 0), whole, whole + _sign(slope)) - at_zero) / slope
    crossing = -at_zero / slope
    before = apply("lt", SEGMENT_START, crossing)
    moving = select(apply("lt", 0, slope), before, 1 - before)
    return select(slope, moving, apply(node.op, at_zero, 0)), select(slope, crossing, np.inf)


def _sign(value: Expr) -> Expr:
    return select(apply("lt", value, 0), -1, 1)
