"""A version as one file, to carry to another fitserve."""

from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from safetensors import SafetensorError

from app.db import blobs
from app.db.database import Database
from app.db.schema import models
from app.errors import Conflict, Invalid, NotFound
from app.registry.networks import StoredNetworks, keep_network
from app.registry.publish import NewVersion, Promotion, publish
from app.registry.records import VersionRecord, erasure_ids, get_version, read_version
from models import artifact
from models.arrays import State
from models.catalog import FAMILIES, load_predictor
from models.errors import ArtifactError
from models.networks.library import LIBRARY, digest_of, digests_in
from models.tasks.recommend.ids import outdated_users
from models.tasks.reports import Report

_DIGEST_BYTES, _BLOCK = 32, 2**20


def export_version(database: Database, model: str, wanted: int | str) -> bytes:
    """A safetensors file, and then its SHA-256."""
    version = get_version(database, model, wanted)
    stored = read_version(database, model, version.version)
    with database.read() as connection:
        erased = erasure_ids(connection, model)
    if outdated_users(stored.state, erased):
        raise Conflict(
            "holds_erased_user", "This version holds an erased user. Train again, and export that."
        )
    about = version.model_dump(mode="json", include={"family", "task", "request", "libraries"})
    # As text, because a user's names are among its keys.
    report = Report(**dict(version)).model_dump_json()
    read = StoredNetworks(database).read
    networks = [np.frombuffer(read(x), np.uint8) for x in sorted(digests_in(stored.state))]
    content = artifact.pack(
        {"version": about, "report": report, "networks": networks, **vars(stored)}
    )
    return content + sha256(content).digest()


def _checked_content(path: Path) -> bytes:
    """Only a whole export is taken into memory."""
    length, digest = path.stat().st_size - _DIGEST_BYTES, sha256()
    with path.open("rb") as file:
        for start in range(0, length, _BLOCK):
            digest.update(file.read(min(_BLOCK, length - start)))
        if digest.digest() != file.read():
            raise Invalid(
                "unreadable_file", "This is not an exported version, or it is damaged or cut short."
            )
        file.seek(0)
        return file.read(length)


def _rebase_feedback_counter(database: Database, model: str, state: State) -> None:
    """A recommender's position in the feedback log is the exporting model's. Use this model's."""
    if "feedback_number" in state:
        counter = sa.select(models.c.activity).filter_by(name=model)
        state["feedback_number"] = database.query(counter).scalar() or 0
        if catalog := state.get("catalog"):
            catalog["gone"] = catalog["gone"].clip(max=0)


def _networks_of(found: State) -> dict[str, bytes]:
    """By digest. The version must load with just the networks that it brings."""
    brought = {digest_of(packed := x.tobytes()): packed for x in found.get("networks", ())}
    networks = {x: brought[x] for x in digests_in(found["state"])}
    held = list(map(LIBRARY.load_packed, networks.values()))
    load_predictor(found["state"])
    held.clear()
    return networks


def import_version(
    database: Database, model: str, path: Path, promote: bool, key_id: str
) -> VersionRecord:
    content = _checked_content(path)
    try:
        found: dict[str, Any] = artifact.unpack(content)
        networks = _networks_of(found)
        report, about = Report.model_validate_json(found["report"]), found["version"]
    except ArtifactError as error:
        raise Invalid(error.code, error.detail) from None
    except SafetensorError, LookupError, ValueError, TypeError:
        raise Invalid("unreadable_file", "The file does not hold a version of fitserve.") from None
    # An export has no datasets, so their ids mean nothing here.
    datasets = {"dataset", "items", "users"} & about["request"].keys()
    request = about["request"] | dict.fromkeys(datasets)
    new = NewVersion(model, about["task"], about["family"], request, about["libraries"], report)
    _rebase_feedback_counter(database, model, found["state"])
    new.networks = networks.keys()
    with ExitStack() as stack:
        blob, *of_networks = (
            stack.enter_context(blobs.writing(database)) for _ in range(1 + len(networks))
        )
        for writer, packed in zip(of_networks, networks.values(), strict=True):
            writer.add_part(packed)
        for part in ("state", "archive"):
            blob.add_part(artifact.pack(found[part]))
        with database.exclusive() as connection:
            for digest, writer in zip(networks, of_networks, strict=True):
                keep_network(connection, digest, writer, key_id)
            published = publish(
                connection, new, blob.keep(connection, key_id), Promotion(promote), key_id
            )
            if published.not_promoted:
                raise Conflict("breaking_change", published.not_promoted)
    return get_version(database, model, published.version)


def onnx_of(database: Database, model: str, wanted: int | str) -> bytes:
    state = read_version(database, model, wanted).state
    if (family := FAMILIES[state["family"]]).onnx is None:
        others = ", ".join(name for name, x in FAMILIES.items() if x.onnx)
        raise NotFound(
            "no_onnx", f"A {family.name} version has no ONNX form. These have: {others}."
        )
    return family.onnx(state["weights"])
