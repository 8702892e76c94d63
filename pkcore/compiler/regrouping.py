"""Rewrites derivatives as sums of coefficient x term, so that all work on parameters leaves the solver's loop."""

from pkcore.model import graph
from pkcore.model.graph import ONE, ZERO, Expr, apply

Sum = dict[Expr, Expr]  # by term, its coefficient; only the terms depend on the amounts or the time


def regrouped(derivatives: list[Expr]) -> list[Sum]:
    """Each as one term, if that is less work."""
    sums: dict[Expr, Sum] = {}
    for node in graph.topological(derivatives):
        sums[node] = _as_sum(node, [sums[arg] for arg in node.args])
    whole = [{derivative: ONE} for derivative in derivatives]
    return min([sums[derivative] for derivative in derivatives], whole, key=_work)


def _as_sum(node: Expr, args: list[Sum]) -> Sum:
    if node.op in ("amount", "solver_time"):
        return {node: ONE}
    if all(arg.keys() == {ONE} for arg in args):
        return {ONE: node}
    a, b = args[0], args[-1]
    match node.op:
        case "add" | "sub":
            return {term: apply(node.op, a.get(term, ZERO), b.get(term, ZERO)) for term in a | b}
        case "neg":
            return {term: -coefficient for term, coefficient in a.items()}
        case "mul" | "div" if b.keys() == {ONE}:
            return {term: apply(node.op, coefficient, b[ONE]) for term, coefficient in a.items()}
        case "mul" if a.keys() == {ONE}:
            return {term: a[ONE] * coefficient for term, coefficient in b.items()}
        case "mul" | "div":
            (x, of_x), (y, of_y) = (
                next(iter(arg.items())) if len(arg) == 1 else (_expression(arg), ONE) for arg in args
            )
            return {apply(node.op, x, y): apply(node.op, of_x, of_y)}
    return {apply(node.op, *map(_expression, args)): ONE}


def _expression(terms: Sum) -> Expr:
    return graph.total(coefficient * term for term, coefficient in terms.items())


def _work(sums: list[Sum]) -> float:
    """Operations in each step. Most additions fuse with a product, and the kernel sums the terms in one pass."""
    terms = [term for parts in sums for term in parts]
    moving: set[Expr] = set()
    for node in graph.topological(terms):
        if node.op in ("amount", "solver_time") or not moving.isdisjoint(node.args):
            moving.add(node)
    return sum(node.op != "add" for node in moving) + len(terms) / 2
