"""Small files in each format, and a way to follow the remedies in a refusal."""

import io
import re
import zipfile

import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet
import xlsxwriter


def lines(*texts, encoding="utf-8"):
    return "".join(f"{text}\n" for text in texts).encode(encoding)


def parquet(columns, **options):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def arrow(columns, **options):
    table, file = pa.table(columns), io.BytesIO()
    with pyarrow.ipc.new_stream(
        file, table.schema, options=pyarrow.ipc.IpcWriteOptions(**options)
    ) as writer:
        writer.write_table(table)
    return file.getvalue()


def xlsx(*rows, finish=None):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        if finish:
            finish(sheet)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def remedies_in(message):
    return [{name: value} for name, value in re.findall(r"`(\w+)=([^`]+)`", message)]


def types_of(dataset):
    return {column["name"]: column["type"] for column in dataset["columns"]}


def skipped_in(dataset):
    return {x["reason"]: x["lines"] or x["count"] for x in dataset["skipped"]}


def columns_of(client, dataset):
    rows = client.rows_of(dataset)
    return {name: [row[name] for row in rows] for name in rows[0]}
