"""Which of a request's columns is which input."""

from collections.abc import Mapping

from models.features.inputs import Inputs


def in_input_order[Value](inputs: Inputs, given: Mapping[str, Value], place: str) -> list[Value]:
    """A value for each of `Inputs.ordered`. Exact names skip the slower search."""
    try:
        return [given[spec.name] for spec in inputs.ordered]
    except KeyError:
        return [given[name] for name in inputs.match(given, place)]
