"""What Typst renders. All text reaches it as JSON, so that no user's is ever read as markup."""

import json
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import typst

from validate.report.document import Document

PIXELS_PER_INCH = 170


def render_pdf(document: Document) -> bytes:
    inputs = {"document": json.dumps(document, default=vars)}
    pdf: bytes = _compile("report.typ", sys_inputs=inputs, timestamp=datetime.fromisoformat(document.started))
    return pdf


def render_pictures(document: Document) -> list[bytes]:
    """Each as PNG."""
    inputs = {"pictures": json.dumps([picture.svg for picture in document.pictures])}
    pages = _compile("pictures.typ", sys_inputs=inputs, format="png", ppi=PIXELS_PER_INCH) if document.pictures else []
    return [pages] if isinstance(pages, bytes) else list(pages)


def _compile(template: str, **options: Any) -> Any:
    """The fonts come with Typst and matplotlib. The system's serve only for scripts that these lack."""
    fonts = typst.Fonts(font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf")])
    return typst.compile((files("validate.report") / "templates" / template).read_bytes(), font_paths=fonts, **options)
