"""Describes what a run worked on: its models, in equations, a diagram and a table; its data; and its files."""
