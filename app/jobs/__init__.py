"""Background jobs: accepted durably, and run in child processes."""
