"""The kinds of check. Each is one module here, and is found by being here."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from pkcore.errors import InputError
from validate.checks.base import Check, EstimationCheck, Measurement, Metric, ObservationCheck, SimulationCheck, default

__all__ = [
    "Check",
    "EstimationCheck",
    "Measurement",
    "Metric",
    "ObservationCheck",
    "SimulationCheck",
    "default",
    "kinds",
    "register",
]

C = TypeVar("C", bound=Check)
_kinds: dict[str, type[Check]] = {}


def register(check: type[C]) -> type[C]:
    """Makes a kind available to suites. A later class of the same kind replaces an earlier one."""
    _kinds[check.model_fields["kind"].default] = check
    return check


def kinds() -> Mapping[str, type[Check]]:
    _load_installed_kinds()
    return dict(sorted(_kinds.items()))


@cache
def _load_installed_kinds() -> None:
    """Other packages name the modules that register theirs in the entry point group "pkvalid.checks"."""
    for entry in entry_points(group="pkvalid.checks"):
        try:
            entry.load()
        except Exception as error:
            cause = f'The installed check "{entry.name}" ({entry.value}) cannot be loaded: {error!r}.'
            raise InputError(f"{cause} Repair or uninstall its package.") from error


for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
