"""Between the scenario's frame and WGS84. Both directions take numbers or arrays.

East and north lie on the plane that touches the Earth at the origin. `up` is altitude above the
origin's, not height above that plane, so a level flight keeps its `up` however far it goes.
"""

from typing import Any

from skyshoal.scenario import Origin


def to_geodetic(origin: Origin, east: Any, north: Any, up: Any) -> tuple[Any, Any, Any]:
    """Latitude and longitude in degrees, and altitude above sea level."""
    from pymap3d import enu2geodetic

    sag = (east * east + north * north) / (2 * _EARTH_RADIUS)
    lat, lon, _ = enu2geodetic(east, north, -sag, origin.lat, origin.lon, origin.alt)
    return lat, lon, origin.alt + up


def to_local(origin: Origin, lat: Any, lon: Any, alt: Any) -> tuple[Any, Any, Any]:
    from pymap3d import geodetic2enu

    east, north, _ = geodetic2enu(
        lat, lon, origin.alt + 0 * lat, origin.lat, origin.lon, origin.alt
    )
    return east, north, alt - origin.alt


_EARTH_RADIUS = 6_371_000.0
