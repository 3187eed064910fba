"""One folder per algorithm. `__init__` declares and loads it, and `train` fits it."""
