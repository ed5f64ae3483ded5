"""What the readers of map files share."""

from collections.abc import Collection
from pathlib import Path

from skyshoal.scenario import Origin

_MOST_BYTES = 200_000_000


class MapError(ValueError):
    """Its text follows the file's name."""


def check_file(path: Path, suffixes: Collection[str]) -> None:
    if not path.is_file():
        raise MapError("is not a file. Paths count from the scenario's folder.")
    if path.suffix.lower() not in suffixes:
        raise MapError(f"is of no known kind. Unpack or convert it to {', '.join(suffixes)}.")
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise MapError(
            f"has {size / 1e6:,.0f} MB, and the limit is {_MOST_BYTES / 1e6:.0f} MB, since each "
            "run's folder keeps a copy. Cut out the part that you need."
        )


def origin_remedy(origin: Origin, lat: float, lon: float) -> str:
    return (
        f"lies far from the origin, which is at lat {origin.lat:.4f}, lon {origin.lon:.4f}. For "
        f"the middle of this map, set origin = {{ lat = {lat:.5f}, lon = {lon:.5f} }}."
    )
