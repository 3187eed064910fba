"""Keys and roles."""

import re
import subprocess

import pytest

from tests.support.harness import ADMIN_KEY, FITSERVE, Server, fresh, ok, refused
from tests.support.planted import line_rows

ROLES = ["predict", "engage", "train", "admin"]
OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}


def role_for(method, path):
    """The rules of the manual, written apart from what the routes declare."""
    if (method, path) == ("get", "/v1/models/{model}/feedback"):
        return "train"
    if (
        path == "/v1/models/{model}/history"
        or re.search(r"/(feedback|items|tokens|outcomes|rules)\b", path)
        or (path.endswith("/users") and method == "patch")
    ):
        return "engage"
    if (
        method == "delete"
        or path.startswith("/v1/keys")
        or (method, path[-9:]) == ("post", "/versions")
    ):
        return "admin"
    if re.search(
        r"/(current|predict|schema|recommendations|similar|together|popular|invocations|ping|health|version)$",
        path,
    ) or path.startswith("/v2"):
        return "predict"
    return "train"


def test_every_route_refuses_a_missing_key_and_each_lower_role(api, connect):
    callers = {role: connect(api.base_url, api.new_key(role)["key"]) for role in ROLES}
    elsewhere = connect(api.base_url, api.new_key("admin", models=["other"])["key"])
    anonymous, stranger = connect(api.base_url, None), connect(api.base_url, "x" * 40)
    paths = ok(anonymous.get("/openapi.json"))["paths"]
    assert len(paths) > 25
    for template, methods in paths.items():
        path = re.sub(r"\{\w+\}", "absent", template)
        for method in methods:
            if template in OPEN:
                ok(anonymous.request(method, path))
                continue
            assert anonymous.request(method, path).status_code == 401
            assert stranger.request(method, path).status_code == 401
            if template == "/v1/sessions":
                # It takes the code of a link, and no key.
                assert {x.request(method, path).status_code for x in callers.values()} == {401}
                continue
            lowest = ROLES.index(role_for(method, template))
            for rank, role in enumerate(ROLES):
                status = callers[role].request(method, path).status_code
                assert (status == 403) == (rank < lowest), (role, method, template, status)
                assert status < 500
            if "{model}" in template or template.startswith(
                ("/v1/keys", "/metrics", "/v1/datasets/ext")
            ):
                assert elsewhere.request(method, path).status_code == 403


def test_a_limited_key_reaches_only_its_own(api, connect):
    mine, theirs = fresh(), fresh()
    versions = {x: api.train("linear", x, rows=line_rows(), target="y") for x in (mine, theirs)}
    limited = connect(api.base_url, api.new_key("train", models=[mine])["key"])
    uploaded = limited.upload(line_rows())["id"]

    def listed(what, field):
        return {item[field] for item in ok(limited.get(f"/v1/{what}"))["items"]}

    assert listed("models", "name") == listed("jobs", "model") == {mine}
    assert listed("datasets", "id") == {uploaded, versions[mine]["dataset"]}
    foreign, job = versions[theirs]["dataset"], versions[theirs]["job"]
    for path in (
        f"datasets/{foreign}",
        f"datasets/{foreign}/rows",
        f"jobs/{job}",
        f"jobs/{job}/events",
    ):
        assert limited.get(f"/v1/{path}").status_code == 404
    refused(limited.submit("linear", mine, dataset=foreign, target="y"), 404, "dataset_not_found")


def test_a_revoked_key_stops_at_once(api, connect):
    key = api.new_key("train", name="ci")
    caller = connect(api.base_url, key["key"])
    ok(caller.get("/v1/models"))
    ok(api.delete(f"/v1/keys/{key['id']}"), 204)
    refused(caller.get("/v1/models"), 401, "key_invalid")
    assert key["key"] not in api.get("/v1/keys").text


def test_the_first_start_makes_a_private_key_that_a_setting_replaces(tmp_path, connect):
    with Server(tmp_path, None, "--no-worker", admin_key=None) as server:
        data = server.settings["data_dir"]
        assert (data / "admin.key").stat().st_mode & 0o777 == 0o600
        key = subprocess.check_output(
            [FITSERVE, "key"], env=server.environment(), text=True
        ).strip()
        admin = connect(server.url, key)
        (own,) = ok(admin.get("/v1/keys"))["items"]
        refused(admin.delete(f"/v1/keys/{own['id']}"), 409, "last_admin_key")
        for path in (*data.glob("fitserve.db*"), server.log):
            assert key.encode() not in path.read_bytes()
        server.settings["admin_key"] = ADMIN_KEY
        server.restart()
        ok(server.client.get("/v1/keys"))
        refused(admin.get("/v1/keys"), 401, "key_invalid")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("key", [None, "too-short"])
def test_postgres_needs_a_long_admin_key(tmp_path, database_url, key):
    server = Server(tmp_path, database_url, admin_key=key).launch()
    assert server.process.wait(60) != 0
    assert "FITSERVE_ADMIN_KEY" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()
