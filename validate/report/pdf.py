"""report.pdf. The document reaches Typst as JSON, so that no user's text is ever read as markup."""

import json
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import matplotlib
import typst

from validate.report.document import Document


def render_pdf(document: Document) -> bytes:
    """The fonts come with Typst and matplotlib. The system's serve only for scripts that these lack."""
    pdf = typst.compile(
        (files("validate.report") / "templates" / "report.typ").read_bytes(),
        font_paths=typst.Fonts(font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf")]),
        sys_inputs={"document": json.dumps(document, default=vars)},
        timestamp=datetime.fromisoformat(document.started),
    )
    assert isinstance(pdf, bytes)
    return pdf
