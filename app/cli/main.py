"""The `fitserve` command. Each part imports what it needs, so that `--help` stays quick."""

import typer

from app.cli import data, demo, learning, maintenance, managing, monitoring, recommending, server

cli = typer.Typer(
    help="Train and serve models over REST.",
    epilog="Exit codes: 1 the request was refused, or the job or a check failed, 2 wrong usage, "
    "3 no service, 4 no valid key.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for part in (server, maintenance, data, learning, managing, monitoring, recommending, demo):
    cli.add_typer(part.cli)
