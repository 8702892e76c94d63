"""report.pdf. The document reaches Typst as JSON, so that no user's text is ever read as markup."""

import json
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import matplotlib
import typst

from validate.report.document import Document


def render_pdf(document: Document) -> bytes:
    pdf: bytes = typeset(document, "pdf")
    return pdf


def typeset(document: Document, file_format: Literal["pdf", "png"], **options: Any) -> Any:
    """The fonts come with Typst and matplotlib. The system's serve only for scripts that these lack."""
    fonts = typst.Fonts(font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf")])
    return typst.compile(
        (files("validate.report") / "templates" / "report.typ").read_bytes(),
        font_paths=fonts,
        sys_inputs={"document": json.dumps(document, default=vars)},
        format=file_format,
        timestamp=datetime.fromisoformat(document.started),
        **options,
    )
