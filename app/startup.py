"""Create the data folder, migrate the database, and make the first admin key."""

import sqlalchemy as sa

from app.access.keys import ensure_admin_key
from app.db.database import Database
from app.db.migrate import migrate
from app.errors import StartupError
from app.jobs.queue.durable import migrate_queue
from app.settings import Settings


def prepare(settings: Settings, with_admin_key: bool) -> None:
    database = Database(settings)
    try:
        # The folder holds users' data and the admin key.
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if database.sqlite is not None:
            database.sqlite.create()
        migrate(database)
        settings.scratch_dir.mkdir(mode=0o700, exist_ok=True)
        migrate_queue(database)
        if with_admin_key:
            ensure_admin_key(database, settings)
    except sa.exc.DBAPIError as error:
        raise StartupError(f"The database at {database.url} cannot be used: {error.orig}") from None
    except OSError as error:
        raise StartupError(
            f"{error}. Set FITSERVE_DATA_DIR to a folder that can be written."
        ) from None
    finally:
        # Connections must not be shared with the processes that are forked next.
        database.engine.dispose()
