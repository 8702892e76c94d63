"""Verbatim FORTRAN is never run. It is passed over where it can be seen to change no number."""

import re
from collections.abc import Sequence

from pkcore.formats.nonmem.records import NAME, QUOTED, Stream, unsupported
from pkcore.formats.nonmem.syntax import Statement, used, walk

_SETTINGS = ("IMAX", "MXSTEP", "MXSTP0", "MXSTP01", "MAXFCN", "BAYES_EXTRA_REQUEST")  # step limits, and output
_ELEMENT = r"\b(?:THETA|ETA|EPS|OMEGA|SIGMA|OBJI|A|COM)\([\w, ]+\)"
_PLAIN = rf"(?:[\w ,.*=<>+/-]|{QUOTED}|{_ELEMENT})*"  # it calls no function
_OUTPUT = rf"(?:(?:WRITE|OPEN|CLOSE|FLUSH) *\({_PLAIN}\)|PRINT *\*){_PLAIN}"
_INERT = (
    r"|FIRST|MAIN|LAST|!.*|C(?: [^=]*)?|INCLUDE\W+NONMEM_RESERVED_GENERAL\W*|\d+ +FORMAT *\([^;]*\)"
    rf"|(?:{'|'.join(_SETTINGS)}) *= *\d+|(?:IF *\({_PLAIN}\) *)?{_OUTPUT}"
)
_DECLARATION = r"(?:INTEGER|REAL|DOUBLE PRECISION|LOGICAL|CHARACTER|COMMON|USE)\b(?: *\([^()]*\))?([^;]*)"


def pass_over(lines: Sequence[tuple[str, int]], statements: Sequence[Statement], stream: Stream) -> None:
    if not lines:
        return
    variables = used(statements).difference(_SETTINGS)
    abbreviated = [statement.line for statement in walk(statements)]
    for position, (text, line) in enumerate(lines):
        if declaration := re.fullmatch(_DECLARATION, text):  # it could change the type or value of a variable
            inert = variables.isdisjoint(re.findall(NAME, declaration[1]))
        elif re.fullmatch(rf"IF *\({_PLAIN}\) *THEN", text):  # it must guard no abbreviated code
            end = next((end for later, end in lines[position + 1 :] if re.match(r"END *IF|IF\b.*THEN", later)), 0)
            inert = ("ENDIF", end) in ((t.replace(" ", ""), n) for t, n in lines)
            inert = inert and not any(line < each < end for each in abbreviated)
        else:
            inert = bool(re.fullmatch(rf"{_INERT}|END *IF", text))
        if not inert:
            raise unsupported(f'The verbatim code "{text[:80]}"', line, "Write it as abbreviated code, or remove it.")
    stream.note(lines[0][1], "Verbatim code that changes no result is passed over.")
