"""Results as tables for people, or as JSON for programs."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import typer

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def plain(value: object) -> str:
    """Users' text must not reach a terminal as escape codes."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.4g}"
    return "" if value is None else _CONTROL_CHARACTERS.sub(" ", str(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(plain, headings), box=None, pad_edge=False, header_style="bold")
    for row in rows:
        table.add_row(*map(plain, row))
    for column in table.columns:
        column.overflow = "fold"
    Console(markup=False, highlight=False, emoji=False).print(table)


def print_records(items: Sequence[Any], fields: Sequence[str], as_json: bool) -> None:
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


def print_result(answer: object, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(answer)
    else:
        typer.echo(plain(sentence))


def print_metrics(columns: dict[str, dict[str, Any]]) -> None:
    filled = {title: metrics for title, metrics in columns.items() if metrics}
    names = dict.fromkeys(name for metrics in filled.values() for name in metrics if name != "mse")
    print_table(["", *filled], ([name, *(x.get(name) for x in filled.values())] for name in names))


def print_diagnosis(result: dict[str, Any], below_metrics: bool = False) -> None:
    """Its errors are not those of the version's report, so it says where they come from."""
    typer.secho(f"Verdict: {result['verdict'].replace('_', ' ')}", bold=True)
    folds = result["folds"]
    source = f"means of {folds} new fits, each on another split" if folds > 1 else "from a new fit"
    contrast = ", so they can differ from the table's" if below_metrics else ""
    typer.echo(f"The figures below are {source}{contrast}.")
    typer.echo(result["summary"])
    if below_metrics:
        typer.echo("Here the baseline is the best model tried. In the table it is a naive answer.")
    for number, step in enumerate(result["suggestions"], 1):
        typer.echo(f"{number}. {plain(step['text'])}")
