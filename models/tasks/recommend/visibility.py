"""Which items may be listed: a mask per set of filters, kept up as the catalog changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from models.arrays import Array
from models.tasks.recommend.attributes import AttributeTable
from models.tasks.recommend.delisted import LISTED, Membership, relisted
from models.tasks.recommend.events import Attributes

#: A catalog attribute with a meaning of its own.
HIDDEN = "hidden"
_MOST_MASKS_KEPT = 128
type Filters = tuple[tuple[str, str], ...]


def _passing(attributes: AttributeTable, filters: Filters, listed: Array) -> Array:
    mask = listed.copy()
    for name, wanted in filters:
        mask &= attributes.matching(name, wanted)
    return mask


@dataclass
class Visibility:
    attributes: AttributeTable
    #: That of the version's `Membership`. Items past its end are listed.
    gone: Array
    _masks: dict[Filters, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, attributes: AttributeTable, catalog: Membership | None) -> Visibility:
        return cls(attributes, catalog["gone"] if catalog else np.zeros(0, np.int64))

    def mask(self, filters: Filters) -> Array:
        if (mask := self._masks.get(filters)) is None:
            if len(filters) > 1:
                # Pages combine a few filters in many ways.
                mask = reduce(np.logical_and, (self.mask((x,)) for x in filters))
            elif filters:
                mask = _passing(self.attributes, filters, self.mask(()))
            else:
                mask = self._listed(np.arange(self.attributes.size))
            # Other threads read it meanwhile, so it is replaced and never changed.
            kept = list(self._masks.items())
            self._masks = dict([*kept[:1], *kept[1:][2 - _MOST_MASKS_KEPT :], (filters, mask)])
        return mask

    def _listed(self, rows: Array) -> Array:
        listed, held = np.ones(len(rows), bool), rows < len(self.gone)
        listed[held] = self.gone[rows[held]] == LISTED
        if hidden := self.attributes.names.find(HIDDEN):
            listed &= ~self.attributes.take(rows, [hidden]).matching(hidden, "true|1")
        return listed

    def updated(self, attributes: AttributeTable, changes: Mapping[int, Attributes]) -> Visibility:
        """`changes` has every new row. Only its rows are filtered again.

        A mask in which none of them changes is shared.
        """
        updated = Visibility(attributes, relisted(self.gone, changes))
        if not (masks := self._masks):
            return updated
        rows = np.fromiter(changes, np.int64, len(changes))
        few = attributes.take(rows, {name for filters in masks for name, _ in filters})
        listed = updated._listed(rows)
        for filters, mask in masks.items():
            passing = _passing(few, filters, listed)
            if len(mask) < attributes.size or (mask[rows] != passing).any():
                updated._masks[filters] = np.pad(mask, (0, attributes.size - len(mask)))
                updated._masks[filters][rows] = passing
            else:
                updated._masks[filters] = mask
        return updated
