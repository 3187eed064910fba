"""Commands for datasets."""

from typing import Annotated

import typer
from typer import Option

from app.cli.output import print_records, print_result
from app.cli.remote import (
    AsJson,
    FieldPairs,
    File,
    Id,
    ModelName,
    ReadPairs,
    connected,
    json_values,
    read_options,
)

cli, datasets = typer.Typer(), typer.Typer()
cli.add_typer(datasets, name="datasets")


@cli.command()
def upload(
    file: File,
    name: Annotated[str | None, Option(help="A schedule takes uploads by their name.")] = None,
    append_to: Annotated[str | None, Option(help="A dataset whose rows come first.")] = None,
    read: ReadPairs = None,
    as_json: AsJson = False,
) -> None:
    """Store a file as a dataset, and print its id."""
    with connected() as client:
        options = read_options(read) | {"name": name, "append_to": append_to}
        dataset = client.upload(file, **options)
    print_result(dataset, dataset.id, as_json)


@cli.command()
def synthesize(
    model: ModelName,
    fonts: Annotated[str, typer.Argument(help="The id of an uploaded zip of fonts.")],
    fields: FieldPairs = None,
    as_json: AsJson = False,
) -> None:
    """Draw labelled images of text, and print their dataset's id."""
    with connected() as client:
        dataset = client.synthesize(model, fonts, **json_values(fields))
    print_result(dataset, dataset.id, as_json)


@datasets.callback(invoke_without_command=True)
def list_datasets(
    context: typer.Context,
    search: Annotated[str | None, Option(help="A part of the name.")] = None,
    limit: int = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest datasets, or delete one."""
    if context.invoked_subcommand is None:
        with connected() as client:
            found = client.datasets(search=search, limit=limit)
        print_records(found, ["id", "name", "rows", "created_at"], as_json)


@datasets.command()
def delete(dataset: Id) -> None:
    """Delete a dataset that no version was trained on."""
    with connected() as client:
        client.delete_dataset(dataset)
