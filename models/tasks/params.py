"""The base of every family's params, and the refusal of those that would have no effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from models.errors import InputError
from models.networks.embedders import Kind
from models.shapes import Strict
from models.tasks.reports import Report


@dataclass(frozen=True)
class Situation:
    """What decides whether a param has an effect. What is not known yet counts as present."""

    task: str
    has_validation: bool = True
    has_target: bool = True
    has_numbers: bool = True
    #: Numbers, or yes-or-no columns.
    has_scaled: bool = True
    has_categories: bool = True
    #: Text or lists of tags, and then text alone.
    has_text: bool = True
    has_prose: bool = True
    has_images: bool = True
    #: For a recommender: the kind of feedback.
    feedback: str | None = None

    @classmethod
    def of(cls, report: Report, task: str) -> Situation:
        """The situation in which a version was trained."""
        types = {spec.type for spec in report.inputs}
        numbers = bool(types - {"category", "boolean", "text", "image"})
        return cls(
            task,
            has_validation="validation" in report.rows,
            has_target=report.target is not None,
            has_numbers=numbers,
            has_scaled=numbers or "boolean" in types,
            has_categories="category" in types,
            has_text="text" in types,
            # A recommender's text is in its items, which its report does not list.
            has_prose=bool(report.feedback)
            or any(x.type == "text" and not x.separator for x in report.inputs),
            has_images="image" in types,
            feedback=report.feedback.kind if report.feedback else None,
        )


class Params(Strict):
    def unused(self, case: Situation) -> dict[str, str]:
        """The params that would have no effect, each with a clause that says when or why."""
        if "class_weight" in type(self).model_fields and case.task != "classification":
            return {"class_weight": "without one target that has classes"}
        return {}

    def pretrained(self) -> list[tuple[Kind, str | None]]:
        """The pretrained networks that these ask for, which the operator must allow."""
        return []

    def changed(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def without_unused(self, case: Situation, searched: Sequence[Params] = ()) -> Self:
        """For params that were stored, and are now used on other data."""
        fields, unused = type(self).model_fields, _unused_by_all([self, *searched], case)
        return self.model_copy(update={name: fields[name].default for name in unused})


def unless(needed: object, why: str, *names: str) -> dict[str, str]:
    """Entries for `Params.unused`: these params have no effect unless `needed` is true."""
    return {} if needed else dict.fromkeys(names, why)


def _unused_by_all(variants: Sequence[Params], case: Situation) -> dict[str, str]:
    first, *others = (params.unused(case) for params in variants)
    return {name: why for name, why in first.items() if all(name in x for x in others)}


def refuse_unused(variants: Sequence[Params], case: Situation) -> None:
    """`variants` are those that a search tries. A default passes, as stored requests list them."""
    unused = _unused_by_all(variants, case)
    for name in (name for params in variants for name in params.changed()):
        if name in unused:
            detail = f"`params.{name}` has no effect {unused[name]}. Leave it out."
            raise InputError("invalid_request", detail)
