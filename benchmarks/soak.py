"""100 vehicles for 10 simulated hours, beside the same for one. It takes about ten minutes."""

from measure import row, skyshoal_run

FLOCK = {"agent": "flock", "count": 100, "vehicle": {"battery_wh": 10_000}}
short, long = (skyshoal_run(**FLOCK, duration=3600 * hours) for hours in (1, 10))
row(
    "Flock, 100: peak memory after 1 and 10 simulated hours, and recording an hour",
    "flat",
    f"{short['megabytes']:.0f} and {long['megabytes']:.0f} MB; "
    f"{long['recorded'] * 3600 / 1e6:.0f} MB",
    long["megabytes"] < 1.1 * short["megabytes"],
)
