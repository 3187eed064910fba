"""The parts of a request for a job that all tasks share."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError, create_model, model_validator

from models.errors import InputError, quote
from models.shapes import Strict
from models.tables.columns import Profile, TypeName
from models.tasks.params import Situation
from models.tasks.reports import Report
from models.tasks.search import Range, Search

DatasetId = Annotated[str, Field(pattern=r"^[^\x00]{1,100}$")]
#: Below this, held-out rows would cost more than their figures are worth.
FEWEST_ROWS_TO_SPLIT = 30
#: The column in which a zip's folders are kept, and the side that each usual name stands for.
SPLIT_COLUMN = "split"
SIDE_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Split(Strict):
    validation: float = Field(0.2, ge=0, le=0.9)
    """The share of rows on which settings are chosen."""
    test: float = Field(0.2, ge=0, le=0.9)
    """The share of rows that only report."""
    method: Literal["auto", "random"] = "auto"
    """`auto` splits a table by time or by group where new rows call for that."""
    time: str | None = None
    """Train on the earliest rows by this column, and test on the latest."""
    group: str | None = None
    """Keep rows with one value of this column on one side."""
    column: str | None = None
    """One that says `train`, `validation` or `test` for each row. Default: a zip's folders."""
    origins: int | None = Field(None, ge=1, le=20)
    """With `time`: at so many moments among the test rows, fit on all
    earlier rows and predict later ones. Default: 3, or 1 for networks and `auto`."""
    folds: int | None = Field(None, ge=0, le=20)
    """Cross-validate, also to choose settings. Default: 5 folds on up to 1,000 rows, or where a
    class is rare."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test > 0.9:
            raise ValueError("validation and test may take 0.9 of the rows together")
        if self.time and self.group:
            raise ValueError("split by time or by group, not both")
        if self.method == "random" and (self.time or self.group):
            raise ValueError("a random split takes no time or group")
        if self.column and (self.time or self.group or self.method == "random"):
            raise ValueError("a column of sides takes no time, group or random method")
        if self.origins and not self.time:
            raise ValueError("origins needs time")
        return self


class JobRequest(Strict):
    timeout_seconds: float | None = Field(None, gt=0)
    """Fail the job when it has run this long. The service's own limit still holds."""

    def dataset_ids(self) -> dict[str, str]:
        """The datasets that the job reads, by the field that names them."""
        return {}


class DataRequest(JobRequest):
    dataset: DatasetId | None = None
    """The id of an upload. Give this or `rows`."""
    rows: list[dict[str, Any]] | None = Field(None, min_length=1)
    """The table itself, stored as a dataset."""
    needs_table: ClassVar[bool] = True

    @property
    def has_table(self) -> bool:
        return self.dataset is not None or self.rows is not None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.dataset and self.rows) or (self.needs_table and not self.has_table):
            raise ValueError("give either `dataset` or `rows`")
        return self

    def dataset_ids(self) -> dict[str, str]:
        return {"dataset": self.dataset} if self.dataset else {}


class WeightedRequest(Strict):
    weight: str | None = None
    """A column that says how much each row counts, in the fit and in every metric."""

    def resolve_weight(self, profile: Profile) -> None:
        if self.weight is None:
            return
        self.weight = (column := profile.column(self.weight)).name
        if column.type not in ("number", "boolean"):
            detail = f"Weights are numbers, and {quote(column.name)} is a {column.type}."
            raise InputError("invalid_weight", detail)


