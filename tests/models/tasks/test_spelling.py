"""Labels that a table spells differently than training did are refused, and new ones reported."""

import numpy as np
import pytest

from models.errors import InputError
from models.insight.compare import challenge, compare
from models.tasks.tabular.labels import Labels
from models.tasks.tabular.multilabel import MultilabelHead
from models.tasks.tabular.spelling import check_labels
from tests.support.driver import columns, evaluate, table_of, train

INCOMES, DOTTED = ["<=50K", ">50K"], ["<=50K.", ">50K."]
BOTH = "'<=50K.' where the version has '<=50K'"


def labelled(labels, count=24, seed=0):
    codes = np.arange(count) % len(labels)
    x = codes + np.random.default_rng(seed).random(count) / 2
    return columns(x=x, y=np.array(labels)[codes])


def checked(classes, labels):
    return check_labels(Labels.fit(labelled(classes), "y"), labelled(labels), "count")


def refusal(work, *arguments):
    with pytest.raises(InputError) as caught:
        work(*arguments)
    assert caught.value.code == "unknown_labels"
    return caught.value.detail


@pytest.mark.parametrize("family", ["logistic", "anomaly"])
@pytest.mark.parametrize("labels", [DOTTED, ["<=50K.", ">50K"], [*INCOMES, "<=50K."]])
def test_an_evaluation_shows_both_spellings(family, labels):
    trained = train(family, labelled(INCOMES), target="y")
    assert BOTH in refusal(evaluate, trained, labelled(labels))


@pytest.mark.parametrize(("family", "counted"), [("logistic", "errors"), ("anomaly", "anomalies")])
def test_a_new_class_is_evaluated_and_named(family, counted):
    trained = train(family, labelled(INCOMES), target="y")
    result = evaluate(trained, labelled([*INCOMES, "unpaid"], seed=1))
    assert result.rows == 24
    assert result.warnings[0].startswith("8 rows")
    assert result.warnings[0].endswith(f"count as {counted}: 'unpaid'.")


def test_a_comparison_gives_a_remedy_that_works():
    fields = {"target": "y", "split": {"folds": 0}, "params": {"l2": 1}}
    plain, dotted = (train("logistic", labelled(x, 40), **fields) for x in (INCOMES, DOTTED))
    old, new, table = plain.artifact, dotted.artifact, labelled(DOTTED, 40, seed=1)
    assert refusal(compare, old, old, table).endswith("send it again.")
    assert compare(old, old, labelled(INCOMES, 40, seed=1)).rows == 40
    detail = refusal(compare, new, old, table)
    assert all(part in detail for part in (BOTH, "second version", "Evaluate each"))
    comparison, lost = challenge(old, dotted)
    assert (comparison, BOTH in lost, '"force": true' in lost) == (None, True, True)


def test_a_policys_actions_are_labels_too():
    def log(*actions):
        return table_of([{"state": 0, "action": x, "reward": 1, "next_state": 0} for x in actions])

    trained = train("rl", log("go", "stay"), params={"iterations": 2})
    assert "'go.' where the version has 'go'" in refusal(evaluate, trained, log("go.", "stay"))
    assert "'fly'" in evaluate(trained, log("fly", "stay")).warnings[0]


def test_several_labels_must_be_yes_or_no():
    head = MultilabelHead({"targets": ["a", "b"], "threshold": 0.5})
    with pytest.raises(InputError, match=r"'yes\.' is not true, false, yes"):
        head.targets(columns(a=["yes.", "no."], b=["yes", "no"]))


@pytest.mark.parametrize(
    ("known", "written"),
    [
        ("<=50K", "<= 50k"),
        ("cat", "b'cat'"),
        ("cat", "cats"),
        ("not spam", "Not_Spam"),
        ("e-mail", "email"),
        ("café", "cafe"),
        ("versicolor", "versicolour"),
        ("1", "1.0"),
        ("007", "7"),
        ("yes", "Y"),
        ("yes", "1"),
    ],
)
def test_one_respelled_class_is_refused(known, written):
    detail = refusal(checked, [known, "other", "rest"], [written, "other"])
    assert f"'{written}' where the version has '{known}'" in detail


@pytest.mark.parametrize(
    ("known", "new"),
    [
        ("<=50K", ">50K"),
        ("A", "A-"),
        ("A+", "A-"),
        ("C", "C++"),
        ("1", "-1"),
        ("15", "1.5"),
        ("12", "1-2"),
        ("male", "female"),
        ("typical", "atypical"),
        ("class_1", "class_10"),
        ("type a", "type b"),
        ("spam", "not spam"),
    ],
)
def test_a_like_class_is_new(known, new):
    (warning,) = checked([known, "other", "rest"], [new, "other", "rest"])
    assert warning.endswith(f"'{new}'. No row has '{known}'.")


@pytest.mark.parametrize(
    ("classes", "labels"), [(INCOMES, [0, 1]), ([0, 1], ["no", "yes"]), (["no", "yes"], ["maybe"])]
)
def test_a_table_without_a_known_label_is_refused(classes, labels):
    detail = refusal(checked, classes, labels)
    assert all(f"'{label}'" in detail for label in classes + labels)


@pytest.mark.parametrize("seed", range(20))
def test_any_class_in_any_wrapping_is_recognized(seed):
    random = np.random.default_rng(seed)
    letters = random.choice(list("abcdefgh"), (5, 2, 4))
    *classes, new = [" ".join(map("".join, words)) for words in letters]
    wrapping = random.choice(["{}.", "'{}'", "[{}]", "{};", '"{}".'])
    written = wrapping.format(classes[0].title().replace(" ", random.choice(["_", "-", "  "])))
    assert checked(classes, [x.upper() for x in classes]) == []
    assert new in checked(classes, [*classes, new])[0]
    detail = refusal(checked, classes, [*classes[random.integers(2) :], new, written])
    assert f"has '{written}' where the version has '{classes[0]}'. " in detail
