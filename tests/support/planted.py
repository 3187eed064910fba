"""Tables whose answer is known, and what each family must reach on them."""

from dataclasses import dataclass, field

import numpy as np

from tests.support.pictures import image_rows

COLORS = {"red": 0.0, "green": 2.0, "blue": -2.0}


def mixed_rows(count=400, seed=0):
    """Every column type, an id and gaps. `amount` and `label` follow from the others."""
    random = np.random.default_rng(seed)
    rows = []
    for i in range(count):
        x, color = random.normal(), str(random.choice(list(COLORS)))
        member, glad = bool(random.random() < 0.5), random.random() < 0.5
        signal = 3 * x + COLORS[color] + member + 2 * glad - 1.5 + random.normal(0, 0.3)
        rows.append(
            {
                "row_id": f"r{seed}-{i}",
                "x": round(x, 4),
                "noise": None if i % 10 == 0 else round(random.normal(), 4),
                "color": color,
                "member": member,
                "joined": f"2024-{random.integers(1, 13):02}-{random.integers(1, 29):02}",
                "note": f"the visit was {'great' if glad else 'awful'} on the whole",
                "amount": round(float(signal), 4),
                "label": "yes" if signal > 0 else "no",
            }
        )
    return rows


def tagged_rows(count=400, seed=0):
    """Two yes-or-no targets that can hold together."""
    return [row | {"large": abs(row["x"]) > 0.7} for row in mixed_rows(count, seed)]


def line_rows(count=60):
    return [{"x": x, "y": 3 * x + 0.25} for x in range(count)]


def blob_rows(count=300, seed=0):
    """Three round clusters in a plane that lies askew in four columns. Every 20th row is off it."""
    random = np.random.default_rng(seed)
    plane = np.array([[0, 0], [10, 0], [0, 10]])[np.arange(count) % 3] + random.normal(
        size=(count, 2)
    )
    points = plane @ [[1, 0, 1, 2], [0, 1, 1, -1]] + random.normal(0, 0.1, (count, 4))
    points[::20, 2] += 5
    return [
        dict(zip("xyzw", point, strict=True)) | {"odd": int(i % 20 == 0)}
        for i, point in enumerate(points.round(4).tolist())
    ]


GENRES = ["Action", "Comedy", "Drama", "Horror"]


def film_rows():
    """Film f7 is of genre 7 % 4, and every third is also a classic."""
    genres = [GENRES[i % 4] + "|Classic" * (i % 3 == 0) for i in range(60)]
    return [
        {
            "item": f"f{i}",
            "title": f"Film, part {i}",
            "genres": own,
            "year": 1960 + i,
            "margin": i % 5,
        }
        for i, own in enumerate(genres)
    ]


def rating_rows(seed=0):
    """User u7 picks and loves genre 7 % 4, and rates little else. Seeds give different pairs."""
    rows = []
    for user, draws in enumerate(np.random.default_rng(0).random((80, 60))):
        for film, draw in enumerate(draws):
            own = user % 4 == film % 4
            share = 0.6 if own else 0.12
            if draw < share if seed == 0 else share <= draw < 1.3 * share:
                rows.append(
                    {
                        "user": f"u{user}",
                        "item": f"f{film}",
                        "rating": (4 if own else 1) + (film % 3 == 0),
                    }
                )
    return rows


def walk_rows(seed=0):
    """Steps along a line, which earn more the further right they start. Left, none can jump."""
    random, rows = np.random.default_rng(seed), []
    for x in random.uniform(-1, 1, 600).round(4).tolist():
        by = float(random.choice([-0.2, 0.2, 0.4] if x > 0 else [-0.2, 0.2]))
        after = round(x + by, 4)
        rows.append({"x": x, "action": by, "reward": x, "next_x": after, "done": abs(after) > 1})
    return rows


FEATURES = ["x", "noise", "color", "member", "joined", "note"]
_CRAWL = {"solver": "gradient_descent", "learning_rate": 1e-7, "tolerance": 0}
#: A linear fit that lasts until it is stopped, for any table.
ENDLESS = _CRAWL | {"max_iterations": 1_000_000}


