"""Commands for recommenders."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from app.cli.output import print_json, print_records, print_result, print_table
from app.cli.remote import (
    AsJson,
    FieldPairs,
    File,
    ModelName,
    ReadPairs,
    Texts,
    check_output,
    connected,
    json_values,
    read_options,
)

cli, rules = typer.Typer(), typer.Typer(help="A recommender's filters, boosts, pins and diversity.")
cli.add_typer(rules, name="rules", no_args_is_help=True)
Count = Annotated[int, Option("-n", help="How many items.")]
Attributes = Annotated[Texts, Option("--field", metavar="NAME", help="An attribute to show.")]
RuleName = Annotated[str | None, Option("--rules", help="A stored rule to apply.")]


@cli.command()
def recommend(
    model: ModelName,
    user: Annotated[str | None, Argument(help="Default: the popular list.")] = None,
    similar: Annotated[Texts, Option(metavar="ITEM", help="List what is like these.")] = None,
    together: Annotated[Texts, Option(metavar="ITEM", help="List what goes with these.")] = None,
    days: Annotated[float | None, Option(help="List what is trending in so many days.")] = None,
    seen: Annotated[str | None, Option(help="exclude, include or only.")] = None,
    count: Count = 10,
    fields: Attributes = None,
    filters: Annotated[Texts, Option("--filter", metavar="NAME:VALUE")] = None,
    rule: RuleName = None,
    as_json: AsJson = False,
) -> None:
    """List items for a user, for other items, or for everyone."""
    if sum(map(bool, (user or seen, similar, together, days))) > 1:
        raise typer.BadParameter("Give one of a user, --similar, --together and --days.")
    options: dict[str, Any] = {"n": count, "fields": fields, "filter": filters, "rules": rule}
    with connected() as client:
        if items := similar or together:
            found = (client.similar if similar else client.together)(model, items, **options)
        elif days:
            found = client.popular(model, days=days, **options)
        else:
            found = client.recommend(model, user, seen=seen, **options)
    if as_json:
        about = {"version": found.version, "source": found.source, "list": found.id}
        print_json({"model": model, **about, "items": found, "next": found.next})
        return
    rows = [{x: y[x] for x in ("item", "score", "rating")} | y.get("attributes", {}) for y in found]
    print_table(list(rows[0]) if rows else ["item"], (list(row.values()) for row in rows))


@cli.command()
def lists(
    model: ModelName,
    output: Annotated[Path, Argument(dir_okay=False, help="A .csv or .parquet file.")],
    count: Count = 10,
    attributes: Attributes = None,
    rule: RuleName = None,
    fields: FieldPairs = None,
    as_json: AsJson = False,
) -> None:
    """Write every user's list to a file."""
    check_output(output, ".csv", ".parquet")
    body = {"n": count, "fields": attributes or [], "rules": rule} | json_values(fields)
    with connected() as client:
        result = client.write_lists(model, output, **body)
    print_result(result, f"{result.rows:,} rows are in {output}.", as_json)


def _rows(file: Path, read: Texts) -> list[dict[str, Any]]:
    from app.cli.local_files import read_file

    return read_file(file, read_options(read))[0].records()


@cli.command()
def feedback(model: ModelName, file: File, read: ReadPairs = None, as_json: AsJson = False) -> None:
    """Send a file of events or ratings."""
    with connected() as client:
        answer = client.add_feedback(model, _rows(file, read))
    print_result(answer, f"{answer.accepted:,} rows, {answer.duplicates:,} known before.", as_json)


@cli.command()
def catalog(model: ModelName, file: File, read: ReadPairs = None) -> None:
    """Add items or change their attributes, from a file with the column `item`."""
    with connected() as client:
        typer.echo(f"{client.update_items(model, _rows(file, read)):,} items are stored.")


@cli.command()
def erase(model: ModelName, user: str) -> None:
    """Erase a user, and print what still holds their bytes."""
    with connected() as client:
        print_json(client.erase_user(model, user))


@rules.command("list")
def list_rules(model: ModelName, as_json: AsJson = False) -> None:
    """List a model's rules."""
    with connected() as client:
        print_records(client.rules(model), ["name", "filters", "updated_at", "warnings"], as_json)


@rules.command("set")
def set_rule(
    model: ModelName,
    name: str,
    rule: Annotated[str, Argument(help="""JSON, such as '{"filters": ["stock:>0"]}'.""")],
) -> None:
    """Store a rule. The one named `default` applies unasked."""
    try:
        parts = {**json.loads(rule)}
    except ValueError, TypeError:
        raise typer.BadParameter("The rule is not a JSON object.") from None
    with connected() as client:
        client.set_rule(model, name, **parts)


@rules.command()
def delete(model: ModelName, name: str) -> None:
    """Delete a rule."""
    with connected() as client:
        client.delete_rule(model, name)
