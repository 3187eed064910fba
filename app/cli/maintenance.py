"""Commands that back up, restore, check and vacuum the database."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import plain
from app.cli.server import local_settings

cli = typer.Typer()


@cli.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Write everything to one file. It is consistent, also while the service runs."""
    with local_settings() as settings:
        from app.operations.backup import back_up

        back_up(settings, file)


@cli.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill an empty SQLite or Postgres database from a backup of either."""
    with local_settings() as settings:
        from app.operations import backup
        from app.startup import prepare

        prepare(settings, with_admin_key=False)
        backup.restore(settings, file)
    typer.echo(
        "Restored. Whatever came after this backup is undone: users erased since are back, and "
        "keys revoked since work again. Before you serve, run `fitserve removals > FILE` on the "
        "newer database, or `fitserve removals NEWER_BACKUP > FILE`, and here "
        "`fitserve reapply FILE`.",
        err=True,
    )


@cli.command()
def removals(
    backup: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="Default: the database in the settings."),
    ] = None,
) -> None:
    """Print every erasure and key revocation as JSON, for `reapply`."""
    with local_settings() as settings:
        from app.operations.backup import open_backup
        from app.operations.doctor import open_current
        from app.operations.removals import Removals

        source = open_backup(settings, backup) if backup else nullcontext(open_current(settings))
        with source as database:
            typer.echo(Removals.of(database).model_dump_json())


@cli.command()
def reapply(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """After a restore, erase users and revoke keys again, from what `removals` printed."""
    with local_settings() as settings:
        from app.operations.doctor import open_current
        from app.operations.removals import Removals

        typer.echo(Removals.read(file).apply(open_current(settings)))


@cli.command()
def doctor() -> None:
    """Check the database, disk, workers, schedules and checksums. It changes nothing."""
    with local_settings() as settings:
        from app.db.database import Database
        from app.operations.doctor import examine

        is_well = True
        for subject, finding in examine(Database(settings), settings):
            is_well &= finding.remedy is None
            verdict = "FAIL" if finding.remedy else "ok"
            line = f"{verdict:<5} {subject:<10} {finding.text} {finding.remedy or ''}"
            typer.echo(plain(line.rstrip()))
    raise typer.Exit(0 if is_well else 1)


@cli.command()
def vacuum() -> None:
    """Give the space of deleted data back to the disk, also while the service runs."""
    with local_settings() as settings:
        from app.db import space
        from app.operations.doctor import open_current, readable

        database = open_current(settings)

        def size() -> str:
            with database.read() as connection:
                return readable(space.usage(database, connection).size)

        before = size()
        space.vacuum(database)
        typer.echo(f"The database took {before}, and now takes {size()}.")
