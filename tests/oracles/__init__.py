"""Answers worked out with NumPy and SciPy alone, for the engine to be compared with."""
