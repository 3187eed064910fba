"""Whole jobs in the console, each from an empty service, with a reload and a double click."""

import os
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.conftest import new_database
from tests.support.console import MARKUP, PHONE
from tests.support.harness import ADMIN_KEY, PENGUINS, Server, ok
from tests.support.planted import film_rows, line_rows, rating_rows


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service")) as server:
        yield server
    assert not server.errors()


@pytest.fixture
def server(service):
    """Emptied, which takes a fraction of the time of a new start."""
    for kind, field in (("models", "name"), ("jobs", "id"), ("datasets", "id")):
        for item in listed(service, kind):
            ok(service.client.delete(f"/v1/{kind}/{item[field]}"), 204)
    return service


def listed(server, path):
    return ok(server.client.get(f"/v1/{path}"))["items"]


def test_from_a_messy_file_to_a_prediction_and_a_rollback(server, console):
    console.sign_in(server.url)
    console.sees("No models yet")
    # It has no header and a short row. With the first, its fourth column gives the last away.
    curve = [(x / 10, x % 2, 2000 + x % 9, (x / 10) ** 2) for x in range(-50, 51)]
    lines = [f"{x},{zone},{year},{y - 2 * x},{y}" for x, zone, year, y in curve]
    console.choose_file("顧客.csv", "\n".join([*lines[:40], "1,2", *lines[40:]]).encode())
    console.sees("Line 41")
    console.audit()
    console.click("Unreadable rows: skip")
    console.sees("101 rows · 5 columns", "no header")
    console.fill({"Column names": f"{MARKUP}, zone, year, tax, y"})
    expect(console.page.get_by_role("columnheader", name=MARKUP)).to_be_visible()
    assert listed(server, "datasets") == []
    console.double_click("Upload")

    expect(console.field("Model name")).to_have_value("model")
    console.sees("2000 to 2008")
    console.fill({"Family": "anomaly"})
    expect(console.field("Target")).to_have_value("")
    console.fill(
        {"Model name": "curve", "Family": "linear", "Type of zone": "category", "year": False}
    )
    console.click("Params")
    console.fill({"l2": "0.5", "degree": " "})
    console.page.reload()
    expect(console.field("Type of zone")).to_have_value("category")
    console.audit()
    console.double_click("Train")
    console.page.get_by_role("link", name=re.compile("^Train again without .*tax")).click()
    console.fill({MARKUP: True})
    expect(console.field("l2")).to_have_value("0.5")
    console.click("Train a new version", "Open version 2")
    assert (len(listed(server, "datasets")), len(listed(server, "jobs"))) == (1, 2)
    inputs = listed(server, "models/curve/versions")[0]["inputs"]
    assert [(x["name"], x["type"]) for x in inputs] == [(MARKUP, "number"), ("zone", "category")]

    console.click("Promote version 2")
    console.sees("version 2 is live")
    console.click("Diagnosis", "Diagnose")
    console.sees("too simple (high bias)")
    console.audit()
    console.click("Train this", "Open version 3", "Promote version 3")
    console.sees("version 3 is live")
    console.click("Report")
    console.fill({"Column": "zone"})
    expect(console.page.get_by_role("img", name="Prediction by zone")).to_be_visible()
    expect(console.card("Params")).to_contain_text("degree")
    expect(console.card("Params")).not_to_contain_text("tweedie_power")
    assert console.page.locator("main img").count() == 0

    console.click("Try it")
    console.fill({MARKUP: "3"})
    console.click("Predict")
    expect(console.page.locator("output")).to_have_text(re.compile(r"^(9|8\.9)"))
    console.sees("In 90% of such cases")
    runners = {"curl": ["bash", "-c"], "Python": [sys.executable, "-c"], "fetch": ["node", "-e"]}
    for language, command in runners.items():
        if language == "Python" or shutil.which(language.replace("fetch", "node")):
            console.fill({"Language": language})
            code, key = console.page.locator("pre").inner_text(), {"FITSERVE_KEY": ADMIN_KEY}
            assert b"interval" in subprocess.check_output([*command, code], env=os.environ | key)
    console.fill({MARKUP: "three"})
    console.click("Predict")
    console.sees("is not a number")
    expect(console.page.locator("output")).to_have_count(0)
    console.fill({MARKUP: " "})
    expect(console.page.locator("pre")).to_contain_text(f'"{MARKUP}":null')

    console.click("Versions")
    expect(console.page.locator("tr", has_text="Version 3")).to_contain_text("live")
    console.double_click("Roll back to version 2")
    console.click("Roll back to version 1")
    # Version 1 needs `tax`, which callers of version 2 do not send.
    expect(question := console.page.get_by_role("dialog")).to_contain_text("'tax'")
    expect(question).not_to_contain_text("force")
    console.audit()
    console.confirm("Cancel")
    assert ok(server.client.get("/v1/models/curve"))["aliases"] == {"live": 2}

    console.click("Delete version 1")
    console.confirm("Delete")
    expect(console.page.get_by_role("link", name="Version 1")).to_have_count(0)
    console.click("Overview", "顧客.csv")
    console.sees("A model named curve exists")
    console.click("Delete")
    console.confirm("Delete")
    expect(console.page.get_by_role("alert")).to_contain_text("curve")
    console.go("models/curve/versions")
    console.click("Delete curve")
    console.confirm("Delete")
    console.sees("No models yet")


