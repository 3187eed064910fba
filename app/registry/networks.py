"""Pretrained networks in the database, each stored once for all versions."""

import sqlalchemy as sa

from app.db import blobs
from app.db.database import Database
from app.db.schema import ACTIVE, jobs, network_names, networks, version_networks
from app.errors import ServiceError
from app.settings import Settings
from models.networks.library import LIBRARY


class StoredNetworks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str) -> str | None:
        query = sa.select(network_names.c.network_id).filter_by(name=name)
        return self._database.query(query).scalar()

    def read(self, digest: str) -> bytes:
        blob_id = self._database.query(sa.select(networks.c.blob_id).filter_by(id=digest)).scalar()
        if blob_id is None:
            detail = (
                "The version's pretrained network is missing. Restore a backup, or train again."
            )
            raise ServiceError("stored_data_damaged", detail)
        return blobs.read_part(self._database, blob_id, 0)

    def save(self, name: str, digest: str, packed: bytes) -> None:
        """Two jobs may have fetched it at once, or this one to replace a damaged copy."""
        try:
            is_stored = bool(self.read(digest))
        except ServiceError:
            is_stored = False
        with blobs.writing(self._database) as blob:
            blob.add_part(packed)
            with self._database.exclusive() as connection:
                stored = sa.select(networks.c.blob_id).filter_by(id=digest)
                if not is_stored and (damaged := connection.scalar(stored)):
                    mended = networks.update().filter_by(id=digest)
                    connection.execute(mended.values(blob_id=blob.keep(connection, None)))
                    blobs.release(connection, [damaged])
                keep_network(connection, digest, blob, None)
                connection.execute(network_names.delete().filter_by(name=name))
                connection.execute(network_names.insert().values(name=name, network_id=digest))


def keep_network(
    connection: sa.Connection, digest: str, blob: blobs.BlobWriter, key_id: str | None
) -> None:
    """Store a network unless it is there. Needs an exclusive transaction.

    Only an import passes `key_id`, and so counts against a quota.
    """
    if connection.scalar(sa.select(networks.c.id).filter_by(id=digest)) is None:
        row = {"id": digest, "blob_id": blob.keep(connection, key_id)}
        connection.execute(networks.insert().values(row))


def use_networks(database: Database, settings: Settings, threads: int | None = None) -> None:
    """For a process that loads versions."""
    LIBRARY.store, LIBRARY.threads = StoredNetworks(database), threads
    LIBRARY.allowed = settings.allowed_networks


def release_unused(database: Database, settings: Settings) -> None:
    """Delete the networks that no version uses and that the settings do not list."""
    allowed = [name for names in settings.allowed_networks.values() for name in names]
    named = sa.select(network_names.c.network_id).where(network_names.c.name.in_(allowed))
    unused = networks.c.id.not_in(named) & networks.c.id.not_in(
        sa.select(version_networks.c.network_id)
    )
    if database.query(sa.select(networks.c.id).where(unused).limit(1)).scalar() is None:
        return
    with database.exclusive() as connection:
        # A job may be about to publish a version with one.
        if connection.scalar(sa.select(jobs.c.id).where(jobs.c.state.in_(ACTIVE)).limit(1)) is None:
            removed = networks.delete().where(unused).returning(networks.c.blob_id)
            blobs.release(connection, list(connection.scalars(removed)))
