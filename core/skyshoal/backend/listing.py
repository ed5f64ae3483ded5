"""A field of a reading that is a list for each vehicle."""

from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.columns import Columns, pack, unpack
from skyshoal.vec import Vec3


class Listing:
    """The items of all the vehicles' lists, as columns.

    `rows` says whose each item is, as an index into the sensor's `vehicles`. A column has a number,
    a text or a row of east, north and up for each item. Agents get a list of named tuples, or of
    plain values if there is one column.
    """

    def __init__(self, rows: ArrayLike, **columns: ArrayLike) -> None:
        self.rows = np.asarray(rows, np.intp)
        self.columns: Columns = {}
        """With a vector as three, such as `position.east`."""
        for name, given in columns.items():
            values = np.asarray(given)
            if values.shape not in (self.rows.shape, (*self.rows.shape, 3)):
                raise ValueError(f"{name!r} has the shape {values.shape} for {len(self.rows)} rows")
            if values.ndim == 2:
                self.columns |= {f"{name}.{x}": values[:, i] for i, x in enumerate(Vec3._fields)}
            else:
                self.columns[name] = values.astype(object) if values.dtype.kind == "U" else values

    def pack(self) -> bytes:
        """The columns and `row`, with each vehicle's items together and in their order."""
        order = self.rows.argsort(kind="stable")
        columns = {"row": self.rows.astype(np.uint16), **self.columns}
        return pack({name: values[order] for name, values in columns.items()})

    @classmethod
    def unpack(cls, data: bytes) -> "Listing":
        columns = unpack(data)
        listing = cls(columns.pop("row"))
        listing.columns = columns
        return listing

    def lists(self, vehicles: int) -> list[list[Any]]:
        """Each vehicle's list. For a listing that was unpacked, whose rows are in order."""
        fields: dict[str, list[Any]] = {}
        for key, values in self.columns.items():
            name, _, axis = key.partition(".")
            if not axis:
                fields[name] = values.tolist()
            elif name not in fields:
                axes = (self.columns[f"{name}.{each}"].tolist() for each in Vec3._fields)
                fields[name] = list(map(Vec3, *axes))
        items, *more = fields.values()
        if more:
            items = list(map(_item_class(tuple(fields)), items, *more))
        bounds = self.rows.searchsorted(np.arange(vehicles + 1)).tolist()
        return list(map(items.__getitem__, map(slice, bounds, bounds[1:])))

    def arrays(self, chosen: NDArray[np.intp], vehicles: int) -> Any:
        """The items of some vehicles as a named tuple of arrays. `row` indexes `chosen`."""
        row_of = np.full(vehicles, -1)
        row_of[chosen] = np.arange(len(chosen))
        row = row_of[self.rows]
        fields = {"row": row}
        for key, values in self.columns.items():
            name, _, axis = key.partition(".")
            if not axis:
                fields[name] = values
            elif name not in fields:
                fields[name] = np.column_stack([self.columns[f"{name}.{x}"] for x in Vec3._fields])
        return _item_class(tuple(fields))(*(values[row >= 0] for values in fields.values()))


@cache
def _item_class(names: tuple[str, ...]) -> Any:
    return namedtuple("Item", names)
