"""Commands that set up and run the service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.settings import Settings

cli = typer.Typer()


@contextmanager
def local_settings() -> Iterator[Settings]:
    """For a command that works on the database directly. Faults in the setup exit cleanly."""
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
    with local_settings() as settings:
        from app.serve import serve

        serve(settings, host, port, workers, worker)


@cli.command("worker")
def work() -> None:
    """Run a training worker alone."""
    with local_settings() as settings:
        from app.startup import prepare
        from app.worker import run_worker

        prepare(settings, with_admin_key=False)
        run_worker(settings)


@cli.command()
def migrate() -> None:
    """Bring the database up to this release, and exit."""
    with local_settings() as settings:
        from app.startup import prepare

        prepare(settings, with_admin_key=False)


@cli.command()
def key() -> None:
    """Print the admin key that the first start made, or the one in the settings."""
    with local_settings() as settings:
        if settings.admin_key is not None:
            typer.echo(settings.admin_key.get_secret_value())
        elif settings.admin_key_file.exists():
            typer.echo(settings.admin_key_file.read_text().strip())
        else:
            typer.echo(f"{settings.admin_key_file} does not exist. Run `fitserve serve`.", err=True)
            raise typer.Exit(1)
