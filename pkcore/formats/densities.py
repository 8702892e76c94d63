"""Priors as expressions: -2 log density, without the terms that no parameter moves."""

from collections.abc import Sequence

import numpy as np

from pkcore.arrays import Floats
from pkcore.model.graph import Expr, Operand, apply, leaf, select, total


def cholesky(matrix: str, rows: range) -> list[list[Expr]]:
    """The lower factor of a diagonal block of "omega" or "sigma". A zero variance gives a column of zeros."""
    factor: list[list[Expr]] = []
    for i in rows:
        row: list[Expr] = []
        for j, above in zip(rows, factor, strict=False):
            rest = leaf(matrix, (i, j)) - dot(row, above)
            row.append(select(apply("lt", 0, above[-1]), rest / above[-1], 0))
        factor.append([*row, apply("sqrt", leaf(matrix, (i, i)) - dot(row, row))])
    return factor


def dot(a: Sequence[Operand], b: Sequence[Operand]) -> Expr:
    """Over the length of the shorter."""
    return total(apply("mul", x, y) for x, y in zip(a, b, strict=False))


def normal(deviations: Sequence[Expr], covariance: Floats) -> Expr:
    return _squared_norm(np.linalg.cholesky(covariance).tolist(), deviations)


def inverse_wishart(matrix: str, rows: range, mode: Floats, degrees_of_freedom: float) -> Expr:
    """df (log det X + trace(mode / X)), for the block X of "omega" or "sigma": as from df subjects seen exactly."""
    factor = cholesky(matrix, rows)
    log_determinant = 2 * total(apply("log", row[-1]) for row in factor)
    trace = total(_squared_norm(factor, column) for column in np.linalg.cholesky(mode).T.tolist())
    return degrees_of_freedom * (log_determinant + trace)


def _squared_norm(factor: Sequence[Sequence[Operand]], vector: Sequence[Operand]) -> Expr:
    """Of the solution z of factor z = vector."""
    solution: list[Expr] = []
    for i, (row, value) in enumerate(zip(factor, vector, strict=True)):
        solution.append((value - dot(row, solution)) / row[i])
    return dot(solution, solution)
