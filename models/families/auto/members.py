"""Fit one member with what the whole blend was asked for, and join fitted members."""

from collections.abc import Sequence
from typing import Any

from models.errors import InputError
from models.families.auto import MEMBERS, AutoParams, AutoWeights, Member, MemberWeights
from models.families.log_target import fit_transformed
from models.family import Fit
from models.features.params import FeatureParams
from models.run import Run
from models.tasks.tabular.examples import Examples
from models.tasks.tabular.target_link import floor_link

_GOALS = {"loss", "tweedie_power", "monotone"}
_ENCODER_MS = 3.0


def member_params(member: Member, params: AutoParams, is_regression: bool) -> Any:
    """Refuses a member that cannot honour the blend's goals."""
    params_class = MEMBERS[member.family].params
    names = {*FeatureParams.model_fields, *_GOALS}
    shared = params.model_dump(include=names, exclude_defaults=True)
    if member.params.get("text", params.text) in (None, "ngrams"):
        # The blend's encoder is only for members that ask for one.
        shared.pop("encoder", None)
    if lacking := sorted(shared.keys() - params_class.model_fields.keys()):
        detail = f"The member `{member.family}` cannot honour `params.{lacking[0]}`. Leave it out."
        raise InputError("invalid_request", detail)
    if "target_transform" in params_class.model_fields and is_regression:
        shared["target_transform"] = params.target_transform or "none"
    try:
        return params_class(**shared | member.params)
    except ValueError:
        detail = f"The params of the member `{member.family}` do not go with those of the blend."
        raise InputError("invalid_request", detail) from None


def fit_member(
    family: str, examples: Examples, validation: Examples | None, params: Any, run: Run
) -> Fit:
    return fit_transformed(MEMBERS[family], examples, validation, params, run)


def estimated_ms(fit: Fit) -> float:
    """One row's latency on a modest server, estimated from the model's size.

    Unlike a timing it never varies, so the same request gives the same blend.
    """
    weights = fit.weights
    steps = weights["trees"]["trees"][:, 1].sum() if "trees" in weights else 0
    products = weights["weights"].size * fit.params.heads if "shape" in weights else 0
    encoding = _ENCODER_MS * fit.params.uses_encoder
    return float(0.04 + encoding + 1e-4 * fit.width + 2e-5 * steps + 5e-7 * products)


def smoothing_share(examples: Examples) -> float:
    """The weight of one more training row, whose class is unknown.

    A few rows can be separable by luck. Validation loss then rewards ever surer probabilities, and
    one new row on the wrong side costs more than all others together. But n rows cannot show that
    mistakes are rarer than about 1 in n, so the blend must not claim it.
    """
    return 1 / (len(examples) + 1) if examples.classes else 0.0


def blend(
    members: Sequence[tuple[str, Fit, float]], examples: Examples, params: AutoParams
) -> Fit[AutoParams, AutoWeights]:
    """Each member is its family, its fit and its weight."""
    total = sum(weight for _, _, weight in members)
    stored: list[MemberWeights] = [
        {"family": name, "weights": x.weights, "weight": w / total} for name, x, w in members
    ]
    weights = AutoWeights(members=stored)
    if smoothing := smoothing_share(examples):
        weights["smoothing"] = smoothing
    settled: dict[str, Any] = {
        "members": [
            Member(family=name, params=x.params.model_dump(exclude_defaults=True), weight=w)
            for name, x, w in members
        ]
    }
    if not examples.classes:
        logged = sum(w for _, x, w in members if x.params.target_transform == "log")
        settled["target_transform"] = "log" if 2 * logged > total else "none"
        if examples.head.state["lowest"] >= 0:
            # A linear member or a network could make a price negative.
            weights["link"] = floor_link(0.0)
    return Fit(weights, params.model_copy(update=settled), max(x.width for _, x, _ in members))
