"""Remedies for a name that is not known."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


def suggestion(name: str, known: Iterable[str], form: str = " Did you mean {}?") -> str:
    """The known name that is nearest to `name`, quoted in `form`; empty if none is near."""
    folded = {other.lower(): other for other in sorted(known)}
    return "".join(form.format(f'"{folded[near]}"') for near in get_close_matches(name.lower(), folded, 1))


def choices(name: str, known: Collection[str]) -> str:
    """A sentence with the nearest known name, or else with them all."""
    listing = f"Choose from: {', '.join(known)}." if known else "None is defined."
    return suggestion(name, known).lstrip() or listing
