"""Other servers' wire formats, as thin adapters on the one predict path."""
