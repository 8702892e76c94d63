"""$THETA, $OMEGA and $SIGMA."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pkcore.arrays import Floats
from pkcore.errors import InputError
from pkcore.formats.nonmem.names import unique, unit_in
from pkcore.formats.nonmem.records import ControlRecord, Stream, number, unsupported, whole
from pkcore.formats.nonmem.values import Entry, Listing, commented_names, read_listing
from pkcore.formats.validity import mended, unkept_zero
from pkcore.limits import LARGEST_BLOCK, MOST_PARAMETERS
from pkcore.model.parameters import Block, Theta, spans

_NO_BOUND = 1e6  # NONMEM's stand-in for infinity
_COARSE_ROUNDING = 0.05  # what two printed digits can take from an eigenvalue of a correlation matrix
_THETA_OPTIONS = ("FIXED", "UNINT", "NAMES", "ABORT", "NOABORT", "NOABORTFIRST")
_VARIANCE_OPTIONS = (
    *("FIXED", "UNINT", "NAMES", "BLOCK", "DIAGONAL", "SAME", "VALUES"),
    *("VARIANCE", "STANDARD", "SD", "COVARIANCE", "CORRELATION", "CORRELATON", "CHOLESKY"),
)


class Parameters(NamedTuple):
    thetas: tuple[Theta, ...]
    omega: tuple[Block, ...]
    sigma: tuple[Block, ...]

    @property
    def counts(self) -> dict[str, int]:
        return {"THETA": len(self.thetas), "ETA": size(self.omega), "EPS": size(self.sigma)}


def size(blocks: Iterable[Block]) -> int:
    return sum(len(block.names) for block in blocks)


def read_thetas(records: Iterable[ControlRecord]) -> tuple[tuple[Theta, ...], dict[str, int]]:
    """The thetas, and the number of each that has a label for use in code."""
    thetas: list[Theta] = []
    labels: list[str] = []
    for record in records:
        listing = read_listing(record, _THETA_OPTIONS)
        if "FIXED" in listing.leading:
            raise InputError("FIX comes before any value. Put it after the value that it fixes.", line=record.line)
        own = _labels(listing, [entry.label for entry in listing.entries], record.line)
        comments = commented_names(record, [entry.line for entry in listing.entries])
        for entry, label, name in zip(listing.entries, own, comments, strict=True):
            is_alone = sum(other.line == entry.line for other in listing.entries) == 1
            thetas.append(replace(_theta(entry, label or name), unit=unit_in(record.comments[entry.line]) * is_alone))
        labels += own
        _check_count(labels, record)
    names = unique([theta.name for theta in thetas], "THETA")
    return tuple(replace(theta, name=name) for theta, name in zip(thetas, names, strict=True)), _numbered(labels)


def _theta(entry: Entry, name: str) -> Theta:
    if len(entry.values) > 3:
        raise InputError("A theta has too many numbers. Write (lower, initial, upper).", line=entry.line)
    lower, value, upper = (*((-math.inf,) * (len(entry.values) == 1)), *entry.values, math.inf)[:3]
    fixed = "FIXED" in entry.options or lower == value == upper
    lower, upper = -math.inf if lower == -_NO_BOUND else lower, math.inf if upper == _NO_BOUND else upper
    if fixed and math.isfinite(value):
        return Theta(name, value, fixed=True)
    if not lower < value < upper:
        cause = f"The initial value {value:g} is not inside its bounds, {lower:g} and {upper:g}. Move it, or FIX it."
        raise InputError(cause, line=entry.line)
    return Theta(name, value, lower, upper)


def read_blocks(stream: Stream, name: str, kind: str = "") -> tuple[tuple[Block, ...], dict[str, int]]:
    """The blocks of omega (kind ETA) or sigma (EPS), and the number of each labelled effect."""
    blocks: list[Block] = []
    labels: list[str] = []
    for record in stream.all(name):
        listing = read_listing(record, _VARIANCE_OPTIONS)
        given = listing.leading.union(listing.arguments, *(entry.options for entry in listing.entries))
        if "SAME" in given:
            new = _same(record, listing, blocks)
            own = _labels(listing, [""] * size(new), record.line)
        elif "BLOCK" in given:
            new, own = _full(record, listing, given, stream)
        else:
            new, own = _diagonal(record, listing)
        blocks += new
        labels += own
        _check_count(labels, record)
    commented = [name for block in blocks for name in block.names]
    names = unique([label or name for label, name in zip(labels, commented, strict=True)], kind)
    return tuple(replace(block, names=tuple(names[span])) for block, span in spans(blocks)), _numbered(labels)


def _same(record: ControlRecord, listing: Listing, before: list[Block]) -> list[Block]:
    n = len(before[-1].names) if before else 0
    if not n or listing.entries or number(listing.arguments.get("BLOCK", str(n)), record.line) != n:
        raise InputError("SAME takes no values, and must follow a block of its own size.", line=record.line)
    own = commented_names(record, [record.line] * n)
    names = tuple(name or earlier for name, earlier in zip(own, before[-1].names, strict=True))
    repeats = whole(listing.arguments.get("SAME", "1"), record.line, 1, MOST_PARAMETERS)
    return [replace(before[-1], names=names, same=True)] * repeats


def _diagonal(record: ControlRecord, listing: Listing) -> tuple[list[Block], list[str]]:
    entries = _singly(listing.entries)
    if misplaced := listing.leading - {"DIAGONAL", "VARIANCE"} | listing.arguments.keys() & {"VALUES"}:
        raise InputError(f"{min(misplaced)} needs a BLOCK, or a value before it. Move it.", line=record.line)
    _check_values(record, len(entries), int(number(listing.arguments.get("DIAGONAL", str(len(entries))), record.line)))
    names = commented_names(record, [entry.line for entry in entries])
    blocks = [
        _block([n], _covariances(1, [e.values[0]], set(e.options)), set(e.options), e.line)
        for n, e in zip(names, entries, strict=True)
    ]
    return blocks, _labels(listing, [entry.label for entry in entries], record.line)


def _full(record: ControlRecord, listing: Listing, options: set[str], stream: Stream) -> tuple[list[Block], list[str]]:
    n = whole(listing.arguments.get("BLOCK", ""), record.line, 1, LARGEST_BLOCK)
    entries = _singly(listing.entries)
    if "VALUES" in listing.arguments:
        pair = [number(text, record.line) for text in listing.arguments["VALUES"].replace(",", " ").split()]
        _check_values(record, len(pair), 2)
        entries += [Entry((pair[r != c],), frozenset(), "", record.line) for r in range(n) for c in range(r + 1)]
    _check_values(record, len(entries), n * (n + 1) // 2)
    rows = [entries[r * (r + 1) // 2 :][: r + 1] for r in range(n)]
    names = commented_names(record, [row[-1].line for row in rows])
    matrix = _covariances(n, [entry.values[0] for entry in entries], options)
    if shift := _diagonal_shift(matrix):
        cause = f"The block is not quite positive definite, so {shift:.2g} is added to its variances."
        stream.note(record.line, f"{cause} NONMEM does so too, perhaps by another amount.")
    block = _block(names, matrix + shift * np.eye(n), options, record.line)
    if unkept_zero(block):
        cause = "A block may have zeros only outside a band around its diagonal. Reorder it, or make them small values."
        raise InputError(cause, line=record.line)
    return [block], _labels(listing, [row[0].label or row[-1].label for row in rows], record.line)


def _diagonal_shift(matrix: Floats) -> float:
    """NONMEM repairs a block that rounding has spoilt. Its guides give neither the limit nor the amount."""
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return 0
    deviations = np.sqrt(matrix.diagonal())
    if not -_COARSE_ROUNDING < np.linalg.eigvalsh(matrix / np.outer(deviations, deviations))[0] <= 0:
        return 0
    return float(max(-1.1 * np.linalg.eigvalsh(matrix)[0], 1e-9 * matrix.diagonal().min()))


def _block(names: list[str], matrix: Floats, options: set[str], line: int) -> Block:
    fixed = "FIXED" in options
    varying = np.flatnonzero(matrix.any(axis=0)) if fixed else np.arange(len(names))
    if not np.isfinite(matrix).all() or (np.linalg.eigvalsh(matrix[np.ix_(varying, varying)]) <= 0).any():
        if len(names) == 1:
            raise InputError("A variance must be positive. Write 0 FIX for none.", line=line)
        raise InputError("This block is not positive definite. Make its covariances smaller.", line=line)
    zeros = frozenset((r, c) for r in range(len(names)) for c in range(r) if matrix[r, c] == 0)
    return Block(tuple(names), tuple(map(tuple, matrix.tolist())), fixed, zeros=zeros)


@np.errstate(all="ignore")
def _covariances(n: int, triangle: list[float], options: set[str]) -> Floats:
    lower = np.zeros((n, n))
    lower[np.tril_indices(n)] = triangle
    if "CHOLESKY" in options:
        return mended(lower @ lower.T)
    variances = np.diag(lower) ** (2 if options & {"STANDARD", "SD"} else 1)
    below = np.tril(lower, -1)
    if options & {"CORRELATION", "CORRELATON"}:
        below = below * np.sqrt(np.outer(variances, variances))
    return mended(below + below.T + np.diag(variances))


def _singly(entries: list[Entry]) -> list[Entry]:
    return [
        entry._replace(values=(value,), label="" if i else entry.label)
        for entry in entries
        for i, value in enumerate(entry.values)
    ]


def _labels(listing: Listing, inline: list[str], line: int) -> list[str]:
    names = listing.names
    if len(names) > len(inline):
        raise InputError(f"NAMES has {len(names)} labels for {len(inline)} parameters. Make them agree.", line=line)
    return names + inline[len(names) :]


def _numbered(labels: list[str]) -> dict[str, int]:
    return {label.upper(): position for position, label in enumerate(labels, 1) if label}


def _check_values(record: ControlRecord, given: int, needed: int) -> None:
    if given != needed:
        raise InputError(f"${record.name} needs {needed} values here and has {given}. Check them.", line=record.line)


def _check_count(labels: list[str], record: ControlRecord) -> None:
    if len(labels) > MOST_PARAMETERS:
        raise unsupported(f"${record.name} for more than {MOST_PARAMETERS} parameters", record.line, "Use fewer.")
