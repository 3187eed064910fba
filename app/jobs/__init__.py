"""Long work: accepted durably, run in child processes."""
