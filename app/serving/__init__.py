"""What an API process holds in memory so that a prediction needs no database."""
