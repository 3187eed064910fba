"""A model whose log is on, and orders whose right answers are known."""

import numpy as np

from tests.support.harness import eventually, fresh, ok

REGIONS = ["north", "south", "east"]


def order_rows(count, seed=0, noise=1.0):
    """`amount` follows from `x` and `region`, and `late` from `amount`."""
    random = np.random.default_rng(seed)
    x, regions = random.normal(size=count).round(3), random.integers(3, size=count)
    amounts = (3 * x + regions + random.normal(0, noise, count)).round(3).tolist()
    return [
        {"order": f"o{seed}-{i}", "x": x[i].item(), "region": REGIONS[regions[i]]}
        | {"amount": amount, "late": "Yes" if amount > 1 else "No"}
        for i, amount in enumerate(amounts)
    ]


class Orders:
    def __init__(self, api, target="amount", log=None):
        self.api, self.target, self.model = api, target, fresh()
        self.base = f"/v1/models/{self.model}"
        self.version = self.train()
        self.set_log({"key": "order"} if log is None else log)

    def train(self, features=("x", "region"), family=None):
        family = family or ("linear" if self.target == "amount" else "logistic")
        request = {"target": self.target, "features": list(features), "split": {"folds": 0}}
        return self.api.train(family, self.model, rows=order_rows(2_000), **request)

    def set_log(self, log):
        return ok(self.api.patch(self.base, json={"log": log}))

    def predict(self, rows, **params):
        sent = [{x: y for x, y in row.items() if x not in ("amount", "late")} for row in rows]
        return self.api.predict(self.model, sent, **params)

    def try_outcomes(self, rows):
        return self.api.post(f"{self.base}/outcomes", json={"rows": rows})

    def tell(self, rows):
        return ok(self.try_outcomes([{"key": x["order"], "actual": x[self.target]} for x in rows]))

    def serve(self, rows, **params):
        answer = self.predict(rows, **params)
        self.tell(rows)
        return answer

    def performance(self, **params):
        return ok(self.api.get(f"{self.base}/performance", params=params))

    def live(self, **params):
        return self.performance(version=1, **params)["versions"][0]

    def logged(self, **params):
        return ok(self.api.get(f"{self.base}/log", params={"limit": 1000} | params))["items"]

    def once_measured(self, rows, version=1):
        """A version's figures, once they are of so many outcomes."""

        def measured():
            (found,) = self.performance(version=version)["versions"]
            return found["rows"] == rows and found

        return eventually(measured)
