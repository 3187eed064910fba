"""The example page in a browser, on the shop that `fitserve demo` makes."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from app.cli import demo
from app.cli.remote import Remote
from tests.support.harness import ADMIN_KEY, ROOT, eventually, ok
from tests.support.shop import Shop

MARKUP = "<img src=x onerror=alert(1)>" + "W" * 60


@pytest.fixture
def origin():
    files = partial(SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


def test_the_example_shop(shared_server, client, browser, origin, monkeypatch):
    monkeypatch.setenv("FITSERVE_URL", str(client.base_url))
    monkeypatch.setenv("FITSERVE_KEY", ADMIN_KEY)
    demo.add_shop(Remote())
    shop = Shop(client, "demo-shop")
    ok(shop.patch({"item": "p0", "title": MARKUP}))
    token = ok(shop.post("tokens", user="visitor"))["token"]

    def titles(path="recommendations", **params):
        entries = ok(shop.get(path, n=6, fields="title", **params))["items"]
        return [x["attributes"]["title"] for x in entries]

    with shared_server("sqlite").second_api(cors_origins=origin) as server:
        address = f"/recommendations.html#service={server.url}&model={shop.model}&token={token}"
        page, sent, faults = browser.new_page(viewport={"width": 320, "height": 640}), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda x: x.post_data and sent.extend(x.post_data_json["rows"]))
        page.goto(origin + address)
        expect(page.locator("#trending .title")).to_have_text(titles("popular", days=7))
        expect(page.locator("#for-you .title")).to_have_text(titles())
        expect(page.locator("#buy-again")).to_be_hidden()

        # The page's process follows a rule that another one has stored.
        pins = [{"item": "p0", "position": 1}]
        ok(shop.put_rule("default", filters=["stock:>0"], pins=pins))
        eventually(lambda: Shop(server.client, shop.model).items() == shop.items())
        page.reload()
        first = page.locator("#for-you li").first
        expect(first.locator(".title")).to_have_text(MARKUP)
        expect(first.locator(".reason")).to_have_text("Our pick")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        first.locator(".title").dblclick()
        expect(page.locator("#product-title")).to_have_text(MARKUP)
        expect(page.locator("#similar .title").first).to_have_text(titles("similar", item="p0")[0])
        page.locator("#product-add").dblclick()
        page.get_by_role("button", name="Cart (1)").click()
        expect(page.locator("#together .reason").first).to_have_text(f"Goes with {MARKUP}")
        page.locator("#together .add").first.dblclick()
        expect(page.locator("#lines li")).to_have_count(2)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.get_by_label("Quantity").first.fill("3")

        # The first answer to the order is lost, so the customer sends it again.
        page.route("**/feedback", lambda route: (route.fetch(), route.abort()), times=1)
        page.get_by_role("button", name="Buy", exact=True).click()
        expect(page.get_by_role("alert")).to_have_text("Failed to fetch")
        page.get_by_role("button", name="Buy", exact=True).dblclick()
        expect(page.get_by_role("status")).to_have_text("Thank you for your order.")
        expect(page.locator("#buy-again li")).to_have_count(2)
        expect(page.locator("#buy-again .reason").last).to_have_text("You bought this before")

        assert [x["event"] for x in sent] == ["view", "cart", "cart", *["purchase"] * 4]
        assert sent[3:5] == sent[5:]
        assert [x["quantity"] for x in sent[5:]] == [3, 1]
        assert sent[0]["list"] == sent[3]["list"] != sent[4]["list"]
        assert not faults

        page.goto(origin.replace("127.0.0.1", "localhost") + address)
        expect(page.get_by_role("alert")).to_have_text("Failed to fetch")
        page.close()
    assert ok(client.delete(f"{shop.base}/users/visitor"))["feedback_deleted"] == 5
    ok(client.delete(shop.base), 204)
