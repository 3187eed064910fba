"""The requests and answers of the recommendation routes."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from app.names import LIVE, Name, Title
from models.shapes import Record, Strict
from models.tables.cells import as_text
from models.tasks.recommend.lists import Seen
from models.tasks.recommend.ranking import ReasonKind
from models.tasks.recommend.rules import Boost, Diversity, Pin
from models.tasks.requests import DatasetId


def spell_id(value: object) -> str:
    """42 and "42" are one id."""
    text = as_text(value)
    if text is None or len(text) > 500 or "\0" in text:
        raise ValueError("an id has 1 to 500 characters, none of them NUL")
    return text


Id = Annotated[str | int | float, AfterValidator(spell_id)]
#: A larger whole number counts as a float, as JSON columns hold no other.
Value = str | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | bool | list[str] | None
_MOST_IDS = 10_000


class ListOptions(Strict):
    n: int = Field(10, ge=1, le=1_000)
    cursor: str | None = None
    """`next` of the page before."""
    version: int | str = LIVE
    """A number or an alias."""
    exclude: list[str | int] = Field(default_factory=list, max_length=_MOST_IDS)
    """Items to leave out. In a URL, repeat the option or separate them by commas."""
    fields: list[str] = Field(default_factory=list, max_length=200)
    """Attributes to return with each item."""
    filter: list[str] = Field(default_factory=list, max_length=20)
    """Such as `genres:Comedy`, `genres:Comedy|Drama`, `genres:!Horror` or `year:>=1990`."""
    rules: Name | None = None
    """The name of a stored rule. Default: the one named `default`, if there is one."""


class RankedQuery(ListOptions):
    explain: bool = False
    """Give each item a `reason`."""


class PopularQuery(RankedQuery):
    days: float | None = Field(None, gt=0, le=36_500)
    """Count only so many days before the latest event."""


class ItemsQuery(RankedQuery):
    item: list[Id] = Field(min_length=1, max_length=200)
    """Repeat it for several items. Unknown ones are ignored, unless all are."""


class HistoryQuery(ListOptions):
    user: Id


class UserQuery(RankedQuery):
    user: Id | None = None
    """Default: the token's user, if it has one."""
    order: Literal["rank", "rating"] = "rank"
    """`rating` sorts by predicted rating, which makes worse lists."""
    seen: Seen = "exclude"
    """What to do with items that the user has bought or rated. `only` is a list to buy again."""


class HistoryEntry(Strict):
    item: Id
    rating: float | None = None
    """Without one, the item counts as liked."""
    event: Id | None = None
    """Such as `view` or `purchase`."""
    time: str | float | None = None
    """A date or a Unix time."""
    quantity: float | None = Field(None, ge=-1e12, le=1e12)
    """Below 0 for a return."""


class ListRequest(UserQuery):
    history: list[HistoryEntry] = Field(default_factory=list, max_length=_MOST_IDS)
    """Oldest first, unless they have a `time`. It adds to what is known of `user`, and is not
    stored."""
    attributes: dict[str, Value] = Field({}, max_length=200)
    """The visitor's attributes, for a `content` version trained with a table of users."""
    candidates: list[Id] | None = Field(None, max_length=_MOST_IDS)
    """Order these items alone. `seen` then defaults to `include`, and `n` to 1,000."""


class ItemReason(Record):
    kind: Literal[ReasonKind, "pinned"]
    item: str | None
    """The item that led here, if one did."""
    attributes: dict[str, Any] | None = None
    """That item's, where `fields` asks for some."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)


class ListedItem(Record):
    item: str
    score: float
    rating: float | None
    """The predicted rating or probability. Null for implicit feedback."""
    attributes: dict[str, Any] | None = None
    """Present where `fields` asks for some."""
    reason: ItemReason | None = None
    """Present with `explain`."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)


class ItemList(Record):
    model: str
    version: int | None
    """Null for a model that has no version yet."""
    source: Literal["personal", "popular", "similar", "attributes", "together", "history"]
    items: list[ListedItem]
    next: str | None
    list_id: str = Field(alias="list")
    """For the `list` of feedback on these items, which is then credited to this version."""


class StoredRule(Record):
    name: str
    filters: list[str]
    boosts: list[Boost]
    pins: list[Pin]
    diversity: list[Diversity]
    updated_at: datetime
    warnings: list[str]
    """What it names that the live version's catalog no longer has."""


class FeedbackRequest(Strict):
    rows: list[dict[str, Value | dict[str, Any] | list[Any]]] = Field(min_length=1)
    """Each has `user` and `item`, and may have `event`, `rating`, `quantity`, `basket`, `time`,
    `id`, `list` and `"dismissed": true`."""


class ExportQuery(Strict):
    format: Literal["json", "csv"] = "json"
    """`csv` gives all rows in one answer."""
    since: datetime | None = Field(None, gt=datetime(1900, 1, 1), lt=datetime(9000, 1, 1))
    """Only what was stored from then on, whatever its own `time`. UTC without a zone."""
    user: Id | None = None
    dismissed: bool = False
    """The dismissals, in place of the events."""
    limit: int = Field(1_000, ge=1, le=10_000)
    """The length of a page of JSON."""
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")

    @property
    def position(self) -> int:
        return int(self.cursor or 0)


class ExportedEvent(Record):
    user: str
    item: str
    event: str | None
    rating: float | None
    quantity: float | None
    basket: str | None
    id: str | None
    time: datetime
    """The sender's, or else when it was stored."""


class NewModel(Strict):
    """For a model that exists, what is left out stays as it is."""

    task: Title
    """`recommendation`. A model of any other task is made by its first training."""
    items: DatasetId | None = None
    """A dataset with a row of attributes per item. The first training inherits it."""
    item: Title = "item"
    """Its column of ids. Default: `item` or `id`."""
    public_fields: list[str] = Field([], max_length=1_000)
    """The item attributes that tokens may read and filter on."""


class PatchRequest(Strict):
    rows: list[dict[str, Value]] = Field(min_length=1)
    """Each has the id and the attributes to set. For an item, null gives the value of the `items`
    table back, and an empty string is no value. For a user, null clears one."""


class UndoQuery(Strict):
    item: Id
    user: Id | None = None


class Accepted(Record):
    accepted: int


class AcceptedFeedback(Accepted):
    duplicates: int
    """How many of the accepted rows had arrived before, and were not stored again."""
    warnings: list[str]
    """On rows whose `list` credits nothing."""


class Item(Record):
    item: str
    hidden: bool
    attributes: dict[str, Any]


class TokenRequest(Strict):
    user: Id | None = None
    ttl_seconds: int = Field(900, ge=1, le=86_400)
    rules: Name | None = None
    """The name of a rule that applies to every list of the token."""


class ModelErasure(Record):
    model: str
    feedback_deleted: int
    datasets: list[str]
    """Those that still hold the user's bytes. Delete them to remove those."""
    versions: list[int]
    """Those that still hold the user's bytes. Train again, and delete them."""
    jobs: list[str]
    """The model's scoring and lists jobs, which may name the user. Delete them to remove that."""
    still_reads: list[str]
    """Datasets in which the model still reads the user's rows, because only keys that do not
    reach it have named their column of users."""


class Erasure(ModelErasure):
    user: str
    other_models: list[ModelErasure]
    """The same for each other model that the key reaches, and that has something of the user."""
    remains_out_of_reach: bool
    """Whether a model that the key does not reach has something of the user. It is unchanged."""
