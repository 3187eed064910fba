"""The console in a real browser. Any error in the browser's log fails a test."""

import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.harness import ADMIN_KEY, FITSERVE, Server, eventually, to_csv
from tests.support.planted import ENDLESS, PLANTED, line_rows, rating_rows

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "dialog",
        lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append("alert"),
    )
    yield page
    page.close()
    assert faults == []


def sign_in(page, url):
    page.goto(url)
    page.get_by_label("Key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Models", exact=True)).to_be_visible()


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def drop(page, name, rows):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": to_csv(rows)}
    )
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def test_from_an_empty_service_to_a_prediction_a_rollback_and_a_recommendation(tmp_path, page):
    with Server(tmp_path) as server:
        policy = server.client.get("/").headers["content-security-policy"]
        assert "script-src 'self';" in policy
        assert "unsafe" not in policy
        sign_in(page, server.url)
        expect(page.get_by_text("No models yet")).to_be_visible()
        drop(
            page,
            "curve.csv",
            [{MARKUP: x / 10, "zone": x % 2, "y": (x / 10) ** 2} for x in range(-50, 51)],
        )
        expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
        page.get_by_label("Type of zone").select_option("category")
        page.get_by_label("Family").select_option("linear")
        page.get_by_text("Params", exact=True).click()
        page.get_by_label("l2", exact=True).fill("0.5")
        click(page, "Train")
        click(page, "Open version 1", "link")
        expect(page.locator(".bars").get_by_text(MARKUP).first).to_be_visible()
        page.get_by_label("With the column").select_option("zone")
        expect(page.get_by_role("img", name="Prediction by zone")).to_be_visible()
        assert page.locator("main img").count() == 0
        first = server.client.get("/v1/models/curve/versions/1").json()
        assert (first["params"]["l2"], first["inputs"][1]["type"]) == (0.5, "category")

        click(page, "Diagnosis", "link")
        click(page, "Diagnose")
        expect(page.get_by_text("high bias", exact=True)).to_be_visible()
        click(page, "Train this")
        click(page, "Open version 2", "link")
        click(page, "Try it", "link")
        page.get_by_label(MARKUP).fill("3")
        click(page, "Predict")
        expect(page.locator("output")).to_have_text(re.compile(r"^(9|8\.9|9\.0)"))
        for language, command in (
            ("curl", ["bash", "-c"]),
            ("Python", [FITSERVE.replace("fitserve", "python"), "-c"]),
        ):
            page.get_by_label("Language").select_option(language)
            printed = subprocess.check_output(
                [*command, page.locator("pre").inner_text()],
                env=os.environ | {"FITSERVE_KEY": ADMIN_KEY},
                text=True,
            )
            assert "predictions" in printed

        click(page, "Promote version 2")
        expect(page.get_by_text("version 2 is live")).to_be_visible()
        click(page, "Roll back")
        expect(page.get_by_text("version 1 is live")).to_be_visible()

        click(page, "Data", "link")
        drop(page, "films.csv", rating_rows())
        click(page, "Train")
        click(page, "Open version 1", "link")
        click(page, "Recommendations", "link")
        page.get_by_label("User").fill("u1")
        page.keyboard.press("Enter")
        listed = server.client.get("/v1/models/films/recommendations?user=u1").json()["items"]
        card = page.locator(".card", has_text="Recommended for u1")
        expect(card.locator("tbody td:first-child")).to_have_text([x["item"] for x in listed])
        expect(page.get_by_text("Their history")).to_be_visible()


def test_a_live_loss_a_cancel_and_keys(client, page):
    job = client.submit("linear", "watched", rows=line_rows(), target="y", params=ENDLESS).json()
    sign_in(page, str(client.base_url))
    page.goto(f"{client.base_url}#/jobs/{job['id']}")
    expect(page.get_by_role("img", name="Cost by Step")).to_be_visible()
    click(page, "Cancel")
    expect(page.get_by_text("cancelled")).to_be_visible()

    click(page, "Keys", "link")
    page.get_by_label("Name").fill("website")
    click(page, "Create key")
    headers = {"Authorization": f"Bearer {page.locator('code').inner_text()}"}
    assert client.get("/v2", headers=headers).status_code == 200
    click(page, "Revoke website")
    expect(page.get_by_text("revoked").first).to_be_visible()
    eventually(lambda: client.get("/v2", headers=headers).status_code == 401)


@pytest.mark.parametrize(
    ("family", "heading"),
    [
        ("tree", "The tree"),
        ("kmeans", "Elbow"),
        ("logistic", "Threshold"),
        ("anomaly", "Threshold"),
        ("pca", "Explained variance"),
        ("rl", "Params"),
        ("conv", "Misclassified images"),
    ],
)
def test_each_familys_own_view(client, page, family, heading):
    case = next(case for case in PLANTED if case.family == family)
    brief = {"params": {"epochs": 1, "filters": [4]}} if family == "conv" else {}
    client.train(family, f"shown-{family}", **case.body(client) | brief, refit=False)
    sign_in(page, str(client.base_url))
    page.goto(f"{client.base_url}#/models/shown-{family}")
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()
    click(page, "Drift", "link")
    expect(page.get_by_text("Nothing to compare yet")).to_be_visible()


def test_the_link_on_a_terminal_works_once(tmp_path, page):
    server, (terminal, tty) = Server(tmp_path, None, "--no-worker"), pty.openpty()
    with server.client, open(terminal) as screen:
        server.process = subprocess.Popen(
            server.command, env=server.environment(), stdout=tty, start_new_session=True
        )
        os.close(tty)
        try:
            link = next(line.strip() for line in screen if "sign-in" in line)
            page.goto(link)
            expect(page.get_by_text("No models yet")).to_be_visible()
            assert "sign-in" not in page.url
            again = server.client.post(
                "/v1/sessions", headers={"Authorization": f"Bearer {link.split('/')[-1]}"}
            )
            assert again.status_code == 401
        finally:
            server.stop()
