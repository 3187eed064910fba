"""The database, which holds all state."""
