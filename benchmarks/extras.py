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
        ports = free_port(), free_port()
        explaining, storing = (f"http://127.0.0.1:{port}" for port in ports)
        with (
            rig.plain_fastapi("serve_xgboost", ports[0], scratch),
            rig.plain_fastapi("serve_feedback", ports[1], scratch),
            rig.table("Work", "1 row, req/s", "Lead", f"{MANY} rows, req/s", "Lead") as add,
        ):
            urls = f"{url}/m/predict?explain=true", f"{explaining}/explain"
            add("Explanations", *rig.compare(*urls, scratch, rows, MANY))
            urls = f"{url}/shop/feedback", f"{storing}/feedback"
            add("Feedback", *rig.compare(*urls, scratch, ratings, MANY))
