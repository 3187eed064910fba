"""Generated problems whose fault is known by construction."""

from dataclasses import dataclass

import numpy as np

_OVERGROWN = {"min_samples_split": 2, "min_samples_leaf": 1}
_OVERBOOSTED = {
    "n_estimators": 300,
    "max_depth": 10,
    "learning_rate": 1,
    "early_stopping_rounds": None,
    "min_child_weight": 0,
}
_SIGNALS = {
    "plane": lambda x: 2 * x[:, 0] - x[:, 1],
    "bowl": lambda x: x[:, 0] ** 2 + x[:, 1] ** 2 - 1.4,
    "saddle": lambda x: 2 * x[:, 0] * x[:, 1],
    "step": lambda x: 3.0 * (x[:, 0] > 0) - 1.5,
}


@dataclass
class Cause:
    verdict: str
    family: str
    params: dict
    signal: str
    rows: int
    columns: int = 2
    #: The deviation of the noise, or for classes the share of labels that are flipped.
    noise: float = 0.5
    classes: bool = False
    #: Whether the user gives the error of the true function as the baseline.
    gives_baseline: bool = False

    def request(self, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(self.rows, self.columns))
        y = _SIGNALS[self.signal](x)
        if self.classes:
            y = np.where((y > 0) ^ (random.random(self.rows) < self.noise), "yes", "no")
        else:
            y = y + random.normal(0, self.noise, self.rows)
        names = [f"x{i}" for i in range(self.columns)]
        rows = [
            dict(zip(names, own, strict=True), y=t)
            for own, t in zip(x.tolist(), y.tolist(), strict=True)
        ]
        return {"rows": rows, "target": "y", "params": self.params}

    def diagnose(self, api, model, seed):
        """Returns the diagnosis, and whether its first suggestion lowered the validation error."""
        version = api.train(self.family, model, **self.request(seed))
        result = api.run(model, "diagnose", baseline=self.noise if self.gives_baseline else None)
        first = result["suggestions"][0]
        if first["request"] is None:
            return result, False
        job = api.post(first["url"], params={"wait": 300}, json=first["request"]).json()
        before, after = (x["metrics"]["validation"] for x in (version, job["result"]))
        return result, self.is_lower(after, before)

    def is_lower(self, after, before):
        """Compares the errors in two sets of metrics."""
        if self.classes:
            return after["accuracy"] > before["accuracy"]
        return after["rmse"] < before["rmse"]


_FLIPPED = {"classes": True, "noise": 0.05}
_NOISY_LABELS = {"classes": True, "noise": 0.2}
CAUSES = [
    Cause("high_bias", "linear", {}, "bowl", 500),
    Cause("high_bias", "linear", {"l2": 3_000}, "plane", 400, gives_baseline=True),
    Cause("high_bias", "logistic", {}, "saddle", 600, **_FLIPPED),
    Cause("high_bias", "tree", {"max_depth": 1}, "plane", 600),
    Cause("high_bias", "forest", {"max_depth": 1}, "saddle", 600, **_FLIPPED),
    Cause("high_bias", "xgboost", {"n_estimators": 3, "learning_rate": 0.1}, "plane", 600),
    Cause("high_bias", "neural", {"layers": []}, "bowl", 600),
    Cause("high_variance", "linear", {"degree": 6, "l2": 0}, "plane", 80),
    Cause("high_variance", "linear", {"l2": 0}, "plane", 100, columns=45, gives_baseline=True),
    Cause("high_variance", "logistic", {"degree": 3, "l2": 0}, "plane", 400, 6, **_NOISY_LABELS),
    Cause("high_variance", "tree", _OVERGROWN, "step", 500, 4, noise=1.5),
    Cause("high_variance", "tree", _OVERGROWN, "step", 800, 4, **_NOISY_LABELS),
    Cause("high_variance", "xgboost", _OVERBOOSTED, "plane", 400, 4, noise=1.5),
    Cause("both", "linear", {"l2": 0}, "bowl", 200, columns=50, noise=0.3, gives_baseline=True),
    Cause("good_fit", "linear", {}, "plane", 400),
    Cause("good_fit", "linear", {"degree": 2}, "bowl", 400, gives_baseline=True),
    Cause("good_fit", "logistic", {}, "plane", 800, **_FLIPPED),
    Cause("good_fit", "tree", {}, "step", 600),
    Cause("good_fit", "forest", {}, "step", 800, **_FLIPPED),
    Cause("good_fit", "xgboost", {}, "step", 800),
    Cause("good_fit", "neural", {}, "saddle", 1_500),
]
