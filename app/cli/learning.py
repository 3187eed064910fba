"""Commands that train and use models."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from app.cli import output as show
from app.cli.remote import (
    AsJson,
    FieldPairs,
    File,
    ModelName,
    ReadPairs,
    Texts,
    VersionName,
    check_output,
    connected,
    json_values,
    pairs_option,
    read_options,
)

cli = typer.Typer()
Weight = Annotated[str | None, Option(metavar="COLUMN", help="How much each row counts.")]


@cli.command()
def train(
    model: ModelName,
    file: Annotated[
        Path | None,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="A table. Without one: --set dataset=ID, or a recommender's stored feedback.",
        ),
    ] = None,
    target: Annotated[str | None, Option(help="The column to predict.")] = None,
    family: Annotated[
        str, Option(help="Such as linear, auto, kmeans or collaborative.")
    ] = "xgboost",
    param: Annotated[Texts, pairs_option("--param", "One of the family's params.")] = None,
    fields: FieldPairs = None,
    items: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="For a recommender: item attributes.")
    ] = None,
    read: ReadPairs = None,
    diagnose: Annotated[bool | None, Option(help="Default: where training took under 5 s.")] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a file, train on it, and print the metrics and the verdict."""
    body = json_values(fields) | {"read": read_options(read)}
    if param:
        if "params" in body:
            raise typer.BadParameter("Give params with --param or with --set, not both.")
        body["params"] = json_values(param)
    body |= {name: x for name, x in (("target", target), ("items", items)) if x}
    with connected() as client:
        version = client.train(model, file, family=family, **body)
        job = client.job(version.job)
        result, metrics = job.result, version.metrics
        took = datetime.fromisoformat(job.finished_at) - datetime.fromisoformat(job.started_at)
        applies = bool(metrics["validation"] and {"rmse", "accuracy"} & metrics["train"].keys())
        if not as_json:
            state = "live" if result["live"] else "not live"
            typer.secho(f"{model} version {version.version} is {state}.", bold=True)
            typer.echo(show.plain(f"{version.summary} {version.split['description']}"))
            baseline: dict[str, Any] = next(
                (x for x in reversed(version.baseline.values()) if x), {}
            )
            show.print_metrics(metrics | {"baseline": baseline})
        if diagnose or (diagnose is None and applies and took.total_seconds() < 5):
            result["diagnosis"] = client.diagnose(model, version=version.version)
    if as_json:
        show.print_json(result)
    elif "diagnosis" in result:
        show.print_diagnosis(result["diagnosis"], below_metrics=True)
    elif applies:
        typer.echo(f"For a verdict: fitserve diagnose {model} --version {version.version}")


@cli.command()
def predict(
    model: ModelName,
    file: File,
    output: Annotated[
        Path | None,
        typer.Argument(dir_okay=False, help="A .csv or .parquet file. Default: print CSV."),
    ] = None,
    keep: Annotated[Texts, Option(metavar="COLUMN", help="A column to carry through.")] = None,
    interval: Annotated[
        float | None, Option(help="For a regression: a level, such as 0.9.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="For two classes: the probability from which a row is positive.")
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
    if output:
        check_output(output, ".csv", ".parquet")
    wanted = int(version) if version.isdecimal() else version
    fields: dict[str, Any] = {"version": wanted, "interval": interval, "threshold": threshold}
    fields |= {"keep": keep or [], "read": read_options(read)}
    with connected() as client:
        # A scoring job is quicker, but its rows would be missing from the prediction log.
        if client.session().role in ("train", "admin") and not client.model(model).log:
            result = client.score(model, file, output or sys.stdout.buffer, **fields)
        else:
            from app.cli.local_scoring import score_here

            result = score_here(client, model, file, output, **fields)
    if as_json:
        show.print_json(result)


@cli.command()
def evaluate(
    model: ModelName,
    file: File,
    weight: Weight = None,
    version: VersionName = "live",
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Score a version on a file that has the target."""
    with connected() as client:
        result = client.evaluate(
            model, file, version=version, weight=weight, read=read_options(read)
        )
    if as_json:
        show.print_json(result)
        return
    unseen = result.unseen_metrics if result.rows_seen_in_training else {}
    show.print_metrics({"all rows": result.metrics, "unseen": unseen, "baseline": result.baseline})


@cli.command()
def compare(
    model: ModelName,
    file: File,
    first: Annotated[str, typer.Argument(help="A version's number or alias.")],
    second: str,
    weight: Weight = None,
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Tell which of two versions is better on a file."""
    with connected() as client:
        result = client.compare(
            model, file, [first, second], weight=weight, read=read_options(read)
        )
    better = second if result.second_is_better else first
    verdict = f"Version {better} is better" if result.significant else "Neither is surely better"
    show.print_result(result, f"{verdict} by {result.metric}, on {result.rows:,} rows.", as_json)
    if not as_json:
        sides = {f"version {first}": "first", f"version {second}": "second"}
        figures = result.metrics.items()
        show.print_metrics(
            {title: {name: x[y] for name, x in figures} for title, y in sides.items()}
        )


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
    with connected() as client:
        result = client.diagnose(model, version=version, baseline=baseline)
    (show.print_json if as_json else show.print_diagnosis)(result)
