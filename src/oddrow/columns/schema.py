"""All the columns of a model: finding them in a table, their features as one matrix, and the way back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from oddrow.columns.codec import Codec, Feature
from oddrow.columns.reading import Place
from oddrow.errors import InputError, counted, listed
from oddrow.maths.arrays import Array
from oddrow.tables.names import positions


class Origin(NamedTuple):
    column: int  # among the used columns
    part: int  # among that column's features


@dataclass(frozen=True)
class Schema:
    """`columns` are in the table's order, and `order` picks the used ones from them.

    In the matrix of features, numbers and booleans come before categories.
    """

    columns: tuple[Codec, ...]
    order: tuple[int, ...]
    has_names: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def used(self) -> tuple[Codec, ...]:
        return tuple(self.columns[position] for position in self.order)

    @cached_property
    def origins(self) -> tuple[Origin, ...]:
        """Where each feature of the matrix comes from."""
        origins = [Origin(at, part) for at, column in enumerate(self.used) for part in range(len(column.features))]
        return tuple(sorted(origins, key=lambda origin: self._feature(origin).kind == "category"))

    @cached_property
    def slots(self) -> tuple[tuple[int, ...], ...]:
        """Where each used column's features are in the matrix."""
        slot_of = {origin: slot for slot, origin in enumerate(self.origins)}
        return tuple(
            tuple(slot_of[Origin(at, part)] for part in range(len(column.features)))
            for at, column in enumerate(self.used)
        )

    @cached_property
    def first_slots(self) -> dict[str, int]:
        """By each used column's name. For a number, that feature is its value."""
        return {column.name: own[0] for column, own in zip(self.used, self.slots, strict=True)}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(map(self._feature, self.origins))

    @cached_property
    def categories(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.kind == "category")

    @property
    def number_count(self) -> int:
        return len(self.features) - len(self.categories)

    def _feature(self, origin: Origin) -> Feature:
        return self.used[origin.column].features[origin.part]

    def locate(self, present: Sequence[str], has_names: bool = True, is_sparse: bool = False) -> list[int | None]:
        """Each used column's position among `present`. In a table that `is_sparse`, an absent column is blank."""
        everywhere = positions(self.names, tuple(present))
        found = [everywhere[position] for position in self.order]
        if not has_names or (not self.has_names and None in found):
            if len(present) != len(self.columns):
                raise InputError(
                    f"X has {len(present)} features, but Oddrow is expecting {len(self.columns)} features as input"
                )
            return list(self.order)
        missing = sorted(position for position in self.order if everywhere[position] is None)
        if missing and not (is_sparse and len(missing) < len(found)):
            names = listed(self.names[position] for position in missing)
            raise InputError(f"the table lacks {counted(len(missing), 'column')} that the model needs: {names}")
        return found

    def select(self, frame: pl.DataFrame, has_names: bool = True, is_sparse: bool = False) -> list[pl.Series]:
        """The cells of each used column, from a flat frame."""
        present, blank = frame.get_columns(), pl.Series(dtype=pl.String).extend_constant(None, frame.height)
        return [blank if at is None else present[at] for at in self.locate(frame.columns, has_names, is_sparse)]

    def encode(self, selected: Sequence[pl.Series], place: Place) -> np.ndarray:
        """Rows by features."""
        features = np.empty((len(selected[0]), len(self.features)), order="F")
        derived = self.derive(lambda at: self.used[at].encode(selected[at], place))
        for slots, parts in zip(self.slots, derived, strict=True):
            for slot, values in zip(slots, parts, strict=True):
                features[:, slot] = values
        return features

    def derive(self, encode: Callable[[int], Sequence[Array]]) -> Iterator[Sequence[Array]]:
        """The features of each used column in turn. `encode(at)` is called once for each."""
        places = {column.name: at for at, column in enumerate(self.used)}
        partners = dict.fromkeys(column.partner for column in self.used)
        shared = {name: encode(places[name]) for name in partners if name is not None}
        for at, column in enumerate(self.used):
            own = shared[column.name] if column.name in shared else encode(at)
            yield column.derive(own, () if column.partner is None else shared[column.partner])

    def by_column(self, blame: np.ndarray) -> np.ndarray:
        """From rows by features to rows by used columns: a column is as guilty as its most blamed feature."""
        result = blame[:, [slots[0] for slots in self.slots]]
        for at, slots in enumerate(self.slots):
            for slot in slots[1:]:
                result[:, at] = np.maximum(result[:, at], blame[:, slot])
        return result
