"""Fitting a model to data, and all that follows from a fit."""
