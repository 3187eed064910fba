"""The contract of a family. Nothing here imports a training library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from models.arrays import Array, State
from models.run import Run
from models.tasks.base import Task
from models.tasks.requests import TrainRequest

if TYPE_CHECKING:
    from models.features.inputs import Inputs
    from models.tasks.control.policy import ActionValues
    from models.tasks.control.training import Experience
    from models.tasks.recommend.engine import Engine
    from models.tasks.recommend.scale import Scale
    from models.tasks.recommend.scoring import HeldOutFeedback
    from models.tasks.recommend.training import FeedbackExamples
    from models.tasks.tabular.examples import Examples
    from models.tasks.tabular.predictor import Estimator

DEFAULT_GROUP, TENSORFLOW_GROUP = "default", "tensorflow"


class Outputs(NamedTuple):
    """What a predictor gave for some rows."""

    rows: Array
    values: Array

    @classmethod
    def join(cls, parts: Sequence[Outputs]) -> Outputs | None:
        if not parts:
            return None
        rows, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows[order := np.argsort(rows)], values[order])


@dataclass
class Fit[Params = Any, Weights = Any]:
    #: What the family's `load` gets: dicts and lists of JSON values and arrays.
    weights: Weights
    #: Params that repeat this fit without validation rows.
    params: Params
    #: How many numbers one encoded row takes.
    width: int = 1
    #: What was learned, as keys of `Family.details`. The report shows those of the served fit.
    details: Mapping[str, Any] = field(default_factory=dict)
    #: How the params were chosen, likewise. The report shows those of the fit with validation rows.
    choices: Mapping[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: Weights that only jobs need.
    archive: State = field(default_factory=dict)
    #: Of the rows that were learned from, where the examples were only a sample of them.
    fingerprints: Array | None = None
    #: Where the params were chosen on folds: what those gave for their validation rows.
    out_of_fold: Outputs | None = None


class FitFunction[Train, Validation, Params, Weights](Protocol):
    def __call__(
        self, train: Train, validation: Validation | None, params: Params, run: Run, /
    ) -> Fit[Params, Weights]:
        """Learn from `train`, and choose any params that were left open on `validation`."""


class LoadFunction[Context, Weights, Model](Protocol):
    def __call__(self, context: Context, weights: Weights, /) -> Model:
        """Make stored weights ready to predict, without a training library."""


type TableFamily[P, W] = Family[
    FitFunction[Examples, Examples, P, W], LoadFunction[Inputs, W, Estimator]
]
type PolicyFamily[P, W] = Family[
    FitFunction[Experience, None, P, W], LoadFunction[Inputs, W, ActionValues]
]
type RecommenderFamily[P, W] = Family[
    FitFunction[FeedbackExamples, HeldOutFeedback, P, W], LoadFunction[Scale, W, Engine]
]


@dataclass(frozen=True)
class ParamRange:
    """A param that trades bias for variance. Diagnosis tries each of its values."""

    param: str
    values: tuple[Any, ...]
    effect: str


@dataclass(eq=False)
class Family[F = FitFunction[Any, Any, Any, Any], L = LoadFunction[Any, Any, Any]]:
    name: str
    summary: str
    #: The train request, with this family's typed `params`.
    request: type[TrainRequest]
    tasks: tuple[Task, ...]
    load: L
    #: The TypedDict of a version's `details`.
    details: Any
    #: Distributions that training needs, beside those of every family. Versions record them.
    libraries: tuple[str, ...] = ()
    #: Families of one group train in children of one process, which imports their libraries.
    group: str = DEFAULT_GROUP
    #: The main one first.
    param_ranges: tuple[ParamRange, ...] = ()
    #: From inputs, weights and typical rows to an exact `Explainer`, where the family has one.
    explainer: Callable[..., Any] | None = None
    #: Whether its folder has `distributed.fit`, which trains on a Dask cluster.
    distributed: bool = False
    #: From weights to an ONNX file, where the family is served by one.
    onnx: Callable[[Any], bytes] | None = None
    #: For clusters: a fit with each cluster under the number that is given for it.
    renumber: Callable[[Fit, Array], Fit] | None = None
    #: Whether a fit on a small table is quick enough to repeat for cross-validation unasked.
    is_quick: bool = True
    #: When it gets a log target: where asked, also where validation favours it, or by its own fit.
    transforms_target: Literal["asked", "chosen", "itself"] = "asked"
    #: Whether it takes `Examples.rotations`.
    rotates: bool = False
    _fit: F = field(init=False, repr=False)

    @property
    def params(self) -> Any:
        """The class of its params."""
        return self.request.model_fields["params"].annotation

    def task(self, name: str) -> Task:
        return next(task for task in self.tasks if task.name == name)

    def trainer(self, fit: F) -> F:
        """Registers `fit` in the family's `train` module, and lets mypy check its signature."""
        self._fit = fit
        return fit

    def import_fit(self) -> F:
        import_module(f"models.families.{self.name}.train")
        return self._fit
