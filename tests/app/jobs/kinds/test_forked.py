"""Work that is shared among forked processes."""

import os

import psutil
import pytest

from app.jobs.kinds.forked import forked_map


def test_results_come_in_order_from_several_processes():
    results = list(forked_map(lambda x: (x * x, os.getpid()), range(7), 3))
    assert [square for square, _ in results] == [x * x for x in range(7)]
    workers = {pid for _, pid in results}
    assert len(workers - {os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, workers))


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(forked_map(lambda x: 1 / x, [1, 2, 0, 3], 2))
    with pytest.raises(EOFError):
        list(forked_map(os._exit, [1, 1], 2))
