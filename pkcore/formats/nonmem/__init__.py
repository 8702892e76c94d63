"""NM-TRAN control streams, read unchanged. docs/control-streams.md says what is supported."""

from pathlib import Path

from pkcore.errors import InputError
from pkcore.formats.nonmem.lowering import lower
from pkcore.formats.nonmem.records import Stream
from pkcore.limits import MODEL_BYTES
from pkcore.model.definition import Model
from pkcore.text import read_text


def read_control_stream(path: str | Path) -> Model:
    text = read_text(path, MODEL_BYTES)
    try:
        return lower(Stream(text), Path(path))
    except InputError as error:
        raise InputError(error.cause, path, error.line) from None
