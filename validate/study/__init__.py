"""A suite at work: its models, data, fits and simulations, each made once and shared by all checks."""
