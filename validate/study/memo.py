"""Work that is done once."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from pkcore.errors import PkError

Owner = TypeVar("Owner")
P = ParamSpec("P")
T = TypeVar("T")


def once(compute: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    """Remembers each result for as long as the first argument lives. The other arguments must be hashable.

    A failure is remembered too, so that a fit that fails is not tried again for every check.
    """

    @wraps(compute)
    def remembered(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        memory: dict[Hashable, Any] = vars(owner).setdefault("_memory", {})
        key = compute, args, frozenset(kwargs.items())
        if key not in memory:
            try:
                memory[key] = compute(owner, *args, **kwargs)
            except PkError as error:
                memory[key] = error
        if isinstance(memory[key], PkError):
            raise memory[key]
        result: T = memory[key]
        return result

    return remembered
