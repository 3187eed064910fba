"""`python -m models.kernels` fills Numba's cache, so that no request or job waits for it."""

from models.kernels import warm_up

warm_up()
