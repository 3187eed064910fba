"""Choose settings on validation rows: early stopping, and a line search on a log scale."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf


@dataclass
class EarlyStopping:
    """Finds the best step in a series of validation losses, and says when to give up on more."""

    #: Steps without an improvement after which to stop.
    patience: float = inf
    #: An improvement must exceed these shares of the best loss and of the first.
    tolerance: float = 0.0
    tolerance_of_first: float = 0.0
    #: The patience is at least this share of the best step.
    patience_share: float = 0.0
    losses: list[float] = field(default_factory=list)
    #: Counted from 1, and 0 before any step.
    best_step: int = 0
    best_loss: float = inf

    def record(self, loss: float) -> bool:
        """Returns whether this step is the new best."""
        self.losses.append(loss)
        bar = self.best_loss * (1 - self.tolerance) - self.tolerance_of_first * self.losses[0]
        if improved := not self.best_step or loss < bar:
            self.best_step, self.best_loss = len(self.losses), loss
        return improved

    @property
    def should_stop(self) -> bool:
        patience = max(self.patience, self.patience_share * self.best_step)
        return len(self.losses) - self.best_step >= patience


def line_search[Model](
    fit: Callable[[float], tuple[float, Model]], first: float, factor: float, most_fits: int
) -> tuple[float, Model, dict[float, float]]:
    """Multiply by `factor` while the loss falls. If it never does, divide instead.

    Returns the best setting, its model, and the loss of each setting tried.
    """
    lowest, model = fit(first)
    best, losses = first, {first: lowest}
    for step in (factor, 1 / factor):
        while len(losses) < most_fits:
            setting = best * step
            losses[setting], candidate = fit(setting)
            if losses[setting] >= lowest:
                break
            best, lowest, model = setting, losses[setting], candidate
        if best != first:
            break
    return best, model, dict(sorted(losses.items()))
