"""A zip of images, sounds or fonts, labelled by its folders or by a table inside it."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath as Path
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

import polars as pl

from app.datasets.archive import Members, content_of, find_tables, path_of, read_member
from app.datasets.options import ReadOptions
from app.datasets.parts import data_parts
from app.datasets.source import PART_BYTES, Source, checked_names, unreadable
from models.errors import InputError, LimitError, quote, quote_all
from models.tables.cells import TAG_SEPARATOR
from models.tables.columns import Column, Names, TypeName
from models.tables.files import PastLimitError
from models.tasks.requests import SIDE_NAMES, SPLIT_COLUMN

#: By column type. Sounds that cannot be read are listed too, so that the refusal names them.
_SUFFIXES = {
    "image": {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff"},
    "audio": {".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma"},
    "font": {".ttf", ".otf", ".ttc", ".woff", ".woff2"},
}
_TABLES = {".csv", ".tsv"}
_MOST_TABLES_TRIED, _MOST_TAGS = 10, 1_000
#: Each row's file, and its other cells.
Labelled = tuple[list[Path], pl.DataFrame]


class Media(NamedTuple):
    #: Also the name of their column.
    type: str
    paths: list[Path]


def find_media(members: Members) -> Media | None:
    """The commonest kind of file, unless the zip is one of a table."""
    found = [
        Media(kind, sorted(x for x in members if x.suffix.lower() in suffixes))
        for kind, suffixes in _SUFFIXES.items()
    ]
    media, tables = max(found, key=lambda x: len(x.paths)), find_tables(members)
    if media.type == "font":
        # Fonts come with a licence as text. Beside a table they belong to some report.
        return media if all(x.suffix.lower() in (".txt", "") for x in tables) else None
    # One image beside a table is a logo.
    return media if len(media.paths) > bool(tables) else None


def read_font(file: IO[bytes]) -> Source:
    return Source(["font"], iter([pl.DataFrame({"font": [file.read()]})]))


def read_media(
    archive: ZipFile,
    media: Media,
    options: ReadOptions,
    read_table: Callable[[bytes], Source],
    most_columns: int,
) -> Source:
    members, files = content_of(archive), media.paths
    warnings: list[str] = []
    tables = {}
    for path in [x for x in members if x.suffix.lower() in _TABLES][:_MOST_TABLES_TRIED]:
        try:
            table = read_table(read_member(archive, members[path]))
            frames = [part.frame for part in data_parts(table)]
        except InputError as error:
            # Beside folders of classes a table may be a stray. Otherwise it was meant to label.
            if len({file.parent for file in files}) == 1:
                raise type(error)(error.code, f"{quote(path)}: {error.detail}") from None
            warnings.append(f"{quote(path)} cannot be read. {error.detail}")
            continue
        if frames and (found := _by_table(path, pl.concat(frames), files)):
            tables[path] = found
            warnings += (f"{quote(path)}: {x.describe()}" for x in table.reading.skipped)
    if len(tables) > 1:
        raise unreadable(f"Several tables name the files: {quote_all(tables)}. Keep one.")
    if media.type == "font":
        paths, labels = files, pl.DataFrame({"name": [x.stem for x in files]})
    else:
        paths, labels = next(iter(tables.values())) if tables else _by_folder(files, warnings)
    types: dict[str, TypeName] = {media.type: media.type}
    types |= {} if tables else dict.fromkeys(labels.columns, "category")
    if Names(labels.columns).find(SPLIT_COLUMN) is None and (sides := _split_labels(paths, labels)):
        labels = labels.with_columns(pl.Series(SPLIT_COLUMN, sides, pl.String))
    if skipped := sorted(members.keys() - {*paths, *tables}):
        warnings.append(f"{len(skipped)} other file(s) were skipped: {quote_all(skipped, 3)}.")
    names = checked_names([media.type, *labels.columns], most_columns, "With its files, the table")

    order = list(range(len(paths)))
    if sum(members[path].file_size for path in paths) > PART_BYTES:
        # Columns are described from the first part, which so gets a fair sample of the classes.
        random.Random(0).shuffle(order)
    listed = [(row, members[paths[row]]) for row in order]
    kept: list[ZipInfo] = []
    source = Source(names, iter(()), warnings=warnings, types=types)
    source.place = lambda number: f"The row of {quote(path_of(kept[number - 1]))}"
    skips = options.skip_unreadable or options.on_bad_row == "skip"
    source.parts = _parts(archive, listed, labels, skips, kept, source)
    return source


def _split_labels(paths: list[Path], labels: pl.DataFrame) -> list[str | None] | None:
    """Each file's split, where the folders of one level are `train` and `val` or `test`."""
    for level in range(max(len(x.parts) for x in paths) - 1):
        folders = [x.parts[level] if level < len(x.parts) - 1 else None for x in paths]
        sides = {x: SIDE_NAMES.get(x.lower(), "") for x in folders if x}
        found = set(sides.values())
        # Two classes may be called so.
        if found > {"train"} and "" not in found and folders != labels[:, 0].to_list():
            return [x and sides[x] for x in folders]
    return None


