"""Commands that check a deployment and give disk space back."""

import typer

from app.cli.output import plain
from app.cli.running import starting

cli = typer.Typer()


@cli.command()
def doctor() -> None:
    """Check the database, disk, workers, schedules and checksums. It changes nothing."""
    with starting() as settings:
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
    with starting() as settings:
        from app.db import space
        from app.operations.doctor import open_current, readable

        database = open_current(settings)

        def size() -> str:
            with database.read() as connection:
                return readable(space.usage(database, connection).size)

        before = size()
        space.vacuum(database)
        typer.echo(f"The database took {before}, and now takes {size()}.")
