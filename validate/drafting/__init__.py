"""Drafts a suite for a model, from what the model and its data show."""

from validate.drafting.suite import draft_suite

__all__ = ["draft_suite"]
