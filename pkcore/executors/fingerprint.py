"""Hashes that are the same in every process, and change whenever a result could."""

import hashlib
import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePath
from types import FunctionType

import numpy as np

from pkcore.kernel import instruction_set
from pkcore.model.graph import Expr, topological


@cache
def engine_identity() -> dict[str, str]:
    """What two processes must share to give the same numbers."""
    return {
        "pkvalid": version("pkvalid"),
        "source code": _source("pkcore")[:12],
        "NumPy": np.__version__,
        "instruction set": instruction_set,
    }


def fingerprint(value: object) -> str:
    """Of data, and of objects as they pickle. A function or class stands for all the code of its package."""
    return _Hasher().digest(value).hex()


class _Hasher:
    def __init__(self) -> None:
        self._nodes: dict[Expr, bytes] = {}

    def digest(self, value: object) -> bytes:
        found = hashlib.sha256()
        for part in (type(value).__name__.encode(), *self._parts(value)):
            found.update(len(part).to_bytes(8))
            found.update(part)
        return found.digest()

    def _parts(self, value: object) -> Iterable[bytes]:
        match value:
            case bytes():
                return [value]
            case None | str() | int() | float() | range() | PurePath() | np.generic():
                return [ascii(value).encode()]
            case np.ndarray() if value.dtype.kind in "biuf":
                return f"{value.dtype.str}{value.shape}".encode(), value.tobytes()
            case tuple() | list():
                return map(self.digest, value)
            case Mapping():
                return map(self.digest, value.items())
            case Set():
                return sorted(map(self.digest, value))
            case Expr():
                for node in topological([value], self._nodes):
                    self._nodes[node] = self.digest((node.op, node.key, *map(self._nodes.get, node.args)))
                return [self._nodes[value]]
            case type() | FunctionType():
                if "<" in value.__qualname__:
                    raise TypeError(f"{value.__qualname__} may depend on more than its code, so it has no fingerprint")
                return [self.digest((value.__module__, value.__qualname__, _source(value.__module__.split(".")[0])))]
            case _ if is_dataclass(value):  # without its cached properties
                return [self.digest((type(value), *(getattr(value, field.name) for field in fields(value))))]
        return [self.digest(value.__reduce_ex__(2))]


@cache
def _source(package: str) -> str:
    module = sys.modules[package]
    files = [path for folder in getattr(module, "__path__", ()) for path in sorted(Path(folder).rglob("*.py"))]
    files = files or [Path(module.__file__ or "")]
    return fingerprint([path.read_bytes().replace(b"\r\n", b"\n") for path in files])
