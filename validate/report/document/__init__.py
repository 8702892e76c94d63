"""The report as a list of blocks. Everything is worded here, once, and the HTML and the PDF only set it."""

from validate.report.document.blocks import Document
from validate.report.document.outline import compose

__all__ = ["Document", "compose"]
