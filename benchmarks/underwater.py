"""An hour of 20 AUVs in formation, on each network that the example runs on."""

import tempfile
import time
from pathlib import Path

from measure import row

import skyshoal

TARGET = 10.0
# Twenty reports do not fit the example's 6 s beat at 1,000 bit/s.
HOUR = ["vehicles.0.count=20", "vehicles.0.params.time=3600", "vehicles.0.params.beat=12"]


def main() -> None:
    for backend in ("uwtrp", "aloha", "link"):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            result = skyshoal.run(
                "auv-formation",
                out=Path(folder) / "run",
                set=[*HOUR, f"networks.sea.backend={backend}"],
            )
            took = time.perf_counter() - started
        delivered = result.networks["sea"]["delivered"]
        row(
            f"`auv-formation`, 20 AUVs for an hour on `{backend}`, recorded; wall time",
            f"under {TARGET:g} s",
            f"{took:.1f} s, {delivered:,} deliveries",
            took < TARGET,
        )


if __name__ == "__main__":
    main()
