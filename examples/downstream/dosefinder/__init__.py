"""Doses for targets, on pkcore's solvers."""
