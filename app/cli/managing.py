"""Commands for models, jobs and keys."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from app.cli.output import print_json, print_records, print_result
from app.cli.remote import AsJson, Id, ModelName, Texts, VersionName, check_output, connected

cli, jobs, keys = typer.Typer(), typer.Typer(), typer.Typer()
cli.add_typer(jobs, name="jobs")
cli.add_typer(keys, name="keys")
Force = Annotated[bool, Option("--force", help="Move even where that breaks callers.")]


@cli.command()
def models(
    model: Annotated[str | None, Argument(help="List this model's versions.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models, or one model's versions."""
    with connected() as client:
        items: list[Any] = client.models() if model is None else client.versions(model)
    if as_json:
        print_json(items)
    elif model is None:
        rows = [x | {"live": x.aliases.get("live"), "versions": len(x.versions)} for x in items]
        print_records(rows, ["name", "task", "live", "versions", "created_at"], False)
    else:
        metric = items[0].objective if items else None
        rows = [x | {f"test {metric}": x.metrics["test"].get(metric)} for x in items]
        print_records(rows, ["version", "aliases", "family", f"test {metric}", "created_at"], False)


def _moved(move: dict[str, Any], as_json: bool) -> None:
    trials = [f"version {move[x]['version']} as its {x}" for x in ("canary", "shadow") if move[x]]
    beside = f", with {' and '.join(trials)}" if trials else ""
    print_result(move, f"{move['alias']} is now version {move['version']}{beside}.", as_json)


@cli.command()
def promote(
    model: ModelName,
    version: int,
    alias: str = "live",
    canary: Annotated[
        float | None, Option(metavar="SHARE", help="Send it only this share of the requests.")
    ] = None,
    shadow: Annotated[bool, Option("--shadow", help="Have it score without answering.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Send a model's requests to a version, or try it beside the present one."""
    if shadow and canary is not None:
        raise typer.BadParameter("Give --canary or --shadow, not both.")
    with connected() as client:
        trial: dict[str, Any] = {"shadow": version} if shadow else {}
        trial |= {} if canary is None else {"canary": (version, canary)}
        serving = client.version(model, alias).version if trial else version
        _moved(client.promote(model, serving, alias=alias, force=force, **trial), as_json)


@cli.command()
def rollback(
    model: ModelName,
    alias: str = "live",
    to: Annotated[int | None, Option(help="Refuse unless it leads to this version.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Undo the last promotion, or end a canary or a shadow."""
    with connected() as client:
        _moved(client.rollback(model, alias=alias, to=to, force=force), as_json)


@cli.command()
def export(
    model: ModelName,
    file: Annotated[
        Path, Argument(dir_okay=False, help="With the suffix .onnx: the network alone.")
    ],
    version: VersionName = "live",
) -> None:
    """Save a version as one file."""
    check_output(file)
    with connected() as client:
        (client.export_onnx if file.suffix == ".onnx" else client.export_version)(
            model, file, version
        )


@cli.command("import")
def import_version(
    model: ModelName,
    file: Annotated[Path, Argument(exists=True, dir_okay=False, help="One that you trust.")],
    promote: bool = False,
    as_json: AsJson = False,
) -> None:
    """Add an exported version."""
    with connected() as client:
        version = client.import_version(model, file, promote)
    print_result(version, f"It is version {version.version} of {model}.", as_json)


@cli.command()
def delete(
    model: ModelName,
    version: Annotated[int | None, Option(help="Only this version.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a model with all that it has, or one of its versions."""
    if not yes:
        subject = "every version" if version is None else f"version {version}"
        typer.confirm(f"Delete {subject} of {model} for good?", abort=True)
    with connected() as client:
        client.delete_model(model) if version is None else client.delete_version(model, version)


@jobs.callback(invoke_without_command=True)
def list_jobs(context: typer.Context, limit: int = 20, as_json: AsJson = False) -> None:
    """List the latest jobs, or cancel one."""
    if context.invoked_subcommand is None:
        with connected() as client:
            print_records(
                client.jobs(limit), ["id", "kind", "model", "state", "created_at"], as_json
            )


@jobs.command()
def cancel(job: Id, as_json: AsJson = False) -> None:
    """Cancel a queued or running job."""
    with connected() as client:
        print_records([client.cancel(job)], ["id", "kind", "model", "state"], as_json)


@keys.callback(invoke_without_command=True)
def list_keys(context: typer.Context, as_json: AsJson = False) -> None:
    """List, create or revoke keys."""
    if context.invoked_subcommand is None:
        fields = ["id", "name", "role", "models", "storage_bytes", "revoked_at"]
        with connected() as client:
            print_records(client.keys(), fields, as_json)


@keys.command()
def create(
    role: Annotated[str, Argument(help="predict, engage, train or admin.")],
    name: str = "key",
    model: Annotated[Texts, Option(help="Limit the key to this model. Repeatable.")] = None,
    max_storage_bytes: Annotated[int | None, Option(help="Its storage quota.")] = None,
    requests_per_minute: int | None = None,
    ttl_seconds: Annotated[int | None, Option(help="Default: until it is revoked.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key and print it. It is shown this once."""
    with connected() as client:
        key = client.create_key(
            role,
            name=name,
            models=model or None,
            max_storage_bytes=max_storage_bytes,
            requests_per_minute=requests_per_minute,
            ttl_seconds=ttl_seconds,
        )
    print_result(key, key.key, as_json)


@keys.command()
def revoke(key: Id) -> None:
    """Revoke a key."""
    with connected() as client:
        client.revoke_key(key)
