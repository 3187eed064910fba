"""Seed TensorFlow and set its threads, before a fit's first operation."""

from contextlib import suppress

import keras
import tensorflow as tf

from models.run import Run


def set_up(run: Run) -> None:
    keras.utils.set_random_seed(run.seed)
    # These are fixed by a process's first operation, and a job may fit several times.
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(run.threads)
        # A convolution's two gradients then run side by side.
        tf.config.threading.set_inter_op_parallelism_threads(min(run.threads, 2))
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
