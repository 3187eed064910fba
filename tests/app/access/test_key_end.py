"""What a key made ends when the key does."""

from app.access import keys, sign_in
from app.db import schema
from app.db.database import Database, bump_revision
from app.settings import Settings
from app.startup import prepare
from tests.support.drill import open_database
from tests.support.harness import ADMIN_KEY, eventually, fresh, ok, refused
from tests.support.planted import ENDLESS, line_rows
from tests.support.shop import Shop


def endless_job(api):
    request = {"rows": line_rows(), "target": "y", "params": ENDLESS}
    return ok(api.submit("linear", fresh(), **request), 202)


def test_expiry_ends_tokens_and_schedules_but_no_job(shared_server, connect):
    server = shared_server("sqlite")
    api, shop = server.client, Shop(server.client).train()
    key = api.new_key("train", ttl_seconds=600)
    own = Shop(connect(api.base_url, key["key"]), shop.model)
    token = ok(own.post("tokens", ttl_seconds=86_400))
    assert token["expires_at"] == key["expires_at"]
    assert ok(own.post("tokens", ttl_seconds=5))["expires_at"] < key["expires_at"]
    browser = Shop(connect(api.base_url, token["token"]), shop.model)
    ok(browser.get("popular"))
    ok(own.api.put(f"{shop.base}/schedule", json={"cron": "@yearly", "dataset": "d"}))
    job = endless_job(own.api)

    database = open_database(server)
    with database.exclusive() as connection:
        this = schema.keys.update().filter_by(id=key["id"])
        connection.execute(this.values(expires_at=schema.now()))
        bump_revision(connection)
    database.engine.dispose()
    assert "expired" in ok(shop.get("schedule"))["stopped_reason"]
    eventually(lambda: browser.get("popular").status_code == 401)
    assert api.job(job)["state"] in ("queued", "running")
    ok(api.post(f"/v1/jobs/{job['id']}/cancel"))


def test_revoking_cancels_the_keys_jobs_and_leaves_its_successor(api, connect):
    key = api.new_key("admin")
    own = connect(api.base_url, key["key"])
    done = own.train("linear", fresh(), rows=line_rows(), target="y")["job"]
    successor, job, other = own.new_key("admin"), endless_job(own), endless_job(api)
    ok(connect(api.base_url, successor["key"]).delete(f"/v1/keys/{key['id']}"), 204)
    assert (api.job(job)["state"], api.job({"id": done})["state"]) == ("cancelled", "succeeded")
    assert api.job(other)["state"] in ("queued", "running")
    ok(connect(api.base_url, successor["key"]).post(f"/v1/jobs/{other['id']}/cancel"))


def test_a_process_that_has_not_heard_of_a_revocation_starts_nothing(server, connect):
    key = server.client.new_key("admin")
    own, database = connect(server.url, key["key"]), open_database(server)
    ok(own.get("/v1/models"))
    database.execute(schema.keys.update().filter_by(id=key["id"]).values(revoked_at=schema.now()))
    database.engine.dispose()
    refused(own.submit("linear", fresh(), rows=line_rows(), target="y"), 401, "key_invalid")
    refused(own.post("/v1/keys", json={"role": "admin"}), 401, "key_invalid")


def test_a_key_outlives_no_maker_but_the_consoles(server, connect):
    # The name is that of the console's key, and gives none of its rights.
    key = server.client.new_key("admin", name="console", ttl_seconds=600)
    own = connect(server.url, key["key"])
    for ttl in (None, 6_000):
        assert own.new_key("admin", ttl_seconds=ttl)["expires_at"] == key["expires_at"]
    assert own.new_key("admin", ttl_seconds=5)["expires_at"] < key["expires_at"]

    database = open_database(server)
    session = ok(connect(server.url, sign_in.new_code(database)).post("/v1/sessions"), 201)
    database.engine.dispose()
    assert connect(server.url, session["key"]).new_key("predict")["expires_at"] is None


def test_rotation_ends_the_operators_keys_alone(tmp_path):
    prepare(settings := Settings(data_dir=tmp_path, admin_key=ADMIN_KEY), with_admin_key=True)
    database = Database(settings)
    session = sign_in.redeem(database, sign_in.new_code(database).encode())
    made = keys.create(database, keys.KeyRequest(role="train"), session.id)
    keys.ensure_admin_key(database, Settings(data_dir=tmp_path, admin_key=ADMIN_KEY * 2))
    with database.read() as connection:
        left = keys.principals(connection).keys()
    database.engine.dispose()
    assert left == {keys.digest(x.encode()) for x in (made.key, ADMIN_KEY * 2)}


def test_signing_out_ends_a_session_but_not_its_work(server, connect):
    database = open_database(server)
    session = ok(connect(server.url, sign_in.new_code(database)).post("/v1/sessions"), 201)
    database.engine.dispose()
    own, admin = connect(server.url, session["key"]), server.client
    assert ok(own.get("/v1/sessions/current")) == {
        "role": "admin",
        "models": None,
        "from_link": True,
    }
    own.train("linear", model := fresh(), rows=line_rows(), target="y")
    ok(own.put(path := f"/v1/models/{model}/schedule", json={"cron": "0 0 29 2 *"}))
    job = endless_job(own)
    ok(own.delete("/v1/sessions/current"), 204)
    refused(own.get("/v1/models"), 401, "key_invalid")
    assert ok(admin.get(path))["stopped_reason"] is None
    assert ok(admin.post(f"/v1/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    refused(admin.delete("/v1/sessions/current"), 409, "not_a_session")
