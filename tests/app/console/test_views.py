"""Each family's views, and what the console does between pages."""

import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from models.metrics import METRICS
from tests.support.console import PHONE
from tests.support.harness import ROOT, Server, eventually, fresh, ok
from tests.support.planted import ENDLESS, PLANTED, line_rows
from tests.support.sounds import sound_rows

QUICK = {"split": {"folds": 0}, "refit": False}


def show(console, client, address):
    console.sign_in(client.base_url)
    console.go(address)


@pytest.mark.parametrize(
    ("family", "heading", "scheme"),
    [
        ("kmeans", "Elbow", "light"),
        ("anomaly", "Threshold", "dark"),
        ("pca", "Explained variance", "light"),
        ("rl", "Actions", "dark"),
    ],
)
def test_a_familys_views_on_a_phone(client, console, family, heading, scheme):
    case = next(case for case in PLANTED if case.family == family)
    client.train(family, model := fresh(), **case.body(client) | QUICK)
    console.page.set_viewport_size(PHONE)
    if console.page.context.browser.browser_type.name == "chromium":
        console.page.emulate_media(color_scheme=scheme)
    show(console, client, f"models/{model}")
    console.sees("On rows it did not learn from")
    console.click("Report")
    console.sees(heading)
    console.audit()
    console.click("Try it", "Predict")
    expect(console.page.locator("output")).to_be_visible()
    if family != "rl":
        console.click("Drift")
        console.sees("Served rows beside")
    # Its own request, as the form holds it, is one that the service takes.
    console.click("Train again", "Train a new version")
    console.sees("Version 2 is ready")
    first, second = ok(client.get(f"/v1/models/{model}/versions"))["items"][::-1]
    assert first["request"] | {"numbering": None} == second["request"] | {"numbering": None}


def test_training_again_keeps_a_param_that_null_turned_off(client, console):
    params = {"early_stopping_rounds": None, "n_estimators": 5}
    first = client.train("xgboost", model := fresh(), rows=line_rows(), target="y", params=params)
    show(console, client, f"models/{model}/train")
    expect(console.field("early_stopping_rounds")).to_have_value("null")
    expect(console.field("max_depth")).to_have_attribute("placeholder", "")
    console.click("Train a new version")
    console.sees("Version 2 is ready")
    assert ok(client.get(f"/v1/models/{model}/versions/2"))["request"] == first["request"]


def test_a_tree_and_a_threshold_say_what_the_version_does(client, console):
    name, long = "the customer's contract at the time", "renewed monthly by direct debit"
    rows = [
        {name: [long, "yearly", "two years"][i % 3], "x": i % 50, "y": (i % 3 == 0) != (i % 7 == 0)}
        for i in range(600)
    ]
    version = client.train("tree", model := fresh(), rows=rows, target="y", threshold=0.37, **QUICK)
    console.page.set_viewport_size(PHONE)
    show(console, client, f"models/{model}/report")
    expect(console.card("The tree")).to_contain_text(f"{name} is {long}")
    card, figures = console.card("Threshold"), version["metrics"]["test"]
    expect(card).to_contain_text("0.37, as this version has it")
    expect(card.locator("dd")).to_have_text([f"{figures[x]:.1%}" for x in ("precision", "recall")])
    console.audit()


def test_coefficients_compare_whatever_the_units(client, console):
    rows = [{"tiny": i % 7 / 1e4, "huge": i % 11 * 1e4} for i in range(154)]
    rows = [x | {"y": 1e3 * x["tiny"] + x["huge"] / 1e4} for x in rows]
    client.train("linear", model := fresh(), rows=rows, target="y", params={"l2": 0})
    show(console, client, f"models/{model}/report")
    # The deviations of 0 to 10 and of 0 to 6 are √10 and 2.
    expect(console.card("Coefficients").locator(".bars")).to_have_text("huge3.16tiny0.2")


