"""Commands for a model in use: its log, outcomes, performance, alerts and schedule."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from app.cli.output import plain, print_json, print_metrics, print_records, print_result
from app.cli.remote import AsJson, File, ModelName, ReadPairs, VersionName, connected, read_options

cli = typer.Typer()
log = typer.Typer(help="Turn the prediction log on or off, or make a dataset of it.")
schedule = typer.Typer(help="Retrain a model regularly.")
cli.add_typer(log, name="log", no_args_is_help=True)
cli.add_typer(schedule, name="schedule", no_args_is_help=True)


@log.command()
def on(
    model: ModelName,
    key: Annotated[str | None, Option(help="The field by which outcomes name a row.")] = None,
    days: Annotated[int | None, Option(help="How long rows are kept. Default: 90.")] = None,
) -> None:
    """Store each prediction with its row."""
    given = {name: x for name, x in (("key", key), ("days", days)) if x is not None}
    with connected() as client:
        client.update_model(model, log=given)


@log.command()
def off(model: ModelName) -> None:
    """Stop that. Stored rows stay for their days."""
    with connected() as client:
        client.update_model(model, log=None)


@log.command()
def dataset(model: ModelName, only_with_outcomes: bool = False, as_json: AsJson = False) -> None:
    """Make a dataset of the logged rows, and print its id."""
    with connected() as client:
        made = client.log_dataset(model, only_with_outcomes=only_with_outcomes)
    print_result(made, made.id, as_json)


@cli.command()
def outcomes(model: ModelName, file: File, read: ReadPairs = None, as_json: AsJson = False) -> None:
    """Send what really happened: a file with the log's key and the target."""
    with connected() as client:
        answer = client.add_outcomes(model, file, **read_options(read))
    print_result(answer, f"{answer.accepted:,} outcomes are stored.", as_json)


@cli.command()
def performance(
    model: ModelName,
    days: int = 30,
    by: Annotated[str | None, Option(help="A field by which to break the figures down.")] = None,
    as_json: AsJson = False,
) -> None:
    """How each version does on outcomes, or a recommender's on clicks."""
    with connected() as client:
        answer = client.performance(model, days=days, by=by)
    if as_json:
        print_json(answer)
        return
    for version in answer.versions:
        _print_performance(version)
    for trial in answer.comparisons:
        typer.echo(plain(f"The {trial['kind']} is {trial['verdict']}. {trial['detail']}"))
    if not answer.versions:
        typer.echo(f"Nothing was served in the last {days} days.")
    if log_counts := answer.get("log"):
        _print_outcomes_left_out(log_counts)


def _print_outcomes_left_out(counts: dict[str, int]) -> None:
    if waiting := counts["waiting_outcomes"]:
        typer.echo(
            f"{waiting:,} outcome(s) match no prediction yet. Check that their ids are those of "
            "the predicted rows, and that the log was on at the time."
        )
    if pending := counts["pending_outcomes"]:
        typer.echo(f"{pending:,} outcome(s) are still being matched. Ask again in a moment.")


def _group_name(group: dict[str, Any]) -> object:
    if group.get("range"):
        return "{} to {}".format(*group["range"])
    if group["value"] is None:
        return "(others)" if group.get("is_rest") else "(missing)"
    return group["value"]


def _print_performance(version: dict[str, Any]) -> None:
    if "lists" in version:
        state = f"{version['lists']:,} lists, {version['clicks']:,} with a click."
    else:
        state = f"{version['state']}, on {version['rows']:,} outcomes. {version['reason'] or ''}"
    typer.secho(plain(f"Version {version['version']}: {state}"), bold=True)
    print_metrics({"live": version["metrics"], "expected": version.get("expected", {})})
    groups = [
        {"group": _group_name(x), "state": x.get("state")} | x["metrics"]
        for x in version["groups"] or ()
    ]
    if groups:
        print_records(groups, [x for x in groups[0] if all(x in y for y in groups)][:6], False)


@cli.command()
def drift(
    model: ModelName, version: VersionName = "live", hours: int = 24, as_json: AsJson = False
) -> None:
    """How far recent rows lie from the training rows."""
    with connected() as client:
        answer = client.drift(model, version=version, hours=hours)
    print_result(answer, f"{answer.rows:,} rows in the last {hours} hours.", as_json)
    if answer.features and not as_json:
        print_records(answer.features, ["column", "level", "distance", "psi"], False)


@cli.command()
def alerts(
    model: Annotated[str | None, Argument(help="Default: every model.")] = None,
    resolved: Annotated[bool, Option("--resolved", help="Those that are over.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the open alerts."""
    with connected() as client:
        found = client.alerts(model=model, state="resolved" if resolved else "open")
    print_records(found, ["model", "kind", "created_at", "detail"], as_json)


def _print_schedule(found: dict[str, Any], as_json: bool) -> None:
    run = found["last_run"]
    sentences = [
        found["stopped_reason"] or (found["next_at"] and f"It runs next at {found['next_at']}."),
        found["on_decay"] and "It runs when the live version decays.",
        run and f"Last run: {run['outcome'].replace('_', ' ')}. {run['detail'] or ''}",
        *(f"Held back: {x['dataset']}. {x['detail']}" for x in found["held_back"]),
    ]
    print_result(found, " ".join(filter(None, sentences)), as_json)


@schedule.command("set")
def set_schedule(
    model: ModelName,
    cron: Annotated[str | None, Argument(help='Such as "0 3 * * *", in UTC.')] = None,
    dataset: Annotated[str | None, Option(help="The name of the uploads to learn from.")] = None,
    window_days: Annotated[float | None, Option(help="Learn from the last days only.")] = None,
    keep_history: bool = True,
    outcomes: Annotated[bool | None, Option(help="Also learn from the prediction log.")] = None,
    on_decay: Annotated[bool, Option(help="Also run when the live version decays.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set or change a model's schedule."""
    with connected() as client:
        found = client.set_schedule(
            model,
            cron,
            dataset=dataset,
            window_days=window_days,
            keep_history=keep_history,
            outcomes=outcomes,
            on_decay=on_decay,
        )
    _print_schedule(found, as_json)


@schedule.command()
def show(model: ModelName, as_json: AsJson = False) -> None:
    """When it runs next, and what its last run did."""
    with connected() as client:
        _print_schedule(client.schedule(model), as_json)


@schedule.command()
def accept(
    model: ModelName,
    dataset: Annotated[str | None, Argument(help="Default: the newest one held back.")] = None,
    replace_history: bool = False,
    as_json: AsJson = False,
) -> None:
    """Take an upload that was held back, and retrain now."""
    with connected() as client:
        found = client.accept_upload(model, dataset, replace_history=replace_history)
    _print_schedule(found, as_json)


@schedule.command()
def delete(model: ModelName) -> None:
    """End a model's schedule."""
    with connected() as client:
        client.delete_schedule(model)
