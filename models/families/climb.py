"""Choose one positive setting with few fits."""

from collections.abc import Callable


def climb[Model](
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
