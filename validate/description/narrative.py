"""The user's own part of the report."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile

lazy import docx

from pkcore.errors import InputError
from pkcore.text import read_text
from validate.results.record import Narrative
from validate.study.study import Study


def narrative_files(study: Study) -> Iterator[tuple[str, Path]]:
    for key, text in study.settings.report:
        if text and (key == "template" or (text.lower().endswith((".md", ".markdown", ".txt")) and "\n" not in text)):
            yield key, study.file(text, "report", key)


def read_narrative(study: Study) -> Narrative:
    read = {key: _template(path) if key == "template" else read_text(path) for key, path in narrative_files(study)}
    return Narrative(**dict(study.settings.report) | read)


def _template(path: Path) -> str:
    """Opened now, so that a bad one does not cost a finished run its report."""
    try:
        docx.Document(io.BytesIO(content := path.read_bytes()))
    except BadZipFile, KeyError, ValueError, SyntaxError:
        raise InputError(
            "This is not a Word document. Save the template as .docx, and not as .dotx or .doc.", path
        ) from None
    return base64.b64encode(content).decode()
