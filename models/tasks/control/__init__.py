"""Choose an action for a state, from a log of transitions."""
