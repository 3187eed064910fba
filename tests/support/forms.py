"""One table, written in the many ways in which people and programs save it."""

import csv
import gzip
import io
from datetime import date

import xlsxwriter

_EUROPEAN = str.maketrans(",.", ".,")


def grid(rows, spell=None):
    """`spell` writes a value, or returns None for the plain spelling."""

    def cell(value):
        spelled = spell and spell(value)
        return spelled if spelled is not None else "" if value is None else str(value)

    return [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]


def text(cells, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(cells)
    return file.getvalue()


def spelled(kind, spelling, **dialect):
    def spell(value):
        return spelling(value) if type(value) in kind else None

    return lambda rows: text(grid(rows, spell), **dialect).encode()


def workbook(rows, above=0):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        if above:
            sheet.write(0, 0, "Field report")
        for number, values in enumerate([rows[0].keys(), *(x.values() for x in rows)], above):
            sheet.write_row(number, above, values)
    return file.getvalue()


def _with_empty_rows(rows):
    cells = grid(rows)
    blank = [""] * len(cells[0])
    return text([[], *cells[:3], [], blank, *cells[3:], blank, blank]).encode()


NUMBER, NOTHING = (int, float), (type(None),)
#: Forms that keep a table's shape, and so also suit the body of a predict request.
ROW_FOR_ROW = {
    "tabs": lambda rows: text(grid(rows), delimiter="\t").encode(),
    "pipes": lambda rows: text(grid(rows), delimiter="|").encode(),
    "all quoted": lambda rows: text(grid(rows), quoting=csv.QUOTE_ALL).encode(),
    "crlf": lambda rows: text(grid(rows), lineterminator="\r\n").encode(),
    "cr": lambda rows: text(grid(rows), lineterminator="\r").encode(),
    "no last line end": lambda rows: text(grid(rows)).rstrip().encode(),
    "byte-order mark": lambda rows: text(grid(rows)).encode("utf-8-sig"),
    "utf-16": lambda rows: text(grid(rows), delimiter="\t").encode("utf-16"),
    "utf-16 without a mark": lambda rows: text(grid(rows)).encode("utf-16-le"),
    "windows-1252": lambda rows: text(grid(rows)).encode("cp1252"),
    "padded": lambda rows: text([[f" {x}\u00a0 " for x in row] for row in grid(rows)]).encode(),
    "empty columns": lambda rows: text([["", *x[:1], "", *x[1:], ""] for x in grid(rows)]).encode(),
    "title rows": lambda rows: text([["Field report"], ["By: the team"], [], *grid(rows)]).encode(),
    "a separator line": lambda rows: ("sep=;\n" + text(grid(rows), delimiter=";")).encode(),
    "decimal commas": spelled((float,), lambda x: str(x).replace(".", ","), delimiter=";"),
    "thousands by comma": spelled(NUMBER, lambda x: f"{x:,}"),
    "thousands by point": spelled(NUMBER, lambda x: f"{x:,}".translate(_EUROPEAN), delimiter=";"),
    "thousands by space": spelled(NUMBER, lambda x: f"{x:,}".replace(",", "\u202f")),
    "dollars": spelled((float,), lambda x: f"${x:,.2f}"),
    "euros": spelled((float,), lambda x: f"{x:,.2f} €".translate(_EUROPEAN), delimiter=";"),
    "percent": spelled((float,), lambda x: f"{x}%"),
    "day first": spelled((date,), lambda x: f"{x:%d/%m/%Y}"),
    "month first": spelled((date,), lambda x: f"{x.month}/{x.day}/{x.year}"),
    "dotted dates": spelled((date,), lambda x: f"{x:%d.%m.%Y}"),
    "month names": spelled((date,), lambda x: f"{x:%b %d, %Y}"),
    "dates with a time": spelled((date,), lambda x: f"{x}T00:00:00.000Z"),
    "yes and no": spelled((bool,), lambda x: "Yes" if x else "no"),
    "y and n": spelled((bool,), lambda x: "Y" if x else "N"),
    **{
        f"missing as {word}": spelled(NOTHING, lambda _, word=word: word)
        for word in ("NA", "n/a", "NULL", "?", "#N/A", " ")
    },
}
FORMS = ROW_FOR_ROW | {
    "empty rows": _with_empty_rows,
    "gzip": lambda rows: gzip.compress(text(grid(rows)).encode()),
    "xlsx": workbook,
    "xlsx with a title": lambda rows: workbook(rows, above=2),
}