@dataclass
class Planted:
    family: str
    request: dict
    #: A metric, and the share of the baseline's shortfall that the family must stay under.
    metric: str
    share: float
    #: Params under which a fit takes many seconds. Empty where only many rows can do that.
    slow: dict
    rows: object = field(default=mixed_rows, repr=False)
    #: An input of predict rows, and a value that it refuses.
    bad_cell: tuple = ("x", "plenty")
    #: Further tables, by the field of the request that names each.
    tables: dict = field(default_factory=dict)

    def shortfall(self, metrics):
        return (
            1 - metrics[self.metric] if self.metric in ("accuracy", "auc") else metrics[self.metric]
        )

    def data(self, api):
        uploaded = {name: api.upload(rows())["id"] for name, rows in self.tables.items()}
        return {"rows": self.rows(), **uploaded}

    def body(self, api):
        return self.request | self.data(api)

    @property
    def id(self):
        several = isinstance(self.request.get("target"), list)
        return f"{self.family}-{self.metric}" + "-multilabel" * several


_AMOUNT = {"target": "amount", "features": FEATURES}
_LABEL = {"target": "label", "features": FEATURES}
_POINTS = {"features": list("xyzw")}
_TAGS = {"target": ["label", "large"], "features": FEATURES}
#: One network chooses its penalty, which takes several fits.
_SETTLED = {"params": {"l2": 0.3}}
_MANY_EPOCHS = {"epochs": 20_000, "early_stopping": False}
_RATING = {"rating": "rating"}
_FEW_EPOCHS = {"params": {"epochs": 40, "filters": [16, 16]}}
_MANY_FACTORS = {"iterations": 10_000, "factors": 200}
_MANY_ROUNDS = {"n_estimators": 20_000, "early_stopping_rounds": None, "learning_rate": 1e-4}


def _blend_with(linear):
    """The search has tests of its own."""
    members = [{"family": x} for x in ("xgboost", "embedding")]
    return {"params": {"members": [{"family": linear, "weight": 40}, *members]}}


PLANTED = [
    Planted("linear", _AMOUNT, "rmse", 0.12, ENDLESS),
    Planted("logistic", _LABEL, "log_loss", 0.35, ENDLESS),
    Planted("tree", _AMOUNT, "rmse", 0.45, {}),
    Planted("tree", _LABEL, "accuracy", 0.4, {}),
    Planted("forest", _AMOUNT, "rmse", 0.35, {"n_estimators": 5_000}),
    Planted("forest", _LABEL, "log_loss", 0.55, {"n_estimators": 5_000}),
    Planted("auto", _AMOUNT | _blend_with("linear"), "rmse", 0.12, {}),
    Planted("auto", _LABEL | _blend_with("logistic"), "log_loss", 0.35, {}),
    Planted("kmeans", _POINTS, "cost", 0.1, {"restarts": 10_000}, blob_rows),
    Planted("pca", _POINTS, "reconstruction_error", 0.02, {}, blob_rows),
    Planted("anomaly", {"target": "odd"}, "auc", 0.02, {}, blob_rows),
    Planted("xgboost", _AMOUNT, "rmse", 0.25, _MANY_ROUNDS),
    Planted("xgboost", _LABEL, "log_loss", 0.45, _MANY_ROUNDS),
    Planted("neural", _AMOUNT, "rmse", 0.25, _MANY_EPOCHS),
    Planted("neural", _LABEL | _SETTLED, "log_loss", 0.45, _MANY_EPOCHS),
    Planted("neural", _TAGS | _SETTLED, "log_loss", 0.6, _MANY_EPOCHS, tagged_rows),
    Planted("conv", _FEW_EPOCHS, "log_loss", 0.2, {"epochs": 10_000}, image_rows, ("image", "cat")),
    Planted(
        "conv",
        _FEW_EPOCHS | {"target": ["striped", "red"]},
        "log_loss",
        0.3,
        {"epochs": 10_000},
        image_rows,
        ("image", 7),
    ),
    Planted("collaborative", _RATING, "rmse", 0.4, _MANY_FACTORS, rating_rows, ("item", [1])),
    Planted(
        "content",
        _RATING,
        "rmse",
        0.5,
        {"epochs": 10_000},
        rating_rows,
        ("item", [1]),
        {"items": film_rows},
    ),
    Planted(
        "rl", {"params": {"gamma": 0.5}}, "bellman_error", 0.4, {"iterations": 100_000}, walk_rows
    ),
]
REGRESSORS = [x.family for x in PLANTED if x.request.get("target") == "amount"]
CLASSIFIERS = [x.family for x in PLANTED if x.request.get("target") == "label"]
