"""Diagnosis on generated problems with a known cause: each kind of problem with two seeds."""

from benchmarks import rig
from benchmarks.rig import show
from tests.support.causes import CAUSES
from tests.support.harness import fresh

#: The tests use seed 0.
SEEDS = (101, 102)


def run(data, scratch):
    with rig.service(scratch) as server:
        outcomes = [
            (x, *x.diagnose(server.client, fresh(), seed)) for x in CAUSES for seed in SEEDS
        ]
    wrong = [(x, result["verdict"]) for x, result, _ in outcomes if result["verdict"] != x.verdict]
    helped = [lowered for cause, _, lowered in outcomes if cause.verdict != "good_fit"]
    show(
        ["Diagnosis", "Count", "Of"],
        ["Right verdicts", len(outcomes) - len(wrong), len(outcomes)],
        [
            "Faulty problems whose first suggestion lowered the validation error",
            sum(helped),
            len(helped),
        ],
    )
    for cause, verdict in wrong:
        print(f"Said {verdict}: {cause}")
