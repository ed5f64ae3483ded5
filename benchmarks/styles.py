"""The flock written in each ordinary way and with each feature on, against its fastest form."""

import time

from measure import row, scenario, skyshoal_run

from skyshoal import Session

FLOCK = {"agent": "flock", "count": 300, "duration": 10}
SENSORS = ["current", "baro", "gps"]
WAYS = {
    "`async for` over `packets()`": {"reading": "packets"},
    "`await receive()`": {"reading": "receive"},
    "a `sleep` loop for `every`": {"timing": "sleep"},
    "typed messages": {"typed": True},
    "`steer` to the sender's position on every packet": {"reading": "chase"},
    "`Vec3` arithmetic and `steer` on every packet": {"reading": "steer"},
}
FEATURES = {
    "three sensors on and read": {"sensors": SENSORS, "vehicle": {"sensors": SENSORS}},
    "`loss` and `jitter`": {"network": {"loss": 0.1, "jitter": 0.01}},
    "path loss and bit rate": {"network": {"model": "path_loss", "bitrate": 1e6}},
    "100 groups, 4 networks": {"groups": 100, "networks": 4},
    "64 kB payloads": {"padding": 64_000, "duration": 2},
}
TARGETS = {"`loss` and `jitter`": 2.5, "path loss and bit rate": 2}


def cost(**changes):
    measured = skyshoal_run(**{**FLOCK, **changes})
    return measured["cpu"] / measured["deliveries"]


fastest = cost()
for name, changes in WAYS.items():
    ratio = cost(**changes) / fastest
    row(f"Flock, 300, with {name}: CPU a delivery", "under 3x", f"{ratio:.1f}x", ratio < 3)
for name, changes in FEATURES.items():
    ratio, most = cost(**changes) / fastest, TARGETS.get(name)
    workload = f"Flock, 300, with {name}: CPU a delivery"
    row(workload, f"under {most}x" if most else "", f"{ratio:.1f}x", most and ratio < most)

for delay in (5, 50):
    heavy = {"agent": "thinker", "count": 200, "duration": 3, "network": {"delay": delay / 1000}}
    gain = skyshoal_run(**heavy)["wall"] / skyshoal_run(**heavy, options={"workers": 2})["wall"]
    workload = f"200 CPU-heavy agents, {delay} ms of delay: `--workers 2`, start-up included"
    row(workload, "1.7x", f"{gain:.2f}x", gain >= 1.7)

for agent, doing in (("fly_squares", "flying"), ("flock", "flying and broadcasting at 10 Hz")):
    with Session(scenario(agent, 10, 1e6), record=False) as session:
        started = time.process_time()
        for _ in range(10_000):
            session.step(0.1)
        rate = 10_000 / (time.process_time() - started)
    workload = f"`Session`, unrecorded, 10 vehicles {doing}: steps of 0.1 s a CPU s"
    row(workload, "5,000", f"{rate:,.0f}", rate >= 5000)
