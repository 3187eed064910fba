"""Plain FastAPI around implicit's `recommend`."""

import os

import pandas as pd
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

ratings = pd.read_csv(os.environ["RATINGS"])
rows, users = pd.factorize(ratings.userId.astype(str))
columns, items = pd.factorize(ratings.movieId.astype(str))
matrix = csr_matrix((ratings.rating.to_numpy("float32"), (rows, columns)))
numbers, items = {user: i for i, user in enumerate(users)}, list(items)
model = AlternatingLeastSquares(random_state=0)
model.fit(matrix, show_progress=False)
app = FastAPI()


@app.get("/recommendations")
async def recommend(user: str, n: int = 10):
    found, scores = model.recommend(numbers[user], matrix[numbers[user]], N=n)
    pairs = zip(found.tolist(), scores.tolist(), strict=True)
    return {"items": [{"item": items[i], "score": score} for i, score in pairs]}