def test_misclassified_sounds_can_be_heard(client, console):
    rows = [x | {"label": "ab"[i // 3 % 2]} for i, x in enumerate(sound_rows(60))]
    dataset = client.upload(rows, types="audio:audio")["id"]
    params = {"epochs": 1, "augment": {"noise": 0.1}}
    client.train("conv", model := fresh(), dataset=dataset, params=params, **QUICK)
    show(console, client, f"models/{model}/report")
    sound = console.card("Misclassified sounds").locator("audio").first
    assert 0.2 <= eventually(lambda: sound.evaluate("x => x.duration || 0")) <= 0.3
    console.click("Train again", "Preview the augmentation")
    expect(console.page.locator(".gallery audio")).to_have_count(5)
    console.audit()


def test_a_live_loss_and_a_cancel(client, console):
    job = client.submit("linear", fresh(), rows=line_rows(), target="y", params=ENDLESS).json()
    show(console, client, f"jobs/{job['id']}")
    expect(console.page.get_by_role("img", name="Cost by Step")).to_be_visible()
    console.double_click("Cancel")
    console.sees("cancelled")
    expect(console.page.get_by_role("dialog")).to_have_count(0)


def test_an_upload_that_ends_elsewhere_leaves_that_page_alone(client, console):
    show(console, client, "datasets")
    held = []
    console.page.route(re.compile(r"/v1/datasets\?.*name="), lambda route: held.append(route))
    console.choose_file("slow.csv", line_rows())
    console.click("Upload", "Keys")
    console.fill({"Name": "website"})
    console.click("Create key")
    console.sees("shown only once")
    held[0].continue_()
    console.sees("slow.csv is uploaded", "shown only once")


def test_a_train_key_is_offered_only_what_it_may_do(client, console):
    client.train("linear", model := fresh(), rows=line_rows(), target="y")
    console.page.goto(str(client.base_url))
    console.fill({"Key": client.new_key("predict")["key"]})
    console.click("Sign in")
    console.sees("needs a train or admin key")
    console.sign_in(client.base_url, client.new_key("train", models=[model])["key"])
    console.click(model, "Versions")
    console.sees("Aliases")
    console.sees_no(re.compile("Delete|Keys"))
    console.go("models/absent")
    expect(console.page.get_by_role("alert")).to_contain_text("not for the model")


def test_the_link_on_a_terminal_works_once_and_ends_at_sign_out(tmp_path, console):
    server, (terminal, tty) = Server(tmp_path, None, "--no-worker"), pty.openpty()
    with server.client, open(terminal) as screen:
        server.process = subprocess.Popen(
            server.command, env=server.environment(), stdout=tty, start_new_session=True
        )
        os.close(tty)
        try:
            link = next(line.strip() for line in screen if "sign-in" in line)
            console.page.goto(link)
            console.sees("No models yet")
            assert "sign-in" not in console.page.url
            session = {
                "Authorization": f"Bearer {console.page.evaluate('sessionStorage.getItem(`key`)')}"
            }
            console.click("Sign out")
            expect(console.field("Key")).to_be_visible()
            assert server.client.get("/v1/models", headers=session).status_code == 401
            console.page.goto(link)
            console.sees("unknown, used up or revoked")
            console.audit()
        finally:
            server.stop()


def test_the_page_may_run_only_its_own_scripts(client):
    policy = client.get("/").headers["content-security-policy"]
    assert ("script-src 'self';" in policy, "unsafe" in policy) == (True, False)


def test_every_metric_has_its_name_and_direction():
    source = (ROOT / "app/console/src/text/metrics.ts").read_text()
    kinds = dict(re.findall(r'^  (\w+): \[\s*"[^"]+",\s*"([a-z ]+)"', source, re.M))
    assert kinds.keys() >= METRICS.keys()
    judged = {name: x for name, x in METRICS.items() if not kinds[name].startswith("plain")}
    assert {name: kinds[name] != "error" for name in judged} == {
        name: x.higher_is_better for name, x in judged.items()
    }
