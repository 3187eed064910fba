"""What the client returns: the API's JSON, whose fields are attributes too."""

from html import escape
from typing import Any


class Record(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"There is no field {name!r}. There are {list(self)}.") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def id_of(record: Record | str) -> str:
    return record if isinstance(record, str) else str(record["id"])


class Dataset(Record):
    def __repr__(self) -> str:
        return f"<Dataset {self.name!r} {self.id}: {self.rows:,} rows, {len(self.columns)} columns>"


class Job(Record):
    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.kind} {self.model}, {self.state}>"


class ItemList(list[Record]):
    """The items in their order."""

    def __init__(self, answer: Record) -> None:
        super().__init__(answer["items"])
        #: Send it as `list` with feedback on these items.
        self.id: str = answer["list"]
        self.version: int | None = answer["version"]
        #: What the list is made from, such as `personal` or the fallback `popular`.
        self.source: str = answer["source"]
        #: The `cursor` of the next page.
        self.next: str | None = answer["next"]


class Version(Record):
    """It shows as a short report."""

    @property
    def _title(self) -> str:
        named = ", ".join([self.family, *self.aliases])
        return f"{self.model} version {self.version} ({named})"

    def __repr__(self) -> str:
        return f"<{self._title}. {self.summary}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython would print a dict's every entry."""
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        part = next((x for x in ("test", "validation") if self.metrics[x]), "train")
        rows = [
            _row("td", name, _figure(value), _span(self.intervals.get(name)), _figure(naive))
            for name, value in self.metrics[part].items()
            if name != "mse"
            for naive in [self.baseline[part].get(name)]
        ]
        head = _row("th", "", f"On {part} rows", "95% interval", "Naive guess")
        columns = ", ".join(f"{x['column']} ({x['share']:.0%})" for x in self.importances[:5])
        notes = [f"Most important: {columns}."] * bool(columns)
        notes += [f"Warning: {x}" for x in self.warnings]
        return "".join(
            [
                f"<div><p><b>{escape(self._title)}</b></p><p>{escape(self.summary)}</p>",
                f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>",
                *(f"<p>{escape(x)}</p>" for x in notes),
                "</div>",
            ]
        )


def _row(tag: str, *cells: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(x)}</{tag}>' for x in cells)}</tr>"


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _span(interval: list[float] | None) -> str:
    return " to ".join(map(_figure, interval or ()))
