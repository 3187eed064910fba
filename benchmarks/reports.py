"""Whether a report's figures come true: default training on real tables, against rows kept aside.

With EARLIER_FITSERVE set to another release's `fitserve` command, its models are compared too.
"""

import math
import os
import statistics
from typing import NamedTuple

from benchmarks import rig
from benchmarks.real_tables import DEVELOPMENT, REPORTED, RealTable
from tests.support.harness import fresh


class Outcome(NamedTuple):
    table: RealTable
    version: dict
    #: The evaluation on the rows that were kept aside.
    real: dict
    verdict: str | None

    def figures(self):
        metric = self.version["objective"]
        return self.version["metrics"]["test"][metric], self.real["metrics"][metric]

    def ratio(self):
        reported, real = self.figures()
        return reported / real

    def agrees(self):
        """Whether the two figures lie within their joint 95% interval."""
        metric, (reported, real) = self.version["objective"], self.figures()
        ours, theirs = (x["intervals"][metric] for x in (self.version, self.real))
        toward = int(reported < real)
        margin = math.hypot(ours[toward] - reported, theirs[1 - toward] - real)
        return abs(reported - real) <= margin

    def contradicts(self):
        """Whether the verdict goes against the gap that the version's own report shows."""
        metric, metrics = self.version["objective"], self.version["metrics"]
        train, validation = (metrics[x][metric] for x in ("train", "validation"))
        naive = self.version["baseline"]["validation"][metric]
        if self.verdict in ("high_variance", "both"):
            return validation <= train
        wide = validation > 1.5 * train and validation - train > 0.15 * naive
        return self.verdict in ("good_fit", "high_bias") and wide


def measure(api, table, folder, diagnoses=True):
    """With `xgboost`, and with the linear family of the task that it chose."""
    known, aside = (api.upload(x.write_csv().encode())["id"] for x in table.parts(folder))
    family, outcomes = "xgboost", []
    for _ in range(2):
        version = api.train(family, model := fresh(), dataset=known, target=table.target)
        verdict = api.run(model, "diagnose")["verdict"] if diagnoses else None
        outcomes.append(Outcome(table, version, api.evaluate(model, dataset=aside), verdict))
        family = "linear" if version["task"] == "regression" else "logistic"
    return outcomes


def summarize(outcomes):
    undated = [x.agrees() for x in outcomes if x.table.kind != "dated"]
    ratios = [x.ratio() for x in outcomes if x.table.kind == "dated"]
    return [
        f"{sum(undated)} of {len(undated)}",
        statistics.median(ratios),
        min(ratios),
        f"{sum(x < 0.5 for x in ratios)} of {len(ratios)}",
        f"{sum(x.contradicts() for x in outcomes)} of {len(outcomes)}",
    ]


def compare_served(now, earlier):
    """Beyond noise means outside the earlier model's 95% interval on the same rows."""
    ratios, better, worse = [], 0, []
    for new, old in zip(now, earlier, strict=True):
        low, high = old.real["intervals"][old.version["objective"]]
        ratios.append((loss := new.figures()[1]) / old.figures()[1])
        better += loss < low
        worse += [f"{new.table.name} {new.version['family']} {ratios[-1]:.2f}"] * (loss > high)
    rig.show(
        ["Served loss over the earlier one's, geometric mean", "Better beyond noise", "Worse"],
        [statistics.geometric_mean(ratios), better, ", ".join(worse) or 0],
    )


def run(data, scratch):
    tables = DEVELOPMENT if os.environ.get("DEVELOPMENT_TABLES") else REPORTED
    rig.run_peer("rdatasets", "export_tables.py", scratch, *(x.name for x in tables))
    commands = {"This release": {}}
    if earlier := os.environ.get("EARLIER_FITSERVE"):
        commands["Earlier"] = {"command": earlier}
    results = {}
    for name, command in commands.items():
        with rig.service(scratch / name, **command) as server:
            results[name] = [x for table in tables for x in measure(server.client, table, scratch)]
    rig.show(
        ["Table", "Kind", "Family", "Split", "Reported", "Real", "Agree", "Verdict", "Contradicts"],
        *(
            [
                *(x.table.name, x.table.kind, x.version["family"], x.version["split"]["method"]),
                *(*x.figures(), x.agrees(), x.verdict, x.contradicts()),
            ]
            for x in results["This release"]
        ),
    )
    rig.show(
        ["", "Undated: agree", "Dated: median ratio", "Lowest", "Under half", "Contradictions"],
        *([name, *summarize(outcomes)] for name, outcomes in results.items()),
    )
    if earlier:
        compare_served(*results.values())
