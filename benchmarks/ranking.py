"""Scoring top-10 lists, in one way for fitserve and for its peers. Ids are text."""

import numpy as np
import polars as pl

_GAINS = 1 / np.log2(np.arange(2, 12))


def items_by_user(frame, user="user", item="item"):
    grouped = frame.group_by(pl.col(user).cast(str)).agg(pl.col(item).cast(str))
    return {name: set(items) for name, items in grouped.rows()}


def served_lists(shop, users, **options):
    return {user: shop.items(user=user, **options) for user in users}


def ndcg(lists, wanted):
    """The mean NDCG@10 over the users of `wanted`. A list that is short or absent has misses."""

    def of_one(listed, items):
        assert len(set(listed)) == len(listed) <= len(_GAINS), listed
        return _GAINS[: len(listed)] @ [x in items for x in listed] / _GAINS[: len(items)].sum()

    return float(np.mean([of_one(lists.get(user, []), items) for user, items in wanted.items()]))
