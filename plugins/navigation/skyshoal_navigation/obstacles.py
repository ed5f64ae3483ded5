"""A world's buildings and no-fly zones as polygons, indexed once for all agents."""

from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import shapely
from numpy.typing import NDArray

from skyshoal.backend import World
from skyshoal_world.landscape import Landscape
from skyshoal_world.shapes import Prisms

Floats = NDArray[np.float64]
Shape: TypeAlias = Any

_SKIN = 0.3
"""Metres by which a vehicle that stands on a roof may seem to be under it."""
_known: "WeakKeyDictionary[World, Obstacles]" = WeakKeyDictionary()


class Obstacles:
    """Each array has an entry for each building, and then for each zone."""

    def __init__(self, world: World) -> None:
        kinds = [world.buildings, world.zones] if isinstance(world, Landscape) else []
        self.shapes = np.concatenate([np.empty(0, object), *map(_polygons, kinds)])
        self.tops = np.concatenate([[], *(kind.tops for kind in kinds)])
        self.bases = np.concatenate([[], *(kind.bases for kind in kinds)])
        self.is_zone = np.arange(len(self.tops)) >= (len(kinds[0].tops) if kinds else 0)
        self._tree = shapely.STRtree(self.shapes)

    @classmethod
    def of(cls, world: World) -> "Obstacles":
        if world not in _known:
            _known[world] = cls(world)
        return _known[world]

    def near(self, shape: Shape, distance: float) -> NDArray[np.intp]:
        return np.sort(self._tree.query(shape, "dwithin", distance))

    def around(self, point: Floats) -> NDArray[np.intp]:
        """Those that have the point inside them."""
        found = self.near(shapely.Point(point[:2]), 0)
        return found.compress(self.tops[found] > point[2] + _SKIN)

    def beneath(self, point: Floats) -> NDArray[np.intp]:
        found = self.near(shapely.Point(point[:2]), 0)
        return found.compress(self.tops[found] <= point[2] + _SKIN)


def _polygons(prisms: Prisms) -> NDArray[Any]:
    if not len(prisms.tops):
        return np.empty(0, object)
    owners = np.repeat(np.arange(len(prisms.tops)), np.diff(prisms.first_walls))
    starts_ring = np.diff(owners, prepend=-1).astype(bool) | np.diff(
        prisms.rings, prepend=-1
    ).astype(bool)
    rings = shapely.linearrings(prisms.walls[:, :2], indices=starts_ring.cumsum() - 1)
    return np.asarray(shapely.make_valid(shapely.polygons(rings, indices=owners[starts_ring])))
