"""Reads an elevation file, in whatever projection, into a grid round the origin."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_world.files import MapError, check_file, origin_remedy
from skyshoal_world.shapes import Floats, Terrain

# Naming the driver keeps GDAL from formats that fetch data from elsewhere.
_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".hgt": "SRTMHGT", ".asc": "AAIGrid"}
_MOST_CELLS = 50_000_000
_MOST_POINTS_A_SIDE = 2049
_FINE_POINTS_A_SIDE = 1025
_LATTICE = 65
"""Points a side that are projected exactly. Between them, the error is millimetres."""
_LOWEST, _HIGHEST, _USUAL_GAP = -12_000, 9000, -9999
_EARTH_RADIUS = 6_371_000.0
_FOOT = 0.3048


@attrs.frozen
class Elevation:
    above_sea: Terrain
    crs: str
    gaps: float
    """The share of the points that were filled in from their neighbours."""

    def seen_from(self, altitude: float) -> Terrain:
        """In the frame of an origin at that altitude, where all is a little farther apart."""
        heights, west, south, spacing, _ = self.above_sea
        scale = 1 + altitude / _EARTH_RADIUS
        return Terrain.of(heights - altitude, west * scale, south * scale, spacing * scale)


def read_terrain(path: Path, crs: str | None, lat: float, lon: float, reach: float) -> Elevation:
    check_file(path, _DRIVERS)
    with _opened(path) as raster:
        projection = _Projection(
            raster, _crs_of(raster, path, crs), Origin(lat=lat, lon=lon, alt=0)
        )
        west, south, east, north = projection.extent(reach)
        span = max(east - west, north - south)
        # Half the file's own spacing keeps its peaks, as far as the size allows.
        spacing = min(projection.cell, max(projection.cell / 2, span / _FINE_POINTS_A_SIDE))
        spacing = max(spacing, span / _MOST_POINTS_A_SIDE)
        easts, norths = (
            np.arange(math.floor(low / spacing) - 1, math.ceil(high / spacing) + 2) * spacing
            for low, high in ((west, east), (south, north))
        )
        heights, gaps = _sample(raster, projection.cells(easts, norths))
    return Elevation(Terrain.of(heights, easts[0], norths[0], spacing), projection.crs, gaps)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import rasterio

    driver = _DRIVERS[path.suffix.lower()]
    try:
        with warnings.catch_warnings(), contextlib.ExitStack() as stack:
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            if driver == "AAIGrid":
                text = path.read_text("utf-8-sig").lstrip() or "\n"
                file = stack.enter_context(rasterio.MemoryFile(text.encode()))
                raster = stack.enter_context(file.open(driver=driver))
            else:
                raster = stack.enter_context(rasterio.open(path, driver=driver))
            if raster.transform.is_identity:
                raise MapError("does not say where it lies. Export it as a GeoTIFF from a GIS.")
            if raster.count >= 3 and raster.dtypes[0] == "uint8":
                raise MapError("is a colour picture. Use a file with one band of heights.")
            yield raster
    except (rasterio.errors.RasterioError, ValueError) as error:
        if isinstance(error, MapError):
            raise
        hint = " An SRTM tile must keep its name, such as N43W079.hgt." * (driver == "SRTMHGT")
        raise MapError(f"cannot be read as {driver}: {error.__cause__ or error}{hint}") from None


def _crs_of(raster: Any, path: Path, given: str | None) -> str:
    if given or raster.crs:
        return given or str(raster.crs.to_wkt())
    for beside in map(path.with_suffix, (".prj", ".PRJ")):
        if beside.is_file():
            return beside.read_text("utf-8-sig").strip()
    raise MapError(
        f'states no projection. Set `world.terrain_crs`, such as "EPSG:4326" for degrees, or put '
        f"{path.stem}.prj beside it."
    )


class _Projection:
    """Between metres from the origin, and the columns and rows of a raster's cells' centres."""

    def __init__(self, raster: Any, crs: str, origin: Origin) -> None:
        import pyproj

        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        try:
            self._transformer = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
        except pyproj.exceptions.ProjError:
            raise MapError(
                f"has the projection {crs[:60]!r}, which is not known. Set `world.terrain_crs` to "
                'a code such as "EPSG:32617".'
            ) from None
        self._is_in_degrees = pyproj.CRS(crs).is_geographic
        self.crs, self._raster, self._origin = crs, raster, origin
        here, *steps = self._project(np.array([0.0, 1, 0]), np.array([0.0, 0, 1])).T
        size = np.array([raster.width, raster.height])
        if not ((here >= -1) & (here <= size)).all():
            x, y = raster.xy(raster.height // 2, raster.width // 2)
            lon, lat = self._transformer.transform(x, y, direction="INVERSE")
            if not (abs(lat) <= 90 and abs(lon) <= 360):
                raise MapError("lies off the Earth in its projection. Set `world.terrain_crs`.")
            raise MapError(origin_remedy(origin, lat, lon))
        self._here = here
        self._metres_a_cell = np.linalg.inv(np.transpose(steps) - here[:, None])
        self.cell = float(np.hypot(*self._metres_a_cell).min())

    def extent(self, reach: float) -> Floats:
        """West, south, east and north of the part that is within reach."""
        width, height = self._raster.width, self._raster.height
        corners = np.array([(0, 0), (width, 0), (0, height), (width, height)]) - 0.5 - self._here
        metres = corners @ self._metres_a_cell.T
        return np.array([*metres.min(axis=0), *metres.max(axis=0)]).clip(-reach, reach)

    def cells(self, easts: Floats, norths: Floats) -> Floats:
        """The columns and the rows of a grid's points."""
        from scipy.ndimage import zoom

        lattice = np.meshgrid(*(np.linspace(x[0], x[-1], _LATTICE) for x in (easts, norths)))
        factors = len(norths) / _LATTICE, len(easts) / _LATTICE
        return np.array(
            [zoom(x, factors, order=1, mode="nearest") for x in self._project(*lattice)]
        )

    def _project(self, east: Floats, north: Floats) -> Floats:
        lat, lon, _ = to_geodetic(self._origin, east, north, 0.0)
        x, y = self._transformer.transform(lon, lat)
        if self._is_in_degrees:  # files also count from 0 to 360
            middle = (self._raster.bounds.left + self._raster.bounds.right) / 2
            x = x - 360 * np.round((x - middle) / 360)
        a, b, c, d, e, f = (~self._raster.transform)[:6]
        with np.errstate(invalid="ignore"):
            return np.array([a * x + b * y + c - 0.5, d * x + e * y + f - 0.5])


