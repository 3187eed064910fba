"""`conv`'s default network for grey images of 28 pixels, as a Keras user would write it.

As a script, it fits the network once and prints its seconds and its test accuracy.
"""

import json
import sys
import time

import keras
import numpy as np
from keras import layers


def small_network():
    def convolution(filters):
        return layers.Conv2D(filters, 3, padding="same", use_bias=False)

    def normalized():
        return layers.BatchNormalization(momentum=0.9), layers.ReLU()

    steps = [keras.Input((28, 28, 1))]
    for stage, filters in enumerate([24, 48, 96]):
        if stage:
            steps += [convolution(filters), *normalized()]
        steps += [convolution(filters), layers.MaxPooling2D(2, padding="same"), *normalized()]
    return keras.Sequential([*steps, layers.Flatten(), layers.Dropout(0.3), layers.Dense(10)])


if __name__ == "__main__":
    arrays, (epochs, batch_size) = np.load(sys.argv[1]), map(int, sys.argv[2:])
    x, test_x = (arrays[name][..., None] / np.float32(255) for name in ("x", "test_x"))
    y, started = arrays["y"], time.perf_counter()
    model, steps = small_network(), epochs * len(y) // batch_size
    rates = keras.optimizers.schedules.CosineDecay(
        0.00016, steps - steps // 5, warmup_target=0.004, warmup_steps=steps // 5
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rates, beta_2=0.99), loss)
    model.fit(x, y, batch_size, epochs, verbose=0)
    seconds = time.perf_counter() - started
    right = model.predict(test_x, verbose=0).argmax(axis=1) == arrays["test_y"]
    print(json.dumps([seconds, float(right.mean())]))
