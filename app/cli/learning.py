"""Commands that train and use models."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.output import (
    AsJson,
    ModelName,
    VersionName,
    connect,
    print_diagnosis,
    print_json,
    print_metrics,
    print_table,
)

if TYPE_CHECKING:
    from app.cli.remote import Remote

cli = typer.Typer()
File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table, in any format.")]
Pairs = list[str] | None
ReadPairs = Annotated[
    Pairs,
    typer.Option("--read", metavar="NAME=VALUE", help="An upload option, such as day_first=true."),
]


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
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    family: Annotated[
        str, typer.Option(help="Such as linear, auto, kmeans or collaborative.")
    ] = "xgboost",
    param: Annotated[
        Pairs, typer.Option(metavar="NAME=VALUE", help="One of the family's params.")
    ] = None,
    fields: Annotated[
        Pairs,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Any other field, such as promote=if_better."
        ),
    ] = None,
    items: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="For a recommender: item attributes."),
    ] = None,
    read: ReadPairs = None,
    diagnose: Annotated[
        bool | None, typer.Option(help="Default: where the training took under 5 s.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, train on it, and print the metrics and the verdict."""
    from datetime import datetime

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
        typer.secho(
            f"{model} version {job['version']} is {'live' if result['live'] else 'not live'}.",
            bold=True,
        )
        baseline: dict[str, Any] = next((x for x in reversed(result["baseline"].values()) if x), {})
        print_metrics(metrics | {"baseline": baseline}, result["warnings"])
    if diagnose or (diagnose is None and applies and took.total_seconds() < 5):
        result["diagnosis"] = remote.run(f"models/{model}/diagnose", {"version": job["version"]})[
            "result"
        ]
    if as_json:
        print_json(result)
    elif "diagnosis" in result:
        print_diagnosis(result["diagnosis"])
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
    keep: Annotated[
        Pairs, typer.Option(metavar="COLUMN", help="A column to carry through.")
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
        job = remote.run(
            f"models/{model}/score",
            {"dataset": dataset, "version": version, "keep": keep or [], "format": kind},
        )
    with output.open("wb") if output else open(sys.stdout.fileno(), "wb", closefd=False) as target:
        target.writelines(remote.download(f"jobs/{job['id']}/output"))
    remote.discard(f"jobs/{job['id']}")
    if as_json:
        print_json({name: value for name, value in job["result"].items() if name != "url"})
    for warning in job["result"]["warnings"]:
        typer.echo(f"Warning: {warning}", err=True)


@cli.command()
def evaluate(
    model: ModelName,
    file: File,
    version: VersionName = "live",
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Score a version on a file that has the target."""
    remote = connect()
    with _temporary_upload(remote, file, read) as dataset:
        result = remote.run(f"models/{model}/evaluate", {"dataset": dataset, "version": version})[
            "result"
        ]
    if as_json:
        print_json(result)
        return
    unseen = result["unseen_metrics"] if result["rows_seen_in_training"] else {}
    print_metrics(
        {"all rows": result["metrics"], "unseen": unseen, "baseline": result["baseline"]},
        result["warnings"],
    )


@cli.command()
def diagnose(
    model: ModelName,
    version: VersionName = "live",
    baseline: Annotated[
        float | None, typer.Option(help="An error that is known to be reachable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell bias from variance, and say what to try next."""
    result = connect().run(f"models/{model}/diagnose", {"version": version, "baseline": baseline})[
        "result"
    ]
    (print_json if as_json else print_diagnosis)(result)


@cli.command()
def recommend(
    model: ModelName,
    user: Annotated[str | None, typer.Argument(help="Default: the popular list.")] = None,
    count: Annotated[int, typer.Option("-n", help="How many items.")] = 10,
    field: Annotated[Pairs, typer.Option(metavar="NAME", help="An attribute to show.")] = None,
    filters: Annotated[Pairs, typer.Option("--filter", metavar="NAME:VALUE")] = None,
    as_json: AsJson = False,
) -> None:
    """List items for a user."""
    params = {"n": count, "fields": field or [], "filter": filters or []} | (
        {"user": user} if user else {}
    )
    answer = connect().call("GET", f"models/{model}/recommendations", params=params)
    if as_json:
        print_json(answer)
        return
    rows = [
        {name: x[name] for name in ("item", "score", "rating")} | x.get("attributes", {})
        for x in answer["items"]
    ]
    print_table(list(rows[0]) if rows else ["item"], (list(row.values()) for row in rows))
