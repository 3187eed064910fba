"""Which rules apply to a list, and whether a rule fits a catalog."""

from collections.abc import Iterator, Mapping

from app.access.principal import Token
from app.errors import Conflict
from app.registry.rules import no_rule
from app.serving.directory import ModelDirectory, ModelEntry
from models.errors import InputError, quote
from models.tasks.recommend.merchandising import (
    Merchandising,
    MissingAttributeError,
    RuleSet,
    compile_rules,
)
from models.tasks.recommend.recommender import Recommender
from models.tasks.recommend.rules import NamedRule, Rule, split_filter

DEFAULT = "default"


async def with_rules(
    directory: ModelDirectory, model: ModelEntry, *names: str | None
) -> Mapping[str, NamedRule]:
    """The model's rules. Raises `NotFound` unless all of `names` are among them."""
    for name in names:
        if name is not None and name not in model.rules:
            # Another process may have stored it a moment ago.
            await directory.refresh()
            if name not in (model := directory.models.get(model.name, model)).rules:
                raise no_rule(name)
    return model.rules


def choose_rules(
    stored: Mapping[str, NamedRule], named: str | None, token: Token | None = None
) -> RuleSet | None:
    """A page can add a rule to those of its token, and can remove no filter."""
    names = [x for x in dict.fromkeys((token.rules if token else None, named)) if x is not None]
    for name in names:
        if name not in stored:
            raise no_rule(name)
    default = (stored[DEFAULT],) if DEFAULT in stored else ()
    if not names:
        return RuleSet(default) if default else None
    return RuleSet(tuple(stored[x] for x in names), default if token else ())


def compiled(recommender: Recommender, rules: RuleSet, for_token: bool = False) -> Merchandising:
    try:
        return compile_rules(recommender, rules)
    except MissingAttributeError as error:
        attribute = "an attribute" if for_token else quote(error.attribute)
        raise Conflict(
            "rule_unusable",
            f"The rule {quote(error.rule)} filters on {attribute}, which this version's catalog "
            "lacks. Add the attribute to the catalog, or change the rule.",
        ) from None


def faults(recommender: Recommender, rule: Rule) -> Iterator[InputError]:
    """What the rule names that the catalog lacks."""
    filters = rule.filters + [x.filter for x in rule.boosts if x.filter]
    names = [split_filter(x)[0] for x in filters] + [x.attribute for x in rule.diversity]
    for name in dict.fromkeys(names):
        try:
            recommender.attributes.require(name, None)
        except InputError as error:
            yield error
    items = [x.item for x in rule.pins] + [x for boost in rule.boosts for x in boost.items or ()]
    for item in dict.fromkeys(items):
        if item not in recommender.items:
            detail = f"The model has no item {quote(item)}. Add it to the catalog first."
            yield InputError("unknown_item", detail)
