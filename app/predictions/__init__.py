"""The prediction log, its outcomes, and what they say of each version."""
