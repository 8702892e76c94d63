"""Renders one results record: for the terminal, and as JSON, CSV and HTML."""

from validate.report.folder import write_report

__all__ = ["write_report"]
