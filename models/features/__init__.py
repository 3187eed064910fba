"""Columns to numbers: fitted on training rows, and the same code at predict time."""
