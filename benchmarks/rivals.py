"""`xgboost` against CatBoost, `forest` against scikit-learn, and intervals against MAPIE's."""

import numpy as np
import polars as pl

from benchmarks import rig
from benchmarks.accuracy_tables import cases, summarize
from tests.support.harness import fresh
from tests.support.planted import line_rows


def against(api, family, peer, tables, scratch):
    losses, times = {}, {}
    with rig.table("Table", f"`{family}`", peer, "Ratio", "Job, s", "Its fit, s") as add:
        for case in tables:
            theirs, (*_, loss, seconds) = case.rival(peer, scratch), case.ours(api, family, scratch)
            losses[case], times[case] = loss / theirs["loss"], seconds / theirs["seconds"]
            add(case.name, loss, theirs["loss"], losses[case], seconds, theirs["seconds"])
    summarize("Loss", losses)
    summarize("Time", times)


def intervals(api, tables, scratch):
    widths, quarters = {}, []
    with rig.table("Table", "Test rows", "Coverage", "By quarter", "MAPIE's", "Width ratio") as add:
        for case in (x for x in tables if x.metric == "rmse"):
            test = pl.read_csv(case.halves(scratch)[1], infer_schema=False)
            model, y = (
                case.ours(api, "xgboost", scratch)[0],
                test[case.target].cast(float).to_numpy(),
            )
            answer = api.predict(model, test.drop(case.target).to_dicts(), interval=0.9)
            sides = np.array([answer["intervals"], case.rival("mapie", scratch)])
            ours, theirs = (sides[:, :, 0] <= y) & (y <= sides[:, :, 1])
            by_quarter = [
                ours[x].mean() for x in np.array_split(np.argsort(answer["predictions"]), 4)
            ]
            quarters.append(by_quarter)
            widths[case] = np.divide(*np.diff(sides).mean(axis=(1, 2))).item()
            shown = " ".join(f"{x:.2f}" for x in by_quarter)
            add(case.name, len(y), ours.mean().item(), shown, theirs.mean().item(), widths[case])
    inside = np.abs(np.array(quarters) - 0.9) <= 0.05 + 1e-9
    print(f"Mean coverage by quarter: {np.mean(quarters, axis=0).round(3)}")
    print(f"Quarters from 85% to 95%: {inside.sum()} of {inside.size}")
    summarize("Width", widths)


def run(data, scratch):
    tables = cases(scratch)
    with rig.service(scratch) as server:
        server.client.train("forest", fresh(), rows=line_rows(), target="y")
        for part in rig.chosen("PARTS", ["xgboost", "forest", "intervals"]):
            if part == "intervals":
                intervals(server.client, tables, scratch)
            else:
                peer = {"xgboost": "catboost", "forest": "forest"}[part]
                against(server.client, part, peer, tables, scratch)
