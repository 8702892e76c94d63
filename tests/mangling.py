"""Files as a slip of the hand leaves them."""

from functools import reduce

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck))
_PIECES = st.sampled_from([*'\n ,.=[]{}"-01', "1e999", "nan", "NaN", "true", "null", "[]", "{}", "9" * 400])


def mangled(text):
    edit = st.tuples(st.integers(0, len(text)), st.integers(0, 8), _PIECES | st.text(max_size=2))
    return st.lists(edit, min_size=1, max_size=3).map(lambda edits: reduce(_edited, edits, text))


def _edited(text, edit):
    start, length, piece = edit
    return text[:start] + piece + text[start + length :]
