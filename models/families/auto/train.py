"""Search for a blend, or fit the members that the params list."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from threadpoolctl import threadpool_limits

from models.errors import InputError
from models.families.auto import FAMILY, MEMBERS, AutoParams, AutoWeights, Member
from models.families.auto.members import blend, fit_member, member_params
from models.families.auto.search import PortfolioSearch
from models.family import Fit
from models.run import Run
from models.tasks.params import Situation, refuse_unused
from models.tasks.requests import FEWEST_ROWS_TO_SPLIT
from models.tasks.tabular.examples import Examples

for _family in MEMBERS.values():
    _family.import_fit()


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: AutoParams, run: Run
) -> Fit[AutoParams, AutoWeights]:
    # Each member has a thread of its own.
    with threadpool_limits(1, "blas"):
        if params.members is None and validation is not None:
            return PortfolioSearch(examples, validation, params, run).best()
        return _fit_listed(examples, validation, params, run)


def _fit_listed(
    examples: Examples, validation: Examples | None, params: AutoParams, run: Run
) -> Fit[AutoParams, AutoWeights]:
    linear_family = "logistic" if examples.classes else "linear"
    is_tiny = len(examples) < FEWEST_ROWS_TO_SPLIT
    members = params.members or [Member(family=linear_family if is_tiny else "xgboost")]
    if any(member.family in {"linear", "logistic"} - {linear_family} for member in members):
        raise InputError(
            "invalid_request", f"For this target the linear member is `{linear_family}`."
        )
    for member in members:
        given = MEMBERS[member.family].params(**member.params)
        refuse_unused([given], Situation("classification" if examples.classes else "regression"))
        has_log_target = getattr(given, "target_transform", None) == "log"
        takes_logarithm = has_log_target or getattr(given, "power", None)
        if takes_logarithm and examples.head.state["lowest"] < 0:
            detail = "A member's log target or log link takes no negative value."
            raise InputError("invalid_target", detail)
    member_run = replace(run.quiet(), threads=max(1, run.threads // len(members)))

    def fit_one(member: Member) -> Fit:
        return fit_member(
            member.family,
            examples,
            validation,
            member_params(member, params, not examples.classes),
            member_run,
        )

    with ThreadPoolExecutor(run.threads) as pool:
        fits = list(pool.map(fit_one, members))
    return blend(
        [(x.family, y, x.weight) for x, y in zip(members, fits, strict=True)], examples, params
    )
