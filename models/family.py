"""What the service knows of a family. Nothing here imports a training library."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from models.tasks.base import Task
from models.tasks.requests import TrainRequest

DEFAULT_GROUP, TENSORFLOW_GROUP = "default", "tensorflow"


@dataclass(frozen=True)
class Dial:
    """A param that trades bias for variance. Diagnosis tries each of its values."""

    param: str
    values: tuple[Any, ...]
    effect: str


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    summary: str
    #: The train request, with this family's typed `params`.
    request: type[TrainRequest]
    tasks: tuple[Task, ...]
    #: Turns stored weights into what the task calls to predict.
    load: Callable[..., Any]
    #: Libraries whose versions go into the lineage, beside those that every family uses.
    libraries: tuple[str, ...] = ()
    #: Families of one group train in children of one process, which imports their libraries.
    group: str = DEFAULT_GROUP

    #: The main one first.
    dials: tuple[Dial, ...] = ()
    #: From inputs, weights and typical rows to an exact `Explainer`, where the family has one.
    explainer: Callable[..., Any] | None = None
    #: The module with `fit_spread_out`, for a family that can train on a Dask cluster.
    spread_out: str | None = None
    #: From weights to an ONNX file, where the family is served by one.
    onnx: Callable[[dict[str, Any]], bytes] | None = None
    #: Whether a fit on a small table is quick enough to repeat for cross-validation unasked.
    is_quick: bool = True

    @property
    def params(self) -> Any:
        """The class of its params."""
        return self.request.model_fields["params"].annotation

    def task(self, name: str) -> Task:
        return next(task for task in self.tasks if task.name == name)

    def import_trainer(self) -> ModuleType:
        """The heavy half, which has `fit`."""
        return import_module(f"models.families.{self.name}.train")
