"""Population pharmacokinetics on a compiled core."""
