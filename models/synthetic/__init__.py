"""Labelled images that are drawn from fonts, and how they are told from real ones."""
