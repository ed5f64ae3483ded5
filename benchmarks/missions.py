"""Compares the `mission` agent on the built-in multirotor with ArduCopter in AUTO.

    python benchmarks/missions.py ARDUPILOT/Tools/autotest CACHE [FILE ...]

It flies each copter mission under that folder, or else the files named. `arducopter` must be on
PATH. AUTO's tracks are kept in the folder CACHE.
"""

import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path

os.environ["MAVLINK20"] = "1"  # read by pymavlink as it is imported

import arducopter_auto
import numpy as np
import pymap3d
from pymavlink import mavwp
from scipy.spatial import KDTree

import skyshoal

MOST_METRES, MOST_SHARE = 3.0, 0.10
_WAYPOINTS, _LANDINGS = (16, 17, 19, 31, 82), (21, 94)
_CANBERRA = (-35.363262, 149.165237)


def copter_missions(autotest):
    files = sorted(autotest.rglob("*.txt"))
    files = [file for file in files if "copter" in str(file.relative_to(autotest)).lower()]
    return [file for file in files if file.read_bytes().startswith(b"QGC WPL")]


def load(file):
    """The items as pymavlink reads them, and home: row 0, or failing that the first place."""
    loader = mavwp.MAVWPLoader()
    loader.load(str(file))
    items = loader.wpoints
    lat, lon = next(((item.x, item.y) for item in items if item.x), _CANBERRA)
    return items, (lat, lon, items[0].z)


def local(home, lat, lon, height):
    east, north, _ = pymap3d.geodetic2enu(lat, lon, home[2], *home)
    return np.column_stack([east, north, height])


def fly_ours(file, home):
    vehicles = [{"agent": "mission", "params": {"file": str(file.resolve())}}]
    origin = dict(zip(("lat", "lon", "alt"), home, strict=True))
    scenario = skyshoal.Scenario(origin=origin, vehicles=vehicles, duration=2000)
    with tempfile.TemporaryDirectory() as folder:
        states = skyshoal.run(scenario, out=Path(folder, "run")).table("states")
    return states["time"].max(), np.column_stack([states[axis] for axis in ("east", "north", "up")])


def worst_miss(track, items, reached, home):
    """Of the waypoints that AUTO flew to. A height of 0 means any; a landing's is the ground."""
    misses = [0.0]
    for item in (items[number] for number in reached):
        if item.x and item.command in _WAYPOINTS + _LANDINGS:
            height = item.z - home[2] * (item.frame == 0) if item.command in _WAYPOINTS else 0
            offsets = track - local(home, item.x, item.y, height)
            axes = 3 if item.z or item.command in _LANDINGS else 2
            misses.append(np.linalg.norm(offsets[:, :axes], axis=1).min())
    return max(misses)


def compare(file, autotest, cache):
    """A line of the table, and whether it passes, or None if AUTO does not complete it."""
    items, home = load(file)
    kept = cache / f"{hashlib.sha256(file.read_bytes()).hexdigest()[:16]}.json"
    if not kept.exists():
        defaults = (autotest / "default_params/copter.parm").resolve()
        kept.write_text(json.dumps(arducopter_auto.fly(items, home, defaults)))
    auto = json.loads(kept.read_text())
    if auto["problem"]:
        return f"not counted, since in AUTO {auto['problem']}", None
    times, *place = np.transpose(auto["track"])
    try:
        took, track = fly_ours(file, home)
    except (skyshoal.ScenarioError, skyshoal.RunFailed) as error:
        return f"FAILS: {error}", False
    miss, late = worst_miss(track, items, auto["reached"], home), took / times[-1] - 1
    apart = KDTree(track).query(local(home, *place))[0].max()
    passes = miss <= MOST_METRES and abs(late) <= MOST_SHARE
    return (
        f"AUTO {times[-1]:5.1f} s, ours {took:5.1f} s ({late:+6.1%}), waypoints within "
        f"{miss:3.1f} m, AUTO's track within {apart:4.1f} m{'' if passes else '  FAILS'}"
    ), passes


def main(autotest, cache, *files):
    cache.mkdir(parents=True, exist_ok=True)
    files = files or copter_missions(autotest)
    distinct = {file.read_bytes(): file for file in files}
    verdicts = []
    for file in distinct.values():
        line, passes = compare(file, autotest, cache)
        print(f"{file.parent.name + '/' + file.name:.44}".ljust(45), line, flush=True)
        verdicts += [] if passes is None else [passes]
    print(
        f"{len(files)} files hold {len(distinct)} distinct missions. "
        f"AUTO completes {len(verdicts)}, and {sum(verdicts)} of those pass."
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
