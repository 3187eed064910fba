"""A table that is not in English, from its upload to its predictions."""

from datetime import datetime

from tests.support.files import lines
from tests.support.harness import fresh


def test_a_chinese_table_in_its_own_encoding(client):
    rows = [f"2024年3月{1 + i % 28}日,￥{i},{'是' if i % 4 else '否'}" for i in range(80)]
    dataset = client.upload(lines("日期,价格,续约", *rows, "合计,￥3160,", encoding="gb18030"))
    assert [x["type"] for x in dataset["columns"]] == ["datetime", "number", "boolean"]
    version = client.train("logistic", fresh(), dataset=dataset["id"], target="续约")
    assert (dataset["rows"], version["positive"]) == (80, "是")


def test_a_class_that_depends_on_a_vowel_sign(client):
    rows = [{"text": f"आज {word} है {i}", "y": word} for i in range(60) for word in ("दिन", "दान")]
    version = client.train("logistic", fresh(), rows=rows, target="y")
    assert version["metrics"]["test"]["accuracy"] == 1


def test_a_weekend_by_the_local_clock(client):
    times = [
        f"2024-{1 + i // 28:02}-{1 + i % 28:02}T{i * 5 % 24:02}:00:00+09:00" for i in range(336)
    ]
    rows = [{"at": x, "y": "ab"[datetime.fromisoformat(x).weekday() >= 5]} for x in times]
    client.train("tree", model := fresh(), rows=rows, target="y")
    saturday = client.predict(model, [{"at": "2025-03-08T03:00:00+09:00"}])
    assert (saturday["predictions"], saturday["warnings"]) == (["b"], [])
    assert "in UTC" in client.predict(model, [{"at": "2025-03-07T18:00:00Z"}])["warnings"][0]
