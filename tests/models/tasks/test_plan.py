"""The default split of a table: time, groups and copies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from models.insight.time_effect import time_matters
from models.tasks.requests import Split
from models.tasks.tabular.duplicates import find_seen
from models.training.split import Holdout, SplitKeys, rolling_origins
from tests.support.driver import columns, days, evaluate, spec_of, train

seeds = st.integers(0, 2**31)


def split_of(table, **fields):
    data = spec_of("xgboost", table, **{"target": "y"} | fields).read()
    method = "time" if data.keys.times is not None else "group" if data.keys.column else "random"
    return method, data.keys.column


def drifting(count, change, seed=0):
    random, late = np.random.default_rng(seed), np.linspace(0, 1, count)
    x, noise = random.normal(size=(2, count))
    y = {
        "level": x + 4 * late + 0.5 * noise,
        "slope": x * (1 - 2 * late) + 0.5 * noise,
        "noise": x + (0.2 + 2 * late) * noise,
        "none": x + 0.5 * noise,
    }[change]
    return {"day": days(np.arange(count) // 4), "x": x, "y": y}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("change", ["level", "slope", "noise", "none"])
def test_later_rows_are_held_out_where_anything_changes(change, shuffled):
    order = np.random.default_rng(0).permutation(1_200) if shuffled else slice(None)
    table = columns(**{name: x[order] for name, x in drifting(1_200, change).items()})
    expected = ("random", None) if change == "none" else ("time", "day")
    assert split_of(table) == split_of(table, features=["x"]) == expected
    assert split_of(table, split={"method": "random"}) == ("random", None)


def test_the_report_of_a_drifting_table_holds_for_later_rows():
    data = drifting(2_400, "level")
    known, later = (
        columns(**{k: x[part] for k, x in data.items()}) for part in np.s_[:2_000, 2_000:]
    )
    trained = train("xgboost", known, target="y")
    split = trained.report.split
    assert (split.method, split.column, split.origins) == ("time", "day", 3)
    assert split.description.endswith("as the target changes over time.")
    real = evaluate(trained, later).metrics["rmse"]
    assert trained.report.metrics.test["rmse"] == approx(real, rel=0.15)
    at_random = train("xgboost", known, target="y", split={"method": "random"})
    assert at_random.report.metrics.test["rmse"] < 0.87 * real


def test_seconds_since_1970_are_a_time_too():
    data = drifting(600, "level")
    table = columns(timestamp=1_700_000_000 + 3_600 * np.arange(600), x=data["x"], y=data["y"])
    assert split_of(table) == ("time", "timestamp")


@pytest.mark.parametrize("name", ["birth_date", "dob", "d1"])
@pytest.mark.parametrize("effect", [0, 3])
def test_a_birthday_changes_nothing_even_where_age_matters(name, effect):
    random = np.random.default_rng(0)
    age, x = random.integers(0, 20_000, 1_500), random.normal(size=1_500)
    y = x + effect * age / 20_000 + random.normal(size=1_500)
    assert split_of(columns(**{name: days(age, "1950-01-01")}, x=x, y=y)) == ("random", None)


def test_random_times_seldom_seem_to_matter():
    random, found = np.random.default_rng(0), 0
    for _ in range(300):
        x = random.normal(size=(200, 3))
        found += time_matters(
            random.random(200), x, (x[:, :1] + random.normal(size=(200, 1)) > 2) * 1.0
        )
    assert found <= 3


def test_a_period_with_one_class_is_a_warning_and_no_failure():
    y = np.where(np.arange(300) < 220, "old", "new")
    table = columns(day=days(np.arange(300)), x=np.random.default_rng(0).random(300), y=y)
    report = train("logistic", table, target="y").report
    assert report.split.method == "random"
    assert any("Later rows may fare worse" in text for text in report.warnings)


@given(seeds, st.integers(1, 6))
def test_each_test_row_is_predicted_once_from_rows_before_it(seed, count):
    times = np.random.default_rng(seed).integers(0, 40, 300)
    test = Holdout(Split(), 0)(SplitKeys(300, times=times)).test
    origins = rolling_origins(times, test, count)
    assert sorted(np.concatenate([x.test for x in origins])) == test.tolist()
    assert all(times[x.train].max() < times[x.test].min() for x in origins)


@pytest.mark.parametrize("dated", [True, False])
def test_a_store_is_a_feature_under_either_name(dated):
    random = np.random.default_rng(0)
    store, day = np.tile(np.arange(40), 120), np.arange(120).repeat(40)
    y = random.normal(100, 30, 40)[store] + random.normal(0, 5, len(store))
    shared = {"y": y, "opened": days(random.integers(0, 3_000, 40)[store], "2010-01-01")}
    shared |= {"day": days(day)} if dated else {}
    names = np.char.add("s", store.astype(str))
    reports = [
        train("linear", columns(**{name: ids}, **shared), target="y").report
        for name, ids in (("store", names), ("store_id", names), ("store_id", store))
    ]
    assert [x.metrics.test["r2"] for x in reports] == approx([0.96] * 3, abs=0.02)
    assert [(x.left_out, x.split.method) for x in reports] == [({}, "random")] * 3


@pytest.mark.parametrize("name", ["patient_id", "patient", "mouse"])
@pytest.mark.parametrize("features", [None, ["height"]])
def test_an_id_with_few_rows_each_is_a_group(name, features):
    random = np.random.default_rng(0)
    person = random.permutation(np.arange(200).repeat(6))
    height, y = random.normal(size=(2, 200))[:, person]
    table = columns(
        **{name: np.char.add("p", person.astype(str))},
        height=height,
        y=y + random.normal(0, 0.1, 1_200),
    )
    report = train("forest", table, target="y", features=features).report
    assert (report.split.method, report.split.column) == ("group", name)
    assert report.metrics.test["r2"] < 0.1
    # Forty people, and not 240 rows, stand behind the figure.
    low, high = report.intervals["rmse"]
    assert high / low > 1.3


def test_an_id_that_later_rows_do_not_share_is_a_group_however_many_rows_it_has():
    random, batch = np.random.default_rng(0), np.arange(60).repeat(50)
    y = random.normal(size=60)[batch] + random.normal(0, 0.1, 3_000)
    table = columns(batch_id=batch, day=days(batch), x=random.normal(size=3_000), y=y)
    assert split_of(table) == ("group", "batch_id")


def people(count, seed):
    """Five coarse answers, which say a little of the target."""
    random = np.random.default_rng(seed)
    answers = {f"q{i}": random.integers(0, size, count) for i, size in enumerate((2, 3, 3, 5, 14))}
    return answers | {"y": random.random(count) < 0.25 + 0.02 * answers["q4"] + 0.1 * answers["q0"]}


def test_different_people_with_equal_answers_are_no_duplicates():
    known, fresh = people(6_000, 0), people(6_000, 1)
    trained = train("xgboost", columns(**known), target="y")
    result = evaluate(trained, columns(**fresh))
    assert trained.report.checks == []
    assert trained.report.metrics.test["auc"] == approx(result.metrics["auc"], abs=0.03)
    assert result.rows_seen_in_training == 0
    grown = columns(**{name: np.append(known[name], fresh[name][:900]) for name in known})
    assert evaluate(trained, grown).rows_seen_in_training == 6_000


@pytest.mark.parametrize("copies", [[800, 800], [400], [200, 200]])
@pytest.mark.parametrize("coarse", [True, False])
def test_copies_do_not_flatter(coarse, copies):
    random, data = np.random.default_rng(1), people(800, 0)
    data |= {"y": random.random(800) < 0.5} | ({} if coarse else {"x": random.random(800)})
    rows = np.concatenate([np.arange(count) for count in (800, *copies)])
    report = train(
        "forest", columns(**{name: x[rows] for name, x in data.items()}), target="y"
    ).report
    assert "duplicate_rows" in [check.code for check in report.checks]
    assert report.cross_validation is None or report.cross_validation.mean["auc"] < 0.58
    assert np.mean([report.metrics.test["auc"], report.metrics.validation["auc"]]) < 0.58


@settings(max_examples=30)
@given(seeds, st.sampled_from([8, 300, 3_000]))
def test_a_grown_table_has_just_its_old_rows_seen(seed, values):
    rows = np.random.default_rng(seed).integers(0, values, 1_300).astype(np.uint64)
    seen = find_seen(rows, np.sort(rows[:1_000]), repeats_are_common=True)
    assert seen.tolist() == [True] * 1_000 + [False] * 300


@pytest.mark.parametrize("count", [900, 5_000])
def test_a_target_that_coarse_features_settle_is_not_taken_for_copies(count):
    random = np.random.default_rng(0)
    size, shape = random.integers(0, 12, (2, count))
    table = columns(size=size, shape=shape, y=random.normal(size=(12, 12))[size, shape])
    report = train("tree", table, target="y").report
    assert report.checks == []
    assert report.metrics.test["r2"] > 0.7


def odd_times():
    day, random = np.arange(1_200) // 4, np.random.default_rng(0)
    written = days(day).astype(object)
    return {
        "gaps": {"day": np.where(random.random(1_200) < 0.1, "", written).astype(str)},
        "a stray date": {"day": np.where(day == 7, "1970-01-01", written).astype(str)},
        "a later date": {"day": days(day), "renewal": days(random.integers(400, 900, 1_200))},
        "four dates": {"day": days(day // 75 * 90)},
        "years": {"year": 2000 + day // 20},
        "epoch": {"created": 1_700_000_000 + 86_400 * day},
        "digits": {"date": np.char.replace(days(day), "-", "").astype(int)},
    }


@pytest.mark.parametrize("kind", odd_times())
def test_untidy_times_are_found(kind):
    data = drifting(1_200, "level")
    times = odd_times()[kind]
    order = slice(None) if kind == "years" else np.random.default_rng(0).permutation(1_200)
    table = columns(**{k: x[order] for k, x in (times | {"x": data["x"], "y": data["y"]}).items()})
    assert split_of(table) == ("time", next(iter(times)))


@given(seeds, st.floats(0, 0.85))
def test_a_split_by_time_always_has_training_rows(seed, validation):
    times = np.random.default_rng(seed).geometric(0.8, 60)
    assert len(
        Holdout(Split(validation=validation, test=0.05), 0)(SplitKeys(60, times=times)).train
    )


def test_a_guessed_group_that_new_rows_share_does_not_spoil_the_model():
    random = np.random.default_rng(0)
    kind, effect = random.permutation(np.arange(100).repeat(8)), random.normal(size=100)
    table = columns(
        kind=np.char.add("k", kind.astype(str)), y=effect[kind] + random.normal(0, 0.2, 800)
    )
    trained = train("linear", table, target="y")
    assert trained.report.split.method == "group"
    assert evaluate(trained, table).metrics["r2"] > 0.9


@pytest.mark.parametrize("extra", ["record", "loaded_at", "user_id", "many copies"])
def test_copies_are_found_beside_other_columns(extra):
    random = np.random.default_rng(0)
    rows = np.tile(np.arange(400), 3) if extra != "many copies" else np.arange(1_200) % 40
    others = {
        "record": np.arange(1_200),
        "loaded_at": (np.datetime64("2024-01-01T00:00") + random.permutation(1_200)).astype(str),
        "user_id": random.integers(0, 400, 1_200),
    }
    data = dict(zip("abcy", random.normal(size=(4, 400))[:, rows], strict=True))
    report = train(
        "forest", columns(**data, **{k: x for k, x in others.items() if k == extra}), target="y"
    ).report
    assert report.metrics.test["r2"] < 0.3
    assert "duplicate_rows" in [check.code for check in report.checks]


def test_a_guessed_group_that_is_new_gets_an_ordinary_answer():
    def animals(seed):
        random, animal = np.random.default_rng(seed), np.arange(60).repeat(8)
        x, names = random.normal(size=480), np.char.add(f"a{seed}-", animal.astype(str))
        return columns(animal=names, x=x, y=x + random.normal(size=60)[animal])

    assert evaluate(train("xgboost", animals(0), target="y"), animals(1)).metrics["rmse"] < 1.2
