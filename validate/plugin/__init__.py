"""Suites as pytest tests."""

from validate.plugin.hooks import Plugin

__all__ = ["Plugin"]
