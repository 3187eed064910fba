"""Plain FastAPI that stores feedback in SQLite, on disk before it answers, as fitserve does."""

import sqlite3

from fastapi import FastAPI
from pydantic import BaseModel

database = sqlite3.connect("feedback.db", check_same_thread=False)
database.executescript("""
    PRAGMA journal_mode=WAL;
    PRAGMA synchronous=FULL;
    CREATE TABLE feedback (user, item, rating, at DEFAULT CURRENT_TIMESTAMP);
    CREATE INDEX by_user ON feedback (user);
""")
app = FastAPI()


class Row(BaseModel):
    user: str
    item: str
    rating: float


class Body(BaseModel):
    rows: list[Row]


@app.post("/feedback")
async def add(body: Body):
    rows = [(row.user, row.item, row.rating) for row in body.rows]
    with database:
        database.executemany("INSERT INTO feedback (user, item, rating) VALUES (?, ?, ?)", rows)
    return {"accepted": len(rows)}
