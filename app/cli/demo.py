"""`fitserve demo`: small models on generated data, so that a newcomer has something to look at."""

import logging
import random
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import typer

from app.cli.demo_shop import shop_events, shop_products
from app.cli.remote import connected

if TYPE_CHECKING:
    from fitserve import Client

cli = typer.Typer()
_SHOP_ORIGIN = "http://127.0.0.1:8080"
_GENRES = ["Action", "Comedy", "Drama", "Horror", "Romance"]
_ADJECTIVES = [
    "Silent",
    "Last",
    "Golden",
    "Broken",
    "Distant",
    "Little",
    "Hidden",
    "Second",
    "Wild",
    "Paper",
]
_NOUNS = ["Harbor", "Summer", "Signal", "Garden", "Train", "Promise", "Island", "Winter"]


def _customers(rng: random.Random, count: int) -> list[dict[str, Any]]:
    rows = []
    for _ in range(count):
        contract = rng.choice(["monthly", "monthly", "yearly", "two years"])
        months = rng.randint(1, 72)
        fee, calls = round(rng.uniform(20, 110), 2), int(rng.expovariate(0.7))
        risk = 1.8 * (contract == "monthly") - months / 22 + fee / 45 + 0.6 * calls - 2.4
        left = "yes" if risk + rng.gauss(0, 1) > 0 else "no"
        row = {"contract": contract, "months": months, "monthly_fee": fee, "support_calls": calls}
        rows.append(row | {"churned": left})
    return rows


def _houses(rng: random.Random) -> list[dict[str, Any]]:
    rows = []
    for _ in range(600):
        area, age = rng.randint(35, 220), rng.randint(0, 100)
        district, rate = rng.choice([("centre", 4_200), ("riverside", 3_600), ("suburb", 2_900)])
        price = area * rate + 60 * (age - 55) ** 2 + rng.gauss(0, 20_000)
        rows.append({"area": area, "age": age, "district": district, "price": round(price, -2)})
    return rows


def _shoppers(rng: random.Random) -> list[dict[str, Any]]:
    kinds = rng.choices([(25, 12, 20), (38, 3, 140), (62, 8, 55)], k=500)
    return [
        {
            "age": round(rng.gauss(age, 4)),
            "visits": round(abs(rng.gauss(visits, 1.2))),
            "basket": round(rng.gauss(basket, basket / 7), 2),
        }
        for age, visits, basket in kinds
    ]


def _films_and_ratings(rng: random.Random) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    titles = rng.sample([f"The {a} {noun}" for a in _ADJECTIVES for noun in _NOUNS], 80)
    films = [{"item": i, "title": title, "genre": _GENRES[i % 5]} for i, title in enumerate(titles)]
    ratings = []
    for user in range(1, 201):
        for film in films:
            favorite = film["genre"] == _GENRES[user % 5]
            if rng.random() < (0.55 if favorite else 0.12):
                stars = round(rng.gauss(4.4 if favorite else 2.6, 0.7))
                rating = min(5, max(1, stars))
                ratings.append({"user": user, "item": film["item"], "rating": rating})
    return films, ratings


@cli.command()
def demo() -> None:
    """Fill the running service with small example models."""
    with connected() as client:
        # Their warnings are for the console to show.
        logging.getLogger("fitserve.client").disabled = True
        present = {x.name for x in client.models() if x.name.startswith("demo-")}
        if present:
            typer.echo("The demo models are there already.")
        else:
            _add_models(client)
        if "demo-shop" not in present:
            _add_shop(client)
        typer.echo(f"See them at {client.url}")
        token = client.create_token("demo-shop", "visitor", ttl_seconds=86_400).token
    settings = urlencode({"service": client.url, "model": "demo-shop", "token": token})
    typer.echo(
        f"\nFor the example shop, start the service with FITSERVE_CORS_ORIGINS={_SHOP_ORIGIN},\n"
        "run `python3 -m http.server -b 127.0.0.1 -d examples 8080`, and within a day open\n"
        f"{_SHOP_ORIGIN}/recommendations.html#{settings}"
    )


def _train(client: Client, family: str, model: str, data: object, **fields: Any) -> None:
    version = client.train(model, data, family=family, **fields)
    typer.echo(f"Trained {model} version {version.version} ({family})")


def _add_shop(client: Client) -> None:
    products = shop_products()
    events = client.upload(shop_events(products, random.Random(0)), "demo-events")
    columns = {name: name for name in ("event", "time", "basket")}
    items = client.upload(products, "demo-products")
    _train(client, "collaborative", "demo-shop", events, items=items, **columns)
    client.update_model("demo-shop", public_fields=["title"])
    client.set_rule("demo-shop", "default", filters=["stock:>0"])


def _add_models(client: Client) -> None:
    rng = random.Random(0)
    customers = client.upload(_customers(rng, 2_000), "demo-customers")
    films, ratings = _films_and_ratings(rng)
    _train(client, "tree", "demo-churn", customers, target="churned")
    _train(client, "xgboost", "demo-churn", customers, target="churned", promote=True)
    _train(client, "linear", "demo-prices", _houses(rng), target="price")
    _train(client, "kmeans", "demo-segments", _shoppers(rng))
    _train(client, "collaborative", "demo-films", ratings, items=films, rating="rating")
    client.diagnose("demo-prices")
    # Requests from dearer plans than training had, so that there is drift to see.
    dearer = [row | {"monthly_fee": row["monthly_fee"] * 1.3} for row in _customers(rng, 250)]
    client.predict("demo-churn", dearer)
    client.drift("demo-churn")
