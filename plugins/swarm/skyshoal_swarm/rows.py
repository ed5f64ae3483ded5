"""Checks the arrays that an agent gives, and blames a vehicle for a bad row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def per_row(name: str, values: ArrayLike, count: int, *shape: int) -> NDArray[np.float64]:
    """A row for each vehicle, from that or from one row for all."""
    array = np.asarray(values, float, "C")
    if array.shape == (count, *shape):
        return array
    if array.shape != shape:
        raise ValueError(
            f"{name} must have the shape {(count, *shape)}, a row a vehicle, or {shape} for all, "
            f"not {array.shape}"
        )
    return np.full((count, *shape), array)


def chosen_rows(where: ArrayLike | None, able: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows that `where` picks among those that are able."""
    if where is None:
        return able.nonzero()[0]
    mask: NDArray[Any] = np.asarray(where)
    if mask.dtype != bool or mask.shape != able.shape:
        raise ValueError(
            f"`where` must be {len(able)} booleans, one a vehicle, not {mask.dtype} of shape "
            f"{mask.shape}"
        )
    return np.flatnonzero(mask & able)
