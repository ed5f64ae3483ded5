"""Arrivals of the bundled `navigate` policy on ArduCopter over ns-3: `transfer.py [EPISODES]`.

The same unseen episodes are flown by the agent `policy` on both sets of backends, from the ground
to the ground. A vehicle arrives if it lands within 1 m of its goal and is in no collision.
"""

import math
import sys
import tempfile

from measure import row

import skyshoal
from skyshoal_learn import parallel_env

FIRST_SEED = 1_000_000
BACKENDS = {
    "`multirotor` over `link`": {},
    "ArduCopter over ns-3": {"vehicles.0.backend": "ardupilot", "networks.air.backend": "ns3"},
}


def arrivals(seed, backends):
    scenario, goals = parallel_env("navigate", take_off=True).episode(seed)
    episode = {
        "vehicles.0.positions": scenario.table["vehicles"][0]["positions"],
        "vehicles.0.params.briefing": goals.tolist(),
    }
    with tempfile.TemporaryDirectory() as folder:
        result = skyshoal.run("navigate", out=f"{folder}/run", seed=seed, set=episode | backends)
        encounters = result.table("encounters")
    hit = encounters["kind"] != "near_miss"
    collided = {*encounters["vehicle"][hit], *encounters["other"][hit]}
    ends = [entry["position"] for entry in result.summary["vehicles"].values()]
    return [
        vehicle not in collided and math.dist(end[:2], goal[:2]) < 1
        for vehicle, (end, goal) in enumerate(zip(ends, goals, strict=True), 1)
    ]


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + int(sys.argv[1] if sys.argv[1:] else 25))
    for name, backends in BACKENDS.items():
        arrived = [each for seed in seeds for each in arrivals(seed, backends)]
        row(f"Arrivals on {name}", "", f"{sum(arrived)} of {len(arrived)}")
