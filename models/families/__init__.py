"""One folder per algorithm: `__init__` is the light half, `train` the heavy one."""