def _sample(raster: Any, cells: Floats) -> tuple[Floats, float]:
    """Heights at those columns and rows, and the share of gaps in what was read."""
    from rasterio.fill import fillnodata
    from scipy.ndimage import distance_transform_edt, map_coordinates

    spans = [
        (max(math.floor(axis.min()), 0), min(math.ceil(axis.max()) + 1, size))
        for axis, size in zip(cells[::-1], raster.shape, strict=True)
    ]
    if (count := math.prod(last - first for first, last in spans)) > _MOST_CELLS:
        raise MapError(
            f"has {count:,} cells within `world.reach`, and the limit is {_MOST_CELLS:,}. Lower "
            "`reach`, or resample the file."
        )
    stored = raster.read(1, window=tuple(spans), masked=True, out_dtype="float32").filled(np.nan)
    heights = stored * raster.scales[0] + raster.offsets[0]
    if (raster.units[0] or "").lower().endswith(("ft", "foot", "feet")):
        heights *= _FOOT
    known = (heights > _LOWEST) & (heights < _HIGHEST) & (stored != _USUAL_GAP)
    if not known.any():
        raise MapError("has only gaps within `world.reach` of the origin. Use another file.")
    if not known.all():
        heights = fillnodata(np.where(known, heights, np.nan), known)
        if (wide := np.isnan(heights)).any():
            heights = heights[tuple(distance_transform_edt(wide, None, False, True))]
    places = [axis - first for axis, (first, _) in zip(cells[::-1], spans, strict=True)]
    sampled = map_coordinates(heights, places, float, order=1, mode="nearest")
    return sampled.round(3), float(1 - known.mean())
