"""Rate limits, and what a browser can read of them."""

import asyncio
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.access.rates import RateLimiter
from app.api.application import create_application
from app.errors import TooLarge, TooMany
from app.settings import Settings
from tests.support.harness import ok, refused
from tests.support.shop import Shop


@given(
    limit=st.integers(3, 12),
    steps=st.lists(st.tuples(st.floats(0, 25), st.integers(1, 3)), min_size=10, max_size=40),
)
def test_retry_after_is_the_first_second_with_room(limit, steps):
    clock = SimpleNamespace(time=lambda: now)
    now, rates = 1.8e9 + 0.123, RateLimiter()
    with patch("limits.storage.memory.time", clock):
        for pause, cost in steps:
            now += pause
            try:
                rates.spend(limit, "caller", cost)
            except TooMany as refusal:
                now += refusal.retry_after - 1
                with pytest.raises(TooMany):
                    rates.spend(limit, "caller", cost)
                now += 1
                rates.spend(limit, "caller", cost)


def test_no_wait_is_promised_to_a_batch_that_never_fits():
    with pytest.raises(TooLarge, match="fewer"):
        RateLimiter().spend(120, "caller", 121)


def test_tokens_count_against_their_keys_rate(client, connect):
    shop, key = Shop(client).train(), client.new_key("engage", requests_per_minute=3)
    own = Shop(connect(client.base_url, key["key"]), shop.model)
    browser = Shop(connect(client.base_url, ok(own.post("tokens"))["token"]), shop.model)
    # A new minute may begin among them, and let one more pass.
    answers = [browser.get("popular") for _ in range(4)]
    ok(answers[0])
    refused(answers[-1], 429, "rate_limited", f" {answers[-1].headers['Retry-After']} s")


def test_a_browser_may_send_and_read_every_header(tmp_path):
    origin, sent = "http://localhost:3000", "idempotency-key,last-event-id,x-request-id"
    service = SimpleNamespace(settings=Settings(data_dir=tmp_path, cors_origins=origin))
    transport = httpx.ASGITransport(create_application(service))

    def ask(method, path, headers):
        request = httpx.Request(method, f"http://localhost{path}", headers=headers)
        return asyncio.run(transport.handle_async_request(request))

    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": sent}
    preflight = ask("OPTIONS", "/v1/linear/m/train", asked | {"Origin": origin})
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (200, sent)
    answer = ask("GET", "/docs", {"Origin": origin})
    assert answer.headers["Access-Control-Expose-Headers"] == "*"
    assert ask("OPTIONS", "/v1/jobs", asked | {"Origin": "http://localhost:1"}).status_code == 400
