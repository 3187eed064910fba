"""Early stopping and the line search."""

from math import log

from hypothesis import given
from hypothesis import strategies as st

from models.families.selection import EarlyStopping, line_search


def run(losses, **options):
    stopping = EarlyStopping(**options)
    for loss in losses:
        stopping.record(loss)
        if stopping.should_stop:
            break
    return stopping


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30), st.integers(1, 5))
def test_it_keeps_the_first_lowest_loss_and_stops_a_patience_later(losses, patience):
    stopping = run(losses, patience=patience)
    assert stopping.best_step == 1 + stopping.losses.index(min(stopping.losses))
    assert stopping.losses == losses[: stopping.best_step + patience]


def test_a_gain_within_the_tolerance_is_none():
    losses = [100, 10, 9.5, 8]
    assert run(losses, patience=1).best_step == 4
    assert run(losses, patience=1, tolerance=0.1).best_step == 2
    assert run(losses, patience=2, tolerance=0.1).best_step == 4
    assert run(losses, patience=2, tolerance_of_first=0.1).best_step == 2


@given(st.integers(-4, 4))
def test_the_line_search_finds_a_minimum_on_either_side(power):
    best, model, _ = line_search(lambda x: (abs(log(x, 2) - power), f"fit {x}"), 1.0, 2.0, 8)
    assert (best, model) == (2.0**power, f"fit {2.0**power}")
