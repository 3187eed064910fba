"""Read a version's weights back."""

from app.db import blobs
from app.db.database import Database
from app.registry.publish import ARCHIVE_PART, STATE_PART
from app.registry.records import find_model, find_version
from models import artifact
from models.artifact import Artifact


def read_version(database: Database, model: str, version: int | str) -> Artifact:
    with database.read() as connection:
        blob_id = find_version(connection, find_model(connection, model), version).blob_id
    parts = (blobs.read_part(database, blob_id, part) for part in (STATE_PART, ARCHIVE_PART))
    return Artifact(*map(artifact.unpack, parts))
