"""Commands that train and use models."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from app.cli import output as show
from app.cli.output import AsJson, ModelName, VersionName, connect

if TYPE_CHECKING:
    from app.cli.remote import Remote

cli = typer.Typer()


def _pairs_option(name: str, text: str) -> Any:
    return Option(name, metavar="NAME=VALUE", help=text)


File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table, in any format.")]
Pairs = list[str] | None
ReadPairs = Annotated[Pairs, _pairs_option("--read", "An upload option, such as day_first=true.")]


def _pairs(entries: Pairs) -> list[tuple[str, str]]:
    if wrong := [entry for entry in entries or () if "=" not in entry]:
        raise typer.BadParameter(f"'{wrong[0]}' is not NAME=VALUE.")
    return [(name, value) for name, _, value in (entry.partition("=") for entry in entries or ())]


def _values(entries: Pairs) -> dict[str, Any]:
    """A value is JSON where it parses as that, and otherwise text."""
    values = {}
    for name, text in _pairs(entries):
        try:
            values[name] = json.loads(text)
        except ValueError:
            values[name] = text
    return values


@contextmanager
def _temporary_upload(
    remote: Remote, file: Path, options: Pairs, trains: bool = False
) -> Iterator[str]:
    # A schedule would take an upload under the file's own name for fresh training data.
    name = file.name if trains else f"{file.name} (not for training)"
    dataset = remote.upload(file, name, _pairs(options))["id"]
    try:
        yield dataset
    finally:
        # One that a version was trained on stays.
        remote.discard(f"datasets/{dataset}")


@cli.command()
def train(
    model: ModelName,
    file: File,
    target: Annotated[str | None, Option(help="The column to predict.")] = None,
    family: Annotated[
        str, Option(help="Such as linear, auto, kmeans or collaborative.")
    ] = "xgboost",
    param: Annotated[Pairs, _pairs_option("--param", "One of the family's params.")] = None,
    fields: Annotated[
        Pairs, _pairs_option("--set", "Any other field, such as promote=if_better.")
    ] = None,
    items: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="For a recommender: item attributes.")
    ] = None,
    read: ReadPairs = None,
    diagnose: Annotated[bool | None, Option(help="Default: where training took under 5 s.")] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, train on it, and print the metrics and the verdict."""
    remote, body = connect(), _values(fields)
    if param:
        if "params" in body:
            raise typer.BadParameter("Give params with --param or with --set, not both.")
        body["params"] = _values(param)
    body |= {"target": target} if target else {}
    body |= {"items": remote.upload(items, items.name, [])["id"]} if items else {}
    with _temporary_upload(remote, file, read, trains=True) as dataset:
        job = remote.run(f"{family}/{model}/train", body | {"dataset": dataset})
    result, metrics = job["result"], job["result"]["metrics"]
    took = datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])
    applies = bool(metrics["validation"] and {"rmse", "accuracy"} & metrics["train"].keys())
    if not as_json:
        state = "live" if result["live"] else "not live"
        typer.secho(f"{model} version {job['version']} is {state}.", bold=True)
        typer.echo(show.plain(result["split"]["description"]))
        baseline: dict[str, Any] = next((x for x in reversed(result["baseline"].values()) if x), {})
        show.print_metrics(metrics | {"baseline": baseline}, result["warnings"])
    if diagnose or (diagnose is None and applies and took.total_seconds() < 5):
        diagnosis = remote.run(f"models/{model}/diagnose", {"version": job["version"]})
        result["diagnosis"] = diagnosis["result"]
    if as_json:
        show.print_json(result)
    elif "diagnosis" in result:
        show.print_diagnosis(result["diagnosis"])
    elif applies:
        typer.echo(f"For a verdict: fitserve diagnose {model} --version {job['version']}")


@cli.command()
def predict(
    model: ModelName,
    file: File,
    output: Annotated[
        Path | None,
        typer.Argument(dir_okay=False, help="A .csv or .parquet file. Default: print CSV."),
    ] = None,
    keep: Annotated[Pairs, Option(metavar="COLUMN", help="A column to carry through.")] = None,
    interval: Annotated[
        float | None, Option(help="For a regression: a level, such as 0.9.")
    ] = None,
    version: VersionName = "live",
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Predict for every row of a file."""
    if as_json and output is None:
        raise typer.BadParameter("--json describes an output file, so name one.")
    if output and output.exists() and output.samefile(file):
        raise typer.BadParameter("The output would overwrite the input. Name another file.")
    if output and (output.suffix not in (".csv", ".parquet", "") or not output.parent.is_dir()):
        raise typer.BadParameter(
            "The output must be a .csv or .parquet file in a folder that exists."
        )
    remote, kind = connect(), "parquet" if output and output.suffix == ".parquet" else "csv"
    with _temporary_upload(remote, file, read) as dataset:
        body = {"dataset": dataset, "version": version, "keep": keep or [], "format": kind}
        job = remote.run(f"models/{model}/score", body | {"interval": interval})
    with output.open("wb") if output else open(sys.stdout.fileno(), "wb", closefd=False) as target:
        target.writelines(remote.download(f"jobs/{job['id']}/output"))
    remote.discard(f"jobs/{job['id']}")
    if as_json:
        show.print_json({name: value for name, value in job["result"].items() if name != "url"})
    for warning in job["result"]["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)


@cli.command()
def evaluate(
    model: ModelName,
    file: File,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="How much each row counts.")
    ] = None,
    version: VersionName = "live",
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Score a version on a file that has the target."""
    remote = connect()
    with _temporary_upload(remote, file, read) as dataset:
        body = {"dataset": dataset, "version": version, "weight": weight}
        result = remote.run(f"models/{model}/evaluate", body)["result"]
    if as_json:
        show.print_json(result)
        return
    unseen = result["unseen_metrics"] if result["rows_seen_in_training"] else {}
    columns = {"all rows": result["metrics"], "unseen": unseen, "baseline": result["baseline"]}
    show.print_metrics(columns, result["warnings"])


@cli.command()
def diagnose(
    model: ModelName,
    version: VersionName = "live",
    baseline: Annotated[
        float | None, Option(help="An error that is known to be reachable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell bias from variance, and say what to try next."""
    body = {"version": version, "baseline": baseline}
    result = connect().run(f"models/{model}/diagnose", body)["result"]
    (show.print_json if as_json else show.print_diagnosis)(result)


@cli.command()
def recommend(
    model: ModelName,
    user: Annotated[str | None, typer.Argument(help="Default: the popular list.")] = None,
    count: Annotated[int, Option("-n", help="How many items.")] = 10,
    field: Annotated[Pairs, Option(metavar="NAME", help="An attribute to show.")] = None,
    filters: Annotated[Pairs, Option("--filter", metavar="NAME:VALUE")] = None,
    as_json: AsJson = False,
) -> None:
    """List items for a user."""
    params = {"n": count, "fields": field or [], "filter": filters or []}
    params |= {"user": user} if user else {}
    answer = connect().call("GET", f"models/{model}/recommendations", params=params)
    if as_json:
        show.print_json(answer)
        return
    rows = [
        {name: x[name] for name in ("item", "score", "rating")} | x.get("attributes", {})
        for x in answer["items"]
    ]
    show.print_table(list(rows[0]) if rows else ["item"], (list(row.values()) for row in rows))
