"""A task is the question asked: its data, split, answer and metrics."""
