"""Tasks, such as regression or recommendation: each has its data, answer and metrics."""
