"""TOML with comments, which no writer of plain data can give."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any


def comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, 116, initial_indent="# ", subsequent_indent="# ", break_long_words=False)


def key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else value(name)


def value(given: Any) -> str:
    if isinstance(given, list):
        return f"[{', '.join(map(value, given))}]"
    if isinstance(given, float):
        return f"{given:.15g}"
    return json.dumps(given, ensure_ascii=False).replace("\x7f", "\\u007f")


def table(header: str, entries: Mapping[str, Any], active: bool = True) -> str:
    lines = [header, *(f"{name} = {value(given)}" for name, given in entries.items())]
    return "\n".join(line if active else f"# {line}" for line in lines if line)
