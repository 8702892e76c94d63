"""The population parameters: fixed effects, and the variance matrices of etas and epsilons."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pkcore.arrays import Floats


@dataclass(frozen=True)
class Theta:
    name: str
    value: float
    lower: float = -math.inf
    upper: float = math.inf
    fixed: bool = False
    unit: str = ""  # as a comment gives it


@dataclass(frozen=True)
class Block:
    """A diagonal block of omega or sigma; a lone variance is a block of one."""

    names: tuple[str, ...]  # one for each random effect
    values: tuple[tuple[float, ...], ...]  # the full symmetric matrix
    fixed: bool = False
    same: bool = False  # shares the values, and `fixed`, of the block before
    zeros: frozenset[tuple[int, int]] = frozenset()  # (row, col), row > col: covariances held at zero


@dataclass(frozen=True, eq=False)
class Estimates:
    """A value for every parameter, fixed ones too; the matrices are full and symmetric."""

    theta: Floats
    omega: Floats
    sigma: Floats


@dataclass(frozen=True)
class Estimated:
    """One parameter that is estimated."""

    name: str  # unique in its model
    kind: Literal["theta", "omega", "sigma"]
    index: tuple[int, ...]  # into that field of Estimates

    def of(self, estimates: Estimates) -> float:
        return float(getattr(estimates, self.kind)[self.index])


def spans(blocks: Sequence[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block with the rows that it takes in the whole matrix."""
    start = 0
    for block in blocks:
        yield block, slice(start, start + len(block.names))
        start += len(block.names)


def assemble(blocks: Sequence[Block]) -> Floats:
    size = sum(len(block.names) for block in blocks)
    matrix = np.zeros((size, size))
    for block, span in spans(blocks):
        matrix[span, span] = block.values
    return matrix


def refill(blocks: Sequence[Block], matrix: Floats) -> tuple[Block, ...]:
    return tuple(replace(block, values=tuple(map(tuple, matrix[span, span].tolist()))) for block, span in spans(blocks))


def repeated(blocks: Sequence[Block], matrix: Floats) -> Floats:
    """With each block that is the same as the one before filled from it."""
    matrix, last = matrix.copy(), slice(0)
    for block, span in spans(blocks):
        if block.same:
            matrix[span, span] = matrix[last, last]
        last = span
    return matrix


def estimated_elements(blocks: Sequence[Block], kind: Literal["omega", "sigma"]) -> Iterator[Estimated]:
    for block, span in spans(blocks):
        if block.fixed or block.same:
            continue
        for row, name in enumerate(block.names):
            for col, other in enumerate(block.names[: row + 1]):
                if (row, col) not in block.zeros:
                    label = name if row == col else f"{other}, {name}"
                    yield Estimated(f"{kind}({label})", kind, (span.start + row, span.start + col))


def lower_root(matrices: Floats) -> Floats:
    """The Cholesky factor of each matrix, which may be singular, as with a variance of zero."""
    root = np.zeros_like(matrices)
    for j in range(matrices.shape[-1]):
        rest = matrices[..., j:, j] - (root[..., j:, :j] @ root[..., j, :j, None])[..., 0]
        pivot = rest[..., :1]
        np.divide(rest, np.sqrt(abs(pivot)), out=root[..., j:, j], where=pivot > 1e-14 * matrices[..., j, j, None])
    return root
