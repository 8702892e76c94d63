"""Runs a suite: measure, calibrate, grade, and gather the results."""

from validate.running.run import Run, run_suite

__all__ = ["Run", "run_suite"]
