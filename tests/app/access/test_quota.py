"""A key's storage quota."""

import lzma
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.access import keys
from app.db import blobs, schema
from app.db.database import Database
from app.db.paging import Paging
from app.settings import Settings
from app.startup import prepare
from tests.support.harness import ROOT, fresh, ok, refused
from tests.support.planted import line_rows


class Tenant:
    def __init__(self, admin, connect, quota):
        self._admin, self.key = admin, admin.new_key("train", max_storage_bytes=quota)
        self.api = connect(admin.base_url, self.key["key"])

    def used(self):
        listed = ok(self._admin.get("/v1/keys"))["items"]
        return next(x["storage_bytes"] for x in listed if x["id"] == self.key["id"])

    def allow(self, quota):
        changed = self._admin.patch(f"/v1/keys/{self.key['id']}", json={"max_storage_bytes": quota})
        assert ok(changed)["max_storage_bytes"] == quota


def test_a_quota_holds_for_all_that_is_stored_until_it_is_deleted(api, connect):
    tenant, model = Tenant(api, connect, 2**40), fresh()
    dataset = tenant.api.upload(line_rows())["id"]
    size, request = tenant.used(), {"dataset": dataset, "target": "y"}
    tenant.allow(size)
    refused(tenant.api.try_upload(line_rows()), 403, "quota_exceeded", f"{size:,}")
    refused(tenant.api.submit("linear", model, **request), 403, "quota_exceeded")

    tenant.allow(size + 1)
    assert (
        ok(tenant.api.submit("linear", model, 60, **request))["error"]["code"] == "quota_exceeded"
    )
    refused(api.get(f"/v1/models/{model}"), 404, "model_not_found")
    assert tenant.used() == size

    tenant.allow(None)
    tenant.api.train("linear", model, **request)
    with_version = tenant.used()
    assert with_version > size
    score = f"/v1/models/{model}/score?wait=60"
    scored = ok(tenant.api.post(score, json={"dataset": dataset}))
    tenant.allow(with_version + scored["result"]["bytes"] + 1)
    assert (
        ok(tenant.api.post(score, json={"dataset": dataset}))["error"]["code"] == "quota_exceeded"
    )
    for path, left in (
        (f"jobs/{scored['id']}", with_version),
        (f"models/{model}", size),
        (f"datasets/{dataset}", 0),
    ):
        ok(api.delete(f"/v1/{path}"), 204)
        assert tenant.used() == left


def test_uploads_side_by_side_cannot_pass_it_together(api, connect):
    tenant = Tenant(api, connect, None)
    tenant.api.upload(line_rows())
    tenant.allow(3 * tenant.used())
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(tenant.api.try_upload, [line_rows()] * 6)
    assert sorted(x.status_code for x in answers) == [201] * 2 + [403] * 4


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/frozen/*.xz")), ids=lambda x: x.stem)
def test_what_an_earlier_release_stored_counts(tmp_path, path):
    (tmp_path / "fitserve.db").write_bytes(lzma.decompress(path.read_bytes()))
    prepare(settings := Settings(data_dir=tmp_path), with_admin_key=False)
    database, expected = Database(settings), {}
    owners = sa.union(
        sa.select(schema.datasets.c["key_id", "blob_id"]),
        sa.select(schema.jobs.c["key_id", "blob_id"]).where(schema.jobs.c.blob_id.is_not(None)),
        sa.select(schema.jobs.c.key_id, schema.versions.c.blob_id).where(
            schema.jobs.c.id == schema.versions.c.job_id
        ),
    )
    for key_id, blob_id in database.query(owners):
        size = sum(map(len, blobs.read_parts(database, blob_id)))
        expected[key_id] = expected.get(key_id, 0) + size
    listed = keys.page(database, Paging()).items
    database.engine.dispose()
    assert {x.id: x.storage_bytes for x in listed if x.storage_bytes} == expected != {}
