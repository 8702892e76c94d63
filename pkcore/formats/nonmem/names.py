"""Names for parameters, from the comments beside them."""

import re
from collections.abc import Sequence

_LONGEST = 32
_LINKS = ("of", "on", "for", "in", "to", "and", "if", "as", "the")  # a shortened name does not end on these
_KINDS = "THETA|TH|OMEGA|OM|ETA|SIGMA|SIG|EPS|ERR"
_NUMBERING = re.compile(
    rf"^\W*(?:\d+(?:\s*[.:)]|\s|$)|(?:{_KINDS})\s*\(\d+(?:,\d+)?\))|\b(?:THETA|TH|OMEGA|OM|ETA|SIGMA|SIG|EPS)\d+\b"
    r"|\[[PAFE]\]",  # PDx-Pop's marks for the kind of variance
    re.IGNORECASE,
)
_MEASURE = r"(?:1|[mdµun]?l|[kmµunp]?g|mcg|[mµunp]?mol|[mµun]M|h|hrs?|hours?|min|s|d|days?|weeks?|years?|m2|I?U)"
_UNIT = re.compile(
    rf"[(\[]\s*((?:/\s*)?{_MEASURE}(?:\^?-1)?(?:\s*[/*·]\s*[\d.]*\s*{_MEASURE})*)\s*[)\]]", re.IGNORECASE
)
_ASIDE = re.compile(r"\s[(\[=-]|[,:]|\s\s")


def names_in(comment: str, count: int) -> list[str]:
    """A name, or "", for each of the `count` parameters on the comment's line."""
    if count == 1:
        return [next(filter(None, map(_name, comment.split(";"))), "")]
    words = re.findall(r"[^\s,;]+", comment)
    if len(words) == count and all(word.isidentifier() for word in words):
        return words
    return [""] * count


def unit_in(comment: str) -> str:
    """One in brackets, such as (L/h)."""
    return next((found for found in _UNIT.findall(comment) if found != "1"), "")


def _name(text: str) -> str:
    text = re.sub(r"^[\W_]+", "", _NUMBERING.sub("", text))
    text = re.sub(rf"^(?:{_KINDS})\((\w+)\)", r"\1", text, flags=re.IGNORECASE)
    words = re.findall(r"[\w/~.()+-]+", _ASIDE.split(text)[0])[:_LONGEST]
    while len(words) > 1 and (len("_".join(words)) > _LONGEST or words[-1] in _LINKS):
        words.pop()
    name = "_".join(words)[:_LONGEST].strip("_.-")
    if name.count("(") != name.count(")"):
        name = re.sub(r"[()]+", "_", name).strip("_")
    return name if any(map(str.isalpha, name)) else ""


def unique(names: Sequence[str], kind: str) -> list[str]:
    """A missing name becomes THETA3, say, and a repeated one CL_2."""
    result: list[str] = []
    taken: set[str] = set()
    for position, name in enumerate(names, 1):
        stem = name = name or f"{kind}{position}"
        repeat = 1
        while name.upper() in taken:
            repeat += 1
            name = f"{stem}_{repeat}"
        taken.add(name.upper())
        result.append(name)
    return result