class TrainRequest(DataRequest):
    split: Split = Split()
    types: dict[str, TypeName] = {}
    """Types for columns of the dataset, in place of those from its upload."""
    seed: int = Field(0, ge=0, lt=2**31)
    refit: bool = True
    """After measuring, fit the served version on all rows."""
    promote: bool | Literal["if_better"] = False
    """Move `live` to the new version: always, or if it is better on rows that both never saw.
    A model's first version is live anyway."""
    search: Search | None = None
    """Try several params, and train with those that are best on validation."""
    force: bool = False
    """Promote even where that breaks callers."""
    params: Any
    takes_sides: ClassVar[bool] = False

    @classmethod
    def with_params(cls, params: type[Strict]) -> type[Self]:
        name = params.__name__.replace("Params", "Request")
        return create_model(name, __base__=cls, params=(params, params()))

    def resolve(self, profiles: Mapping[str, Profile], task: str | None) -> str:
        """Check against the data, respell column names as the data does, and name the task.

        `task` is that of the model, where it has versions already.
        """
        raise NotImplementedError

    def situation(self, profiles: Mapping[str, Profile], task: str) -> Situation:
        """For a request that is resolved."""
        splits = "dataset" not in profiles or profiles["dataset"].rows >= FEWEST_ROWS_TO_SPLIT
        return Situation(task, has_validation=splits and self.split.validation > 0)

    def warnings(self, task: str) -> list[str]:
        return []

    def inherit(self, live: Mapping[str, Any]) -> None:
        """Take over what outlives retraining from the request of the live version."""

    def follows_live(self) -> bool:
        """Whether training needs the live version's weights, to answer in the same terms."""
        return False

    def base_version(self) -> tuple[str, str] | None:
        """For transfer learning: the model, and its version's number or alias, to start from."""
        return None

    def check_base(self, family: str, number: int, report: Report, profile: Profile) -> None:
        """Refuse a base that does not fit, and from now on name it by its number."""

    def user_columns(self, profiles: Mapping[str, Profile]) -> dict[str, str]:
        """For each dataset that has one, the column by which a user's rows can be erased."""
        return {}

    def weights_needed(self, profiles: Mapping[str, Profile]) -> int:
        """Roughly how many numbers the fit holds, for the service's limit on a model's size."""
        return 0

    def search_extremes(self, profiles: Mapping[str, Profile]) -> Iterator[Self]:
        """This request with each listed value and each end of a range, all of them checked."""
        if self.search is None:
            return
        if profiles["dataset"].rows < FEWEST_ROWS_TO_SPLIT:
            raise InputError("too_few_rows", f"A search needs {FEWEST_ROWS_TO_SPLIT} rows or more.")

        def varied(name: str, value: object) -> Any:
            params = type(self.params).model_validate(self.params.model_dump() | {name: value})
            return self.model_copy(update={"params": params})

        for name, values in self.search.params.items():
            for value in (values.low, values.high) if isinstance(values, Range) else values:
                try:
                    variant = varied(name, value)
                except ValidationError as error:
                    reason = error.errors()[0]["msg"]
                    detail = f"`search.params.{name}` cannot be {quote(value)}: {reason}."
                    raise InputError("invalid_request", detail) from None
                if variant.base_version() != self.base_version():
                    raise InputError("invalid_request", "A search cannot vary the base version.")
                if variant.dataset_ids() != self.dataset_ids():
                    raise InputError("invalid_request", "A search cannot vary a dataset.")
                variant.resolve(profiles, None)
                yield variant
            if isinstance(values, Range) and values.whole is None:
                try:
                    varied(name, (values.low + min(values.high, values.low + 1)) / 2)
                    values.whole = False
                except ValidationError:
                    values.whole = True

    def resolve_split(self, profile: Profile) -> None:
        if self.split.group is not None:
            self.split.group = profile.column(self.split.group).name
        if self.split.column is not None:
            if not self.takes_sides:
                raise InputError("invalid_split", "`split.column` is for the table families.")
            self.split.column = profile.column(self.split.column).name
        if self.split.time is not None:
            column = profile.column(self.split.time)
            if column.type not in ("number", "datetime") or column.missing:
                raise InputError(
                    "invalid_split",
                    f"A time split needs a date or number in each row of {quote(column.name)}.",
                )
            self.split.time = column.name
