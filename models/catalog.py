"""The one list of families, and the way from stored weights back to a predictor."""

from contextlib import suppress
from importlib import import_module

from models import kernels
from models.arrays import State
from models.errors import ArtifactError
from models.family import Family
from models.tasks.base import Predictor
from models.tasks.tabular.head import Head
from models.tasks.tabular.predictor import HEADS

_FOLDERS = (
    "linear",
    "logistic",
    "tree",
    "forest",
    "xgboost",
    "auto",
    "kmeans",
    "pca",
    "anomaly",
    "neural",
    "conv",
    "collaborative",
    "content",
    "rl",
)

FAMILIES: dict[str, Family] = {x: import_module(f"models.families.{x}").FAMILY for x in _FOLDERS}


def prepare_training(group: str) -> list[Family]:
    """Do what a group's first job would otherwise wait for, without starting any thread."""
    families = [family for family in FAMILIES.values() if family.group == group]
    for family in families:
        # The family's own jobs then fail with the cause, and the others run.
        with suppress(ImportError):
            for task in family.tasks:
                task.training_data()
                task.evaluator()
            family.import_fit()
    kernels.warm_up(kernels.SERVING)
    return families


def compile_slow_kernels() -> None:
    kernels.warm_up(kernels.LATER)


def load_predictor(state: State) -> Predictor:
    family = FAMILIES.get(state["family"])
    if family is None:
        raise ArtifactError(
            "artifact_too_new", f"This fitserve has no family '{state['family']}'. Upgrade it."
        )
    return family.task(state["task"]).load(family, state, state["weights"])


def load_head(task: str, state: State) -> Head:
    """A table version's head, without its weights. Importing the families has filled `HEADS`."""
    return HEADS[task](state)
