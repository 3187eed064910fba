"""What the commands that call a service share: the client, their options, and exit codes."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.output import plain
from models.errors import CodedError

if TYPE_CHECKING:
    from fitserve import Client

REFUSED, NO_SERVICE, NO_KEY = 1, 3, 4


def pairs_option(name: str, text: str) -> Any:
    return typer.Option(name, metavar="NAME=VALUE", help=text)


AsJson = Annotated[bool, typer.Option("--json", help="Print the API's answer as JSON.")]
ModelName = Annotated[str, typer.Argument(help="The model's name.")]
VersionName = Annotated[str, typer.Option(help="A number or an alias.")]
Id = Annotated[str, typer.Argument(help="Its id.")]
File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table, in any format.")]
Texts = list[str] | None
ReadPairs = Annotated[Texts, pairs_option("--read", "An upload option, such as day_first=true.")]
FieldPairs = Annotated[Texts, pairs_option("--set", "Any other field of the request.")]


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.secho(f"Warning: {plain(record.getMessage())}", fg="yellow", err=True)


@contextmanager
def connected() -> Iterator[Client]:
    from fitserve import Client, FitserveError, Forbidden, Unauthorized, Unreachable

    logging.getLogger("fitserve.client").handlers = [_Warnings()]
    try:
        with Client(timeout=None) as client:
            yield client
    except (FitserveError, CodedError) as error:
        message, code = plain(error.detail), REFUSED
        if isinstance(error, Unreachable):
            message, code = f"{message} Run `fitserve serve`, or set FITSERVE_URL.", NO_SERVICE
        elif isinstance(error, Unauthorized | Forbidden):
            code = NO_KEY
        typer.echo(message, err=True)
        raise typer.Exit(code) from None


def _pairs(entries: Texts) -> list[tuple[str, str]]:
    if wrong := [entry for entry in entries or () if "=" not in entry]:
        raise typer.BadParameter(f"'{wrong[0]}' is not NAME=VALUE.")
    return [(name, value) for name, _, value in (entry.partition("=") for entry in entries or ())]


def read_options(entries: Texts) -> dict[str, Any]:
    """Values stay text, as in a URL. Those of an option that lists things add up."""
    options: dict[str, Any] = {}
    for name, text in _pairs(entries):
        if name == "missing":
            options.setdefault(name, []).append(text)
        elif name in ("types", "skip_columns") and name in options:
            options[name] += f",{text}"
        else:
            options[name] = text
    return options


def json_values(entries: Texts) -> dict[str, Any]:
    """A value is JSON where it parses as that, and otherwise text."""
    values = {}
    for name, text in _pairs(entries):
        try:
            values[name] = json.loads(text)
        except ValueError:
            values[name] = text
    return values


def check_output(path: Path, *suffixes: str) -> None:
    """Before the work, so that none is lost."""
    if (suffixes and path.suffix not in (*suffixes, "")) or not path.parent.is_dir():
        kind = f"{' or '.join(suffixes)} file" if suffixes else "file"
        raise typer.BadParameter(f"The output must be a {kind} in a folder that exists.")
