"""Numbers and lists as every output words them."""

import math
from collections.abc import Sequence


def number(value: float | None, digits: int = 3) -> str:
    """Rounded to `digits` significant figures, but never within the whole part."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def significant(value: float) -> str:
    """As `number`, but with the zeros that end three figures."""
    return f"{value:#.3g}".rstrip(".") if 0 < abs(value) < 100 else number(value)


def apart(first: float, second: float) -> tuple[str, str]:
    """With as many digits as it takes to show that they differ."""
    digits = next((n for n in range(3, 17) if number(first, n) != number(second, n)), 17)
    return number(first, digits), number(second, digits)


def sentence(text: object) -> str:
    """With a capital and a full stop, unless it begins with a file's name."""
    words = str(text)
    words = words[:1].upper() + words[1:] if words.split(" ")[0].isalpha() else words
    return words if words.endswith((".", "?")) else f"{words}."


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"


def listed(words: Sequence[str], separator: str = ", ", last: str = " and ") -> str:
    return last.join(filter(None, [separator.join(words[:-1]), *words[-1:]]))
