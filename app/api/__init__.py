"""HTTP routes. They check, call one service function, and shape the answer."""
