"""The catalog and the events of the demo's shop."""

import random
from datetime import UTC, datetime, timedelta
from typing import Any

_TITLES = {
    "Coffee": "Espresso beans, Filter papers, Moka pot, Hand grinder, Milk jug, Descaler",
    "Baking": "Bread flour, Dried yeast, Loaf tin, Dough scraper, Baking paper, Kitchen scale",
    "Garden": "Tomato seeds, Potting soil, Trowel, Watering can, Plant food, Garden gloves",
    "Cycling": "Inner tube, Tire levers, Chain oil, Floor pump, Front light, Water bottle",
    "Drawing": "Sketchbook, Pencil set, Eraser, Ink pen, Watercolors, Brush set",
    "Camping": "Gas canister, Camping stove, Head torch, Batteries, Sleeping mat, Enamel mug",
}
_DAYS = 90


def shop_products() -> list[dict[str, Any]]:
    """Some are out of stock, for the shop's rule to keep out."""
    pairs = [(x, title) for x, titles in _TITLES.items() for title in titles.split(", ")]
    return [
        {"item": f"p{i}", "title": title, "category": category, "stock": 5 * ((i + 1) % 13)}
        for i, (category, title) in enumerate(pairs)
    ]


def shop_events(products: list[dict[str, Any]], rng: random.Random) -> list[dict[str, Any]]:
    """Each customer has two hobbies, and shops for one at a time. Camping is in season."""
    rows, now = [], datetime.now(UTC)
    for user in range(1, 301):
        hobbies = rng.sample(list(_TITLES), 2)
        for visit in range(rng.randint(1, 5)):
            days_ago = rng.uniform(0.1, _DAYS)
            hobby = "Camping" if days_ago < 7 and rng.random() < 0.4 else rng.choice(hobbies)
            shelf = [x["item"] for x in products if x["category"] == hobby]
            at, basket = now - timedelta(days_ago), f"order-{user}-{visit}"
            for item in dict.fromkeys(rng.choices(shelf, range(len(shelf), 0, -1), k=3)):
                for event in ("view", "cart", "purchase")[: rng.choice((1, 2, 3, 3, 3))]:
                    at += timedelta(minutes=1)
                    row = {"user": user, "item": item, "event": event, "basket": basket}
                    rows.append(row | {"time": at.isoformat(timespec="seconds")})
    return rows