def test_by_keyboard_alone(server, console):
    page = console.page

    def reach(control):
        expect(control).to_be_attached()
        for _ in range(150):
            if control.evaluate("x => x === document.activeElement"):
                return
            is_below = control.evaluate(
                "x => document.activeElement.compareDocumentPosition(x) & 4"
            )
            page.keyboard.press("Tab" if is_below else "Shift+Tab")
        raise AssertionError(f"Tab never reaches {control}")

    def press(*names, times=1):
        for name in names:
            reach(console.control(name))
            for _ in range(times):
                page.keyboard.press("Enter")

    def enter(label, text):
        reach(console.field(label))
        page.keyboard.press("Control+a")
        page.keyboard.type(text)

    # Set up early, as the browser takes a moment until it hands its file dialog over.
    page.on("filechooser", lambda chooser: chooser.set_files(PENGUINS))
    page.goto(server.url)
    enter("Key", f"{ADMIN_KEY}\n")
    reach(page.locator(".drop input"))
    page.keyboard.press("Space")
    console.sees("344 rows")
    # Twice is the keyboard's double click.
    press("Upload", times=2)
    enter("Target", "species")
    enter("Family", "tree")
    reach(console.field("year"))
    page.keyboard.press("Space")
    page.reload()
    press("Train", times=2)
    press("Open version 1")
    console.sees("Predicts “species” (Adelie or Chinstrap or Gentoo) from 6 columns")
    assert (len(listed(server, "datasets")), len(listed(server, "jobs"))) == (1, 1)

    press("Try it")
    for label, text in {"island": "Biscoe", "bill_depth_mm": "14", "bill_length_mm": "50"}.items():
        enter(label, text)
    enter("flipper_length_mm", "225\n")
    expect(page.locator("output")).to_have_text("Gentoo")

    press("Keys")
    enter("Name", "website\n")
    secret = page.locator(".notice code").inner_text()
    assert (
        server.client.get("/v2", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    )
    enter("Only these models", "no such name\n")
    expect(page.get_by_role("alert")).to_be_visible()
    console.sees_no(secret)
    press("Revoke website")
    reach(page.get_by_role("dialog").get_by_role("button", name="Revoke"))
    page.keyboard.press("Enter")
    console.sees("revoked")


def test_a_second_month_on_postgres_with_two_api_processes(console, tmp_path):
    rows = [x | {"order_id": f"o{i}"} for i, x in enumerate(line_rows(480))]
    first, second = rows[::2], rows[1::2]
    with new_database("postgres") as url, Server(tmp_path, url, "--workers", "2") as server:
        console.sign_in(server.url)
        console.upload("orders.csv", first)
        console.fill({"Target": "y", "Family": "tree"})
        console.click("Train", "Open version 1", "Train again")
        console.fill({"Family": "linear"})
        console.click("Train a new version", "Open version 2", "Files")

        console.choose_file("march.csv", second, "Upload a file")
        expect(console.field("Data")).to_contain_text("march.csv")
        console.fill({"order_id": True, "Prediction interval": "90%"})
        console.double_click("Score")
        console.sees("240 rows are ready")
        scored = pl.read_csv(console.download("Download"))
        assert scored.columns == ["order_id", "prediction", "interval_low", "interval_high"]
        for purpose, verb, result in (
            ("measure", "Evaluate", "Version 2 on 240 rows"),
            ("compare", "Compare", "Version 2 is better"),
        ):
            console.go("models/orders/2/files")
            console.fill({"Search for data": "MARCH", "Data": "march.csv", "Purpose": purpose})
            console.click(verb)
            console.sees(result)
            console.audit()
        assert len(listed(server, "jobs?kind=score")) == 1

        console.go("models/orders/live")
        console.fill({"Key field": "order_id"})
        console.click("Turn the log on")
        console.sees("What really happened")
        console.click("Versions")
        expect(console.page.locator("tr", has_text="Version 2")).to_contain_text("★")
        console.fill({"Try it as": "a shadow"})
        console.click("Start the shadow")
        console.sees("End the shadow")
        # Each process follows a change within a second.
        console.page.wait_for_timeout(1_000)
        server.client.predict("orders", second)
        console.click("Live")
        console.choose_file(
            "outcomes.csv", [x | {"y": x["y"] + 50} for x in second], "Upload outcomes"
        )
        console.sees("Stored 240 outcomes")
        console.page.reload()
        console.sees("240 predictions, 240 with an outcome", "Shadow: version 2", "o479")
        console.fill({"Break down by": "x"})
        expect(console.page.get_by_role("region", name="Version 1 by x")).to_be_visible()
        console.audit()
        console.click("Models", "Worse than promised", "Versions")

        # Someone else promotes.
        ok(server.client.put("/v1/models/orders/aliases/live", json={"version": 2}))
        console.sees("version 2 is live", "Roll back to version 1")
        console.click("Schedule")
        console.fill({"When": "as a cron"})
        console.fill({"Cron expression": "* * * * * */2"})
        console.click("Start the schedule")
        console.sees("Uploads named “orders.csv”")
        console.click("Overview", "orders.csv", "Add rows")
        console.choose_file("april.csv", second)
        console.click("Upload")
        console.sees("480 rows · 3 columns", "an earlier dataset")
        console.go("models/orders/schedule")
        console.sees("Its version went live.", "version 3 is live")
        console.audit()
        assert not server.errors()


def test_a_shop_on_a_phone(server, console):
    console.page.set_viewport_size(PHONE)
    twins = [server.client.upload(film_rows()[:x], name="films.csv")["id"] for x in (60, 50)]
    console.sign_in(server.url)
    console.click("Other ways to start")
    console.fill({"Name of the recommender": "films", "Catalog": "films.csv · 60 rows"})
    console.click("Create recommender", "Feedback", "From a table")
    console.choose_file("ratings.csv", ratings := rating_rows(), "Upload a file")
    expect(console.field("Table of events")).not_to_have_value("")
    console.double_click("Apply")
    console.sees(f"Stored {len(ratings):,} rows")
    console.audit()
    console.click("Train")
    expect(console.field("Attributes of items")).to_contain_text("the model's own")
    console.click("Params")
    console.fill({"iterations": "2", "factors": "4"})
    console.click("Train a new version", "Open version 1", "Train again")
    expect(console.field("Attributes of items")).to_have_value(twins[0])
    console.fill({"Attributes of items": "as the live version: films.csv · 60 rows"})

    console.click("Rules", "New rule", "Add a filter", "Add a pin")
    console.fill({"Name": "default", "List only": "year:>=1990", "Pin the item": "f58"})
    console.audit()
    console.click("Save the rule")
    console.sees("Pins f58 at position 1")
    console.click("Catalog")
    console.fill({"Item": "f58"})
    console.click("Find")
    console.card("Items").get_by_label("title").fill(MARKUP)
    console.click("Save the item")
    console.sees("It is saved")
    console.page.reload()
    console.click("Lists")
    console.fill({"User": "u1"})
    console.click("Show")
    answer = ok(server.client.get("/v1/models/films/recommendations?user=u1"))
    shown = console.card("Recommended").locator("tbody td:first-child")
    expect(shown).to_have_text([x["item"] for x in answer["items"]])
    console.sees(MARKUP, "Pinned by a rule", "Their history")
    console.audit()

    click = {"user": "u1", "item": "f58", "rating": 5, "list": answer["list"]}
    ok(server.client.post("/v1/models/films/feedback", json={"rows": [click]}))
    console.click("Live")
    expect(console.page.get_by_role("region", name="Clicks for each")).to_contain_text("33.3%")
    console.click("Lists", "Write the lists")
    assert len(pl.read_csv(console.download("Download"))) == 800
    console.go("models/films/feedback")
    console.fill({"User to erase": "u1"})
    console.click("Erase the user")
    console.confirm("Erase")
    console.sees("“u1” is erased", "version 1 of films")
    console.click("Keys")
    console.audit()
