"""Cells in any script, and inference that keeps distinct values apart."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.column_types.text import terms_of
from models.errors import CellError
from models.features.inputs import Inputs
from models.features.params import FeatureParams
from models.features.select import fit_inputs, select_features
from models.tables import dates
from models.tables.columns import Column, Input, TypeOptions
from models.tables.infer import infer_columns
from models.tables.profile import Profiler
from models.tables.series import read_numeric
from models.tables.table import Table
from models.tasks.tabular.labels import Labels


def read(texts, name="x", **options):
    table = Table.infer(pl.DataFrame({name: texts}), TypeOptions(**options))
    return table.profile.columns[0].type, [row[name] for row in table.records()]


def inputs_for(table):
    params = FeatureParams()
    columns = select_features(table, None, (), params).columns
    return Inputs(fit_inputs(columns, table, np.arange(len(table)), params))


@pytest.mark.parametrize(
    "texts",
    [
        ["T", "F", "N"],
        ["f", "n"],
        ["y", "t", "n"],
        ["ja", "no"],
        ["ja"],
        ["1.1", "1.9", "1.10"],
        ["2009-10", "2010-11", "2011-12"],
        ["2019-01", "2019-07", "2019-14"],
        ["Start 2024-01-01", "End 2024-01-01"],
        ["10²", "10³"],
    ],
)
def test_different_codes_never_merge(texts):
    assert read(texts) == ("category", texts)


def test_a_third_letter_in_a_later_part_does_not_merge():
    profiler = Profiler([Column(name="x", type="boolean")])
    profiler.add(pl.DataFrame({"x": ["T", "F"]}))
    profiler.add(pl.DataFrame({"x": ["true", None]}))
    with pytest.raises(CellError, match=r"Row 2.*'N'"):
        profiler.add(pl.DataFrame({"x": ["T", "N"]}))


def test_spellings_that_look_the_same_are_one_value():
    texts = ["Île de Ré", "I\u0302le de Re\u0301", "Île\xa0de\xa0Ré", "Île ｄｅ Ré", "Rome"] * 3
    table = Table.infer(pl.DataFrame({"x": texts}), TypeOptions(types={"x": "category"}))
    rows = inputs_for(table).read_columns(table.frame)
    assert (len(set(rows.values[:4, 0])), rows.warnings) == (1, [])
    assert Labels.fit(table, "x").codes(table)[:5].tolist() == [1, 1, 1, 1, 0]


def test_codes_too_long_for_a_float_stay_apart():
    table = Table.infer(pl.DataFrame({"card": [str(10**17 + i % 3) for i in range(30)]}))
    assert len(set(inputs_for(table).read_columns(table.frame).values[:, 0])) == 3


@pytest.mark.parametrize(
    "words", ["是 否", "はい いいえ", "Ja nein", "WAHR FALSCH", "Да Нет", "sí no"]
)
def test_yes_and_no_in_other_languages(words):
    assert read(words.split()) == ("boolean", [True, False])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("￥13", 13),
        ("13元", 13),
        ("１２３", 123),
        ("－１，２３４．５円", -1234.5),
        ("▲12", -12),
        ("1.5万", 15_000),
        ("१२३", 123),
        ("١٢٫٥", 12.5),
        ("12,5 zł", 12.5),
        ("฿12", 12),
        ("#DIV/0!", None),
    ],
)
def test_numbers_in_any_script(text, value):
    assert read([text, "7"]) == ("number", [value, 7])


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024年1月22日", "2024-01-22"),
        ("２０２４年０１月２２日（月）", "2024-01-22"),
        ("2024年1月22日 星期一 下午3:04", "2024-01-22T15:04:00"),
        ("令和6年1月22日15時4分5秒", "2024-01-22T15:04:05"),
        ("2024. 1. 22. 오전 12:04", "2024-01-22T00:04:00"),
        ("2024년 1월 22일", "2024-01-22"),
        ("2024/01/22(月)", "2024-01-22"),
        ("2024年3月", "2024-03-01"),
        ("2024-03", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("Mar 2024", "2024-03-01"),
        ("2024 Q2", "2024-04-01"),
        ("20240122", "2024-01-22"),
        ("20240122150405", "2024-01-22T15:04:05"),
        ("22. März 2024", "2024-03-22"),
        ("22 de enero de 2024", "2024-01-22"),
        ("1/22/2024, 3:04\u202fPM", "2024-01-22T15:04:00"),
        ("Mon, 22 Jan 2024 15:04:05 -0330", "2024-01-22T15:04:05-03:30"),
    ],
)
def test_dates_in_any_script(text, moment):
    assert read([text, text]) == ("datetime", [moment] * 2)


def test_numbers_are_dates_only_if_all_are():
    assert read(["20240122", "20240199"])[0] == read(["20240122"], "student_id")[0] == "number"
    assert (read(["202401"])[0], read(["202401"], "month")[0]) == ("number", "datetime")


def test_a_short_year_gets_its_century_by_a_rule_that_is_kept():
    assert read(["25/03/58", "14/07/75"], "born")[1] == ["1958-03-25", "1975-07-14"]
    next_year = date.today().year + 1
    short = [f"25/03/{next_year % 100:02}"]
    assert read(short, "born")[1] == [f"{next_year - 100}-03-25"]
    assert read(short, "delivery")[1] == [f"{next_year}-03-25"]
    assert read(["25/03/58"], latest_year=2060)[1] == ["2058-03-25"]
    assert read(["24/01/22"], year_first=True)[1] == ["2024-01-22"]

    table = Table.infer(pl.DataFrame({"born": ["25/03/58"]}), TypeOptions(latest_year=2000))
    later = Table.infer(pl.DataFrame({"born": ["25/03/20"]}))
    rows = Inputs.load(inputs_for(table).state).read_columns(later.frame, later.profile)
    assert dates.iso_time(rows.values[0, 0]) == "1920-03-25"


def test_a_version_without_the_new_conventions_reads_as_it_was_trained():
    stored = Inputs.load([{"name": "at", "type": "datetime"}])
    rows = stored.read_rows([{"at": "25/03/58"}, {"at": "2024-03-09T03:00:00+09:00"}])
    assert list(map(dates.iso_time, rows.values[:, 0])) == ["2058-03-25", "2024-03-08T18:00:00"]
    assert rows.warnings == []
    assert terms_of("दिन", Input(name="x", type="text")) == ["द", "न"]


SATURDAY = datetime.fromisoformat("2024-03-09T03:00:00+09:00")


@pytest.mark.parametrize(
    "cells",
    [
        [SATURDAY.isoformat()],
        ["9 March 2024 3:00 +0900"],
        pl.Series([SATURDAY]).dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_a_feature_has_the_clock_as_written_and_an_order_the_instant(cells):
    table = Table.infer(pl.DataFrame({"at": cells}))
    inputs = inputs_for(table)
    for rows in (inputs.read_columns(table.frame), inputs.read_rows(table.records())):
        assert (dates.iso_time(rows.values[0, 0]), rows.warnings) == ("2024-03-09T03:00:00", [])
    assert table.numeric("at")[0] == SATURDAY.timestamp()

    for body, zone in ((b"2024-03-09T03:00", "without a zone"), (b"2024-03-08T18:00Z", "in UTC")):
        (warning,) = inputs.read_json(b'{"rows": [{"at": "%s"}]}' % body, 1).warnings
        assert zone in warning
        assert inputs.read_columns(pl.DataFrame({"at": [body.decode()]})).warnings == [warning]


@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(["", "Z", "+09:00", "-03:30"]),
    st.booleans(),
)
def test_the_column_shortcuts_agree_on_zones(moment, zone, local):
    spec, text = Input(name="x", type="datetime", local_clock=local), moment.isoformat() + zone
    read = read_numeric(pl.Series([text]), spec)[0]
    assert read == pytest.approx(dates.read_datetime(text, spec), abs=1e-6, rel=0)
    assert (read == pytest.approx(moment.replace(tzinfo=UTC).timestamp(), abs=1e-6, rel=0)) == (
        local or len(zone) < 2
    )


@pytest.mark.parametrize(
    ("texts", "mention"),
    [
        (["$5", "€5"], "mixes '$', '€'"),
        ([*map(str, range(20)), *["unknown"] * 10], "`missing=unknown`"),
        (["2024-01-01 10:00", "2024-01-01 10:00+01:00"], "without a zone"),
        (["Female"] * 6 + ["FEMALE"], "'FEMALE'"),
        (["40514", "40515"], "count of days"),
        (["25/03/66"], "`latest_year`"),
    ],
)
def test_a_doubtful_reading_is_reported(texts, mention):
    infer_columns(pl.DataFrame({"date": texts}), TypeOptions(), warnings := [])
    assert [mention in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("आज दिन है", "आज दान है"),
        ("இது படம் தான்", "இது பாடம் தான்"),
        ("هذا عِلم كبير", "هذا عَلم كبير"),
        ("วันนี้ฉันกินข้าว", "วันนี้ฉันกินข่าว"),
        ("我们明天去上海", "我们明天去海上"),
        ("ខ្ញុំចូលចិត្តវា", "ខ្ញុំមិនចូលចិត្តវា"),
    ],
)
def test_words_differ_in_every_script(one, other):
    texts = [f"{text} {i}" for i in range(30) for text in (one, other)]
    (spec,) = inputs_for(Table.infer(pl.DataFrame({"note": texts}))).specs
    assert spec.type == "text"
    assert set(terms_of(one, spec)) != set(terms_of(other, spec))


@given(st.text(st.characters(codec="ascii")))
def test_the_shortcut_for_ascii_gives_the_same_words(text):
    spec = Input(name="x", type="text", tokenizer=2)
    assert terms_of(text + "\u00a0", spec) == terms_of(text, spec)
