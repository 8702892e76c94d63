"""Verbatim FORTRAN is never run. It is passed over where it can be seen to change no number."""

import re
from collections.abc import Collection, Iterable

from pkcore.formats.nonmem.records import NAME, Stream, unsupported

_STEP_LIMITS = ("IMAX", "MXSTEP", "MXSTP0", "MXSTP01", "MAXFCN")
_REQUESTS = ("BAYES_EXTRA_REQUEST",)
_PLAIN = (
    r"""(?:[\w\s,.*:=+/-]|'[^']*'|"[^"]*"|(?<!\w)\([\w\s,.*=]*\)|\b(?:THETA|ETA|EPS|OMEGA|SIGMA|A|COM)\([\d, ]+\))"""
)
_INERT = re.compile(
    r"|FIRST|MAIN|LAST|!.*|C(?: [^=]*)?"
    r"|(?:USE|COMMON)\b.*"
    r"|INCLUDE\W+NONMEM_RESERVED_GENERAL\W*"
    rf"|(?:{'|'.join(_STEP_LIMITS + _REQUESTS)}) *= *\d+"
    rf"|(?:(?:WRITE|OPEN|CLOSE|FLUSH) *\((?![A-Z]){_PLAIN}*\)|PRINT *\*){_PLAIN}*"
)
_DECLARATION = re.compile(r"(?:INTEGER|REAL|DOUBLE PRECISION|LOGICAL|CHARACTER|COMMON|USE)\b(?: *\([^()]*\))?(.*)")


def pass_over(lines: Iterable[tuple[str, int]], variables: Collection[str], stream: Stream) -> None:
    """`variables` are the names that abbreviated code uses: declaring one could change its type or its value."""
    for text, line in lines:
        declaration = _DECLARATION.fullmatch(text)
        if declaration:
            names = set(re.findall(NAME, declaration[1])) - {*_STEP_LIMITS, *_REQUESTS}
            inert = names.isdisjoint(variables)
        else:
            inert = _INERT.fullmatch(text) is not None
        if not inert:
            raise unsupported(f'The verbatim code "{text[:80]}"', line, "Write it as abbreviated code, or remove it.")
        stream.note(line, "Verbatim code that changes no result is passed over.")
