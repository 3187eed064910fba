"""Commands that run the service and look after its database."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.settings import Settings

cli = typer.Typer()


@contextmanager
def starting() -> Iterator[Settings]:
    from pydantic import ValidationError
    from sqlalchemy.exc import DBAPIError

    from app.errors import StartupError
    from app.logs import set_up_logging
    from app.settings import Settings

    set_up_logging()
    try:
        yield Settings()
    except ValidationError as error:
        for fault in error.errors():
            typer.echo(f"FITSERVE_{str(fault['loc'][0]).upper()}: {fault['msg']}.", err=True)
        raise typer.Exit(2) from None
    except (StartupError, OSError, DBAPIError) as error:
        typer.echo(getattr(error, "orig", error), err=True)
        raise typer.Exit(1) from None


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of API processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Also run the training worker.")] = True,
) -> None:
    """Migrate the database, then run the API and the training worker."""
    with starting() as settings:
        from app.serve import serve

        serve(settings, host, port, workers, worker)


@cli.command("worker")
def work() -> None:
    """Run a training worker alone."""
    with starting() as settings:
        from app.startup import prepare
        from app.worker import run_worker

        prepare(settings, with_admin_key=False)
        run_worker(settings)


@cli.command()
def migrate() -> None:
    """Bring the database up to this release, and exit."""
    with starting() as settings:
        from app.startup import prepare

        prepare(settings, with_admin_key=False)


@cli.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Write everything to one file. It is consistent, also while the service runs."""
    with starting() as settings:
        from app.operations.backup import back_up

        back_up(settings, file)


@cli.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill an empty SQLite or Postgres database from a backup of either."""
    with starting() as settings:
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
    with starting() as settings:
        from app.operations.backup import open_backup
        from app.operations.doctor import open_current
        from app.operations.removals import Removals

        source = open_backup(settings, backup) if backup else nullcontext(open_current(settings))
        with source as database:
            typer.echo(Removals.of(database).model_dump_json())


@cli.command()
def reapply(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """After a restore, erase users and revoke keys again, from what `removals` printed."""
    with starting() as settings:
        from app.operations.doctor import open_current
        from app.operations.removals import Removals

        typer.echo(Removals.read(file).apply(open_current(settings)))


@cli.command()
def key() -> None:
    """Print the admin key that the first start made, or the one in the settings."""
    with starting() as settings:
        if settings.admin_key is not None:
            typer.echo(settings.admin_key.get_secret_value())
        elif settings.admin_key_file.exists():
            typer.echo(settings.admin_key_file.read_text().strip())
        else:
            typer.echo(f"{settings.admin_key_file} does not exist. Run `fitserve serve`.", err=True)
            raise typer.Exit(1)
