"""Concentrations, exposure and dose individualisation on NumPy arrays, with no model file."""