def _by_folder(files: list[Path], warnings: list[str]) -> Labelled:
    folders = [path.parts[:-1] for path in files]
    while nested := [x for x in folders if len(x) > 1]:
        tops = {x[0] for x in folders if x}
        if len(tops) > 1:
            if not {x.lower() for x in tops} <= SIDE_NAMES.keys():
                break
        elif 2 * len(nested) < len(folders):
            break
        folders = [x[1:] for x in folders]
    labels = pl.Series("label", [x[0] if x else None for x in folders], pl.String)
    if labels.null_count():
        count = labels.null_count()
        warnings.append(f"{count} file(s) are in no class's folder, and lack a label.")
    return files, labels.to_frame()


def _by_table(place: Path, table: pl.DataFrame, files: list[Path]) -> Labelled | None:
    """None where no column names the files, by path, by file name or without the extension."""
    known: dict[str, Path | None] = {}
    for path in files:
        tails = ["/".join(path.parts[i:]) for i in range(len(path.parts))[-8:]]
        for spelling in {*tails, *(tail.removesuffix(path.suffix) for tail in tails)}:
            known[spelling] = None if spelling in known else path

    def spelled(cell: str | None) -> str:
        return (cell or "").strip().replace("\\", "/").removeprefix("./")

    # Distinct matches, as labels 0 and 1 would otherwise match the files 0.png and 1.png.
    matches = Counter({x.name: len(known.keys() & map(spelled, x.unique())) for x in table})
    ((column, count),) = matches.most_common(1)
    if table.width < 2 or 2 * count < min(len(table), len(files)):
        return None
    paths = []
    for name in map(spelled, table[column]):
        if (found := known.get(name)) is None:
            fault = "several files have that name" if name in known else "the zip lacks it"
            raise unreadable(f"{quote(place)} lists {quote(name)}, and {fault}. Correct its path.")
        paths.append(found)
    columns = [flag for series in table.drop(column) for flag in _tag_columns(series)]
    checked_names([x.name for x in columns], len(columns), f"With its tags, {quote(place)}")
    return paths, pl.DataFrame(columns)


def _tag_columns(series: pl.Series) -> list[pl.Series]:
    """Cells such as `cat|dog` become a yes-or-no column for each tag."""
    if not series.str.contains(TAG_SEPARATOR, literal=True).any():
        return [series]
    tags = series.fill_null("").str.split(TAG_SEPARATOR).list.eval(pl.element().str.strip_chars())
    names = sorted(set(tags.explode().drop_nulls().unique()) - {""})
    return [tags.list.contains(x).alias(x) for x in names] if len(names) <= _MOST_TAGS else [series]


def _parts(
    archive: ZipFile,
    listed: list[tuple[int, ZipInfo]],
    labels: pl.DataFrame,
    skip_unreadable: bool,
    kept: list[ZipInfo],
    source: Source,
) -> Iterator[pl.DataFrame]:
    column, broken, size = Column(name=source.names[0], type=source.names[0]), [], 0
    cells: dict[int, bytes] = {}

    def part() -> pl.DataFrame:
        files = pl.Series(column.name, list(cells.values()), pl.Binary)
        return pl.DataFrame([files, *labels[list(cells)]])

    for row, member in listed:
        try:
            cells[row] = column.kind.read(read_member(archive, member), column)
        except PastLimitError as error:
            raise LimitError(error.code, f"{quote(path_of(member))}: {error}") from None
        except ValueError as error:
            if not skip_unreadable:
                remedy = "Replace the file, or upload with `skip_unreadable=true`."
                raise unreadable(f"{quote(path_of(member))}: {error} {remedy}") from None
            broken.append(path_of(member))
            continue
        kept.append(member)
        if (size := size + len(cells[row])) >= PART_BYTES:
            yield part()
            cells, size = {}, 0
    if cells:
        yield part()
    fault = f"These files cannot be read: {quote_all(broken)}."
    source.record_skipped("unreadable", len(broken), fault=fault)
