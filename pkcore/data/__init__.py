"""Data sets in NONMEM's layout."""
