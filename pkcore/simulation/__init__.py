"""Running a model at given parameter values: predictions and simulations."""
