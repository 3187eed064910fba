"""Explanations and feedback, beside plain FastAPI around XGBoost and around SQLite."""

from benchmarks import rig
from benchmarks.boosted import TRAINING_ROWS, as_rows, generate, save_for_peers, train
from tests.support.harness import free_port

MANY = 100


def run(data, scratch):
    x, y = generate(TRAINING_ROWS)
    save_for_peers(scratch)
    rows = as_rows(x[:MANY])["rows"]
    ratings = [
        {"user": f"u{i % 97}", "item": f"i{i % 89}", "rating": 1 + i % 5} for i in range(2_000)
    ]
    with rig.service(scratch) as server:
        train(server.client, x, y)
        server.client.train("collaborative", "shop", rows=ratings, rating="rating")
        server.client.predict("m", rows, explain=True)
        rig.pin(server)
        url = f"{server.url}/v1/models"
        explained = rig.rates(f"{url}/m/predict?explain=true", scratch, rows, MANY)
        stored = rig.rates(f"{url}/shop/feedback", scratch, ratings, MANY)
    with rig.plain_fastapi("serve_xgboost", port := free_port(), scratch):
        peer_explained = rig.rates(f"http://127.0.0.1:{port}/explain", scratch, rows, MANY)
    with rig.plain_fastapi("serve_feedback", port := free_port(), scratch):
        peer_stored = rig.rates(f"http://127.0.0.1:{port}/feedback", scratch, ratings, MANY)
    rig.show(
        ["Requests a second", "Rows", "fitserve", "Plain FastAPI", "Lead"],
        *(
            [name, count, ours, peer, rig.lead(ours, peer)]
            for name, *sides in (
                ("Explanations", explained, peer_explained),
                ("Feedback", stored, peer_stored),
            )
            for count, ours, peer in zip((1, MANY), *sides, strict=True)
        ),
    )
