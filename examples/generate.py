"""Writes the generated example files beside this script: `python examples/generate.py`."""

import csv
import math
import random
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from app.cli.demo_shop import shop_events, shop_products


def write(name, rows, *, without=()):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        columns = [x for x in rows[0] if x not in without]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def customers(chance, month, count, *, has_rival):
    """A cheap rival draws away those who pay much, whatever their contract."""
    rows = []
    for number in range(count):
        contract = chance.choice(["monthly", "monthly", "yearly", "two years"])
        months, fee = chance.randint(1, 72), chance.randint(20, 110)
        calls = int(chance.expovariate(0.7))
        risk = 1.8 * (contract == "monthly") - months / 22 + fee / 45 + 0.6 * calls - 2.4
        risk += 3 * (has_rival and fee > 80)
        rows.append(
            {
                "id": f"{month}-{number + 1}",
                "contract": contract,
                "months": months,
                "monthly_fee": fee,
                "support_calls": calls,
                "churned": "yes" if risk + chance.gauss(0, 1) > 0 else "no",
            }
        )
    return rows


def houses(chance, count):
    """The noise is a share of the price, so expensive houses are harder to predict."""
    rows = []
    for _ in range(count):
        area, age = chance.randint(35, 220), chance.randint(0, 100)
        district, rate = chance.choice([("centre", 4_200), ("riverside", 3_600), ("suburb", 2_900)])
        price = area * rate * (1.15 - age / 300) * math.exp(chance.gauss(0, 0.1))
        rows.append(
            {"area": area, "age": age, "district": district, "price": round(price) // 100 * 100}
        )
    return rows


def events(chance, products):
    """The demo's shop on a fixed day, so that the file never changes."""
    with patch("app.cli.demo_shop.datetime") as clock:
        clock.now.return_value = datetime(2026, 6, 30, 18, tzinfo=UTC)
        rows = shop_events(products, chance)
    kept = (x | {"time": x["time"][:16].replace("T", " ")} for x in rows if x["user"] <= 150)
    return sorted(kept, key=lambda x: x["time"])


def main():
    chance = random.Random(0)
    write("churn-january.csv", customers(chance, "jan", 1_500, has_rival=False))
    february = customers(chance, "feb", 1_000, has_rival=True)
    write("churn-february-customers.csv", february, without=["churned"])
    write("churn-february.csv", february)
    write("houses.csv", houses(chance, 1_500))
    write("houses-later.csv", houses(chance, 500))
    write("shop-products.csv", products := shop_products())
    write("shop-events.csv", events(chance, products))


if __name__ == "__main__":
    main()
