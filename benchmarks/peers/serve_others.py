"""Plain FastAPI around a Keras network, a blend, and a Q function, from the folder's files."""

import base64
import io

import joblib
import keras
import numpy as np
import tensorflow as tf
from fastapi import FastAPI
from PIL import Image
from pydantic import BaseModel, create_model

network = keras.saving.load_model("conv.keras")
# Keras's own `predict` takes many times longer for a few images.
run_network = tf.function(network, input_signature=[tf.TensorSpec(network.input_shape)])
app = FastAPI()


class ImageRow(BaseModel):
    image: str


class Images(BaseModel):
    rows: list[ImageRow]


@app.post("/conv")
async def conv(body: Images):
    images = [Image.open(io.BytesIO(base64.b64decode(row.image))) for row in body.rows]
    x = np.stack([np.asarray(image.convert("L")) for image in images])[..., None] / np.float32(255)
    return {"probabilities": tf.nn.softmax(run_network(x)).numpy().tolist()}


def add_route(name, method):
    model, columns = joblib.load(f"{name}.joblib")
    row = create_model("Row", **dict.fromkeys(columns, (float, ...)))
    body, call = create_model("Body", rows=(list[row], ...)), getattr(model, method)

    @app.post(f"/{name}")
    async def predict(request: body):
        return {
            "predictions": call(np.array([list(vars(x).values()) for x in request.rows])).tolist()
        }


add_route("auto", "predict_proba")
add_route("rl", "predict")
