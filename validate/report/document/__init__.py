"""The report as a list of blocks. Everything is worded here, once, and each format only sets it."""

from validate.report.document.blocks import Document
from validate.report.document.outline import compose

__all__ = ["Document", "compose"]
