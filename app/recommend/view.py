"""One caller's view of a recommender. Every limit on tokens is applied here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from app.access.principal import Principal
from app.errors import Forbidden, NotFound, Unauthorized
from app.names import LIVE, NO_VERSION
from app.recommend.activity import Activity, Recommenders
from app.serving.cache import LoadedVersion
from app.serving.directory import ModelEntry
from models.errors import quote
from models.tasks.recommend.recommender import Recommender


@dataclass(slots=True)
class RecommenderView:
    principal: Principal
    model: ModelEntry
    #: None until the model has one.
    version: int | None
    loaded: LoadedVersion
    activity: Activity
    recommender: Recommender
    #: The model's counter, as of which the trends are. `as_of` gives the same trends again.
    live_number: int = 0
    #: Set for a list: counts it, and gives the id of a page with these items.
    list_id: Callable[[Sequence[str]], str] = field(init=False)

    @classmethod
    async def begin(
        cls,
        recommenders: Recommenders,
        principal: Principal,
        name: str,
        version: str = LIVE,
        routing_key: bytes | None = None,
        as_of: int | None = None,
        with_trends: bool = True,
    ) -> RecommenderView:
        model, token = await recommenders.find(name), principal.token
        activity = await recommenders.activity(model)
        if version == str(NO_VERSION) and model.has_version:
            detail = "Versions count from 1. Start a list anew if it began before the first."
            raise NotFound("version_not_found", detail)
        if token is not None:
            is_erased = activity.erased_since(token.user or "", token.activity)
            if token.model_id != model.id or is_erased:
                raise Unauthorized("token_expired", "The token's model or user is gone.")
            if model.versions.get(version) not in model.behind(LIVE):
                raise Forbidden(
                    "live_only", "A token reads only the live version. Start the list anew."
                )
        if version not in model.versions:
            model, _ = await recommenders.directory.find(name, version)
        wanted = model.route(version, routing_key)
        loaded = await recommenders.directory.predictors.get(wanted)
        number = wanted.number if model.has_version else None
        view = cls(principal, model, number, loaded, activity, await activity.view(loaded))
        if with_trends:
            await view.add_trends(as_of)
        return view

    async def add_trends(self, as_of: int | None = None) -> None:
        """With them come the items that only events have named."""
        self.recommender, self.live_number = await self.activity.with_trends(self.loaded, as_of)

    def user(self, named: object) -> str | None:
        """The user that a call is about."""
        token = self.principal.token
        if token is not None and named is not None and named != token.user:
            raise Forbidden("user_not_allowed", "The token is not for this user.")
        return token.user if token else None if named is None else str(named)

    def attribute(self, name: str) -> str:
        public = None if self.principal.token is None else self.model.public_fields
        return self.recommender.attributes.require(name, public)

    def item(self, name: str) -> int:
        """To a token, a hidden item does not exist."""
        number = self.recommender.items.get(name)
        if number is None or (self.principal.token and not self.recommender.visible()[number]):
            raise NotFound("item_not_found", f"The model has no item {quote(name)}.")
        return number
