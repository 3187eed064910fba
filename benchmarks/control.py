"""CartPole: learn from a log of random play, then let the served policy play over HTTP."""

import numpy as np

from benchmarks import rig
from benchmarks.rig import show, timed
from tests.models.families.test_rl import cartpole_log, play_cartpole
from tests.support.harness import fresh


def run(data, scratch):
    rows = [["Transitions", "Seed", "Steps in the log", "Steps served", "Worst", "Train seconds"]]
    with rig.service(scratch) as server:
        api = server.client
        api.train("rl", fresh(), rows=cartpole_log(200, seed=0))
        for seed, size in enumerate([5_000, 5_000, 10_000, 20_000, 50_000], 1):
            log, model = cartpole_log(size, seed), fresh()
            dataset = api.upload(log)["id"]
            seconds, _ = timed(lambda m=model, d=dataset: api.train("rl", m, dataset=d))
            steps = play_cartpole(api, model, episodes=30)
            logged = size / sum(row["done"] for row in log)
            rows.append([size, seed, logged, float(np.mean(steps)), min(steps), seconds])
    show(*rows)
