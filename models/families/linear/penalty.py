"""Choose λ for `linear` and `logistic` on validation rows."""

from collections.abc import Callable, Sequence
from statistics import fmean

from models.families.selection import EarlyStopping
from models.run import Run

#: A smaller gain is noise, and no reason to give up a stronger penalty.
_SMALLEST_GAIN = 3e-4


def choose_l2(
    penalties: list[float],
    losses: Sequence[Callable[[float], float]],
    run: Run,
    patience: int,
    complexity_cost: Callable[[float], float] = lambda _: 0.0,
) -> tuple[float, list[dict[str, float]]]:
    """Try from the strongest penalty down, until `patience` in a row bring nothing.

    `losses` has a function for each validation set, and their mean decides, with the
    `complexity_cost` of each penalty added.
    """
    stopping, tried = EarlyStopping(patience, _SMALLEST_GAIN), []
    for step, l2 in enumerate(penalties):
        loss = fmean(validation_loss(l2) for validation_loss in losses)
        tried.append({"l2": l2, "validation_loss": loss})
        stopping.record(loss + complexity_cost(l2))
        run.report(step / len(penalties), step, validation=loss)
        # The strongest penalties can all give about the same loss, before it begins to fall.
        if stopping.should_stop and (stopping.best_step > 1 or loss > stopping.best_loss):
            break
    return penalties[stopping.best_step - 1], tried
