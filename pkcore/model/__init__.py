"""What a model is, whatever format it was written in."""
