"""mosec around daal4py. With `BATCH` above 1, it joins so many requests into one model call."""

import os

import numpy as np
from daal_model import model, read, write
from mosec import Server, Worker

BATCH = int(os.environ["BATCH"])


class Model(Worker):
    def deserialize(self, data):
        return read(data)

    def forward(self, data):
        if BATCH == 1:
            return model.predict_proba(data)
        ends = np.cumsum([len(x) for x in data])[:-1]
        return np.split(model.predict_proba(np.concatenate(data)), ends)

    def serialize(self, data):
        return write(data)


if __name__ == "__main__":
    server = Server()
    server.append_worker(Model, max_batch_size=BATCH, max_wait_time=1)
    server.run()
