"""Commands for models, jobs and keys."""

from typing import Annotated, Any

import typer

from app.cli.output import AsJson, ModelName, connect, print_json, print_table

cli, jobs, keys = typer.Typer(), typer.Typer(), typer.Typer()
cli.add_typer(jobs, name="jobs")
cli.add_typer(keys, name="keys")
Force = Annotated[bool, typer.Option("--force", help="Move even where that breaks callers.")]


def _show(items: list[Any], fields: list[str], as_json: bool) -> None:
    def cell(item: Any, field: str) -> object:
        if field.endswith("_at"):
            return item[field] and item[field][:16].replace("T", " ")
        return ", ".join(map(str, item[field])) if isinstance(item[field], list) else item[field]

    if as_json:
        print_json(items)
    elif items:
        headings = [x.removesuffix("_at") for x in fields]
        print_table(headings, ([cell(item, x) for x in fields] for item in items))
    else:
        typer.echo("There are none.")


@cli.command()
def models(
    model: Annotated[str | None, typer.Argument(help="List this model's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or one model's versions."""
    items = connect().items("models" if model is None else f"models/{model}/versions")
    if as_json:
        print_json(items)
    elif model is None:
        rows = [
            x | {"live": x["aliases"].get("live"), "versions": len(x["versions"])} for x in items
        ]
        _show(rows, ["name", "task", "live", "versions", "created_at"], False)
    else:
        metric = items[0]["objective"] if items else None
        rows = [x | {f"test {metric}": x["metrics"]["test"].get(metric)} for x in items]
        _show(rows, ["version", "aliases", "family", f"test {metric}", "created_at"], False)


def _moved(move: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(move)
    else:
        typer.echo(f"{move['alias']} is now version {move['version']}.")


@cli.command()
def promote(
    model: ModelName,
    version: int,
    alias: str = "live",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Send a model's requests to a version."""
    body = {"version": version, "force": force}
    _moved(connect().call("PUT", f"models/{model}/aliases/{alias}", json=body), as_json)


@cli.command()
def rollback(
    model: ModelName, alias: str = "live", force: Force = False, as_json: AsJson = False
) -> None:
    """Undo the last promotion."""
    path = f"models/{model}/aliases/{alias}/rollback"
    _moved(connect().call("POST", path, json={"force": force}), as_json)


@jobs.callback(invoke_without_command=True)
def list_jobs(context: typer.Context, limit: int = 20, as_json: AsJson = False) -> None:
    """List the latest jobs, or cancel one."""
    if context.invoked_subcommand is None:
        items = connect().call("GET", "jobs", params={"limit": limit})["items"]
        _show(items, ["id", "kind", "model", "state", "created_at"], as_json)


@jobs.command()
def cancel(job: Annotated[str, typer.Argument(help="Its id.")], as_json: AsJson = False) -> None:
    """Cancel a queued or running job."""
    _show([connect().call("POST", f"jobs/{job}/cancel")], ["id", "kind", "model", "state"], as_json)


@keys.callback(invoke_without_command=True)
def list_keys(context: typer.Context, as_json: AsJson = False) -> None:
    """List, create or revoke keys."""
    if context.invoked_subcommand is None:
        fields = ["id", "name", "role", "models", "storage_bytes", "revoked_at"]
        _show(connect().items("keys"), fields, as_json)


@keys.command()
def create(
    role: Annotated[str, typer.Argument(help="predict, engage, train or admin.")],
    name: str = "key",
    model: Annotated[
        list[str] | None, typer.Option(help="Limit the key to this model. Repeatable.")
    ] = None,
    max_storage_bytes: Annotated[int | None, typer.Option(help="Its storage quota.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key and print it. It is shown this once."""
    limits = {"models": model or None, "max_storage_bytes": max_storage_bytes}
    key = connect().call("POST", "keys", json={"role": role, "name": name} | limits)
    if as_json:
        print_json(key)
    else:
        typer.echo(key["key"])


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id.")]) -> None:
    """Revoke a key."""
    connect().call("DELETE", f"keys/{key}")
