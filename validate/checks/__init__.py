"""The kinds of check. Each is one module here, and is found by being here."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import TypeVar

from validate.checks.base import Check, Measurement, Metric, ObservationCheck, SimulationCheck, default

__all__ = ["Check", "Measurement", "Metric", "ObservationCheck", "SimulationCheck", "default", "kinds", "register"]

C = TypeVar("C", bound=Check)
_kinds: dict[str, type[Check]] = {}


def register(check: type[C]) -> type[C]:
    """Makes a kind available to suites. A later class of the same kind replaces an earlier one."""
    _kinds[check.model_fields["kind"].default] = check
    return check


def kinds() -> Mapping[str, type[Check]]:
    return dict(sorted(_kinds.items()))


for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
