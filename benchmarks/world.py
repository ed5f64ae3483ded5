"""What a world costs: counting encounters, a town with radios and cameras, and lines of sight."""

import statistics
import tempfile
import time

import numpy as np
from measure import row, scenario

import skyshoal
from skyshoal.backend import world_of
from skyshoal.kernel.bus import Bus
from skyshoal.registry import Registry
from skyshoal.scenario import resolve

TOWN = {"size": 2000, "count": 5000, "height": 12, "tallest": 19}
counting = 0.0


def serve(bus, peer, *grant, plain=Bus.serve):
    """Times the component that counts, with its share of the bus."""
    global counting
    if peer.role.kind != "world_watch":
        return plain(bus, peer, *grant)
    began = time.process_time()
    reached = plain(bus, peer, *grant)
    counting += time.process_time() - began
    return reached


def timed(source):
    global counting
    with tempfile.TemporaryDirectory() as folder:
        counting, began = 0.0, time.process_time()
        result = skyshoal.run(source, out=f"{folder}/run")
        return time.process_time() - began, result


def count_encounters(agent, count, duration):
    timed(scenario(agent, count, 0.3))
    shares = []
    for _ in range(3):
        cpu, result = timed(scenario(agent, count, duration))
        shares.append(counting / (cpu - counting))
    share, found = statistics.median(shares), result.summary["world"]
    title = "Flock" if agent == "flock" else "Flock of array agents"
    row(
        f"{title}, {count:,}: CPU that counting encounters adds",
        "under 10%",
        f"{share:.1%} ({found['collisions'] + found['near_misses']:,} encounters in {duration} s)",
        share < 0.1,
    )


def in_town(duration, network):
    """The flock flies just over the tallest roofs, and 200 stations stand among them."""
    vehicle = {"sensors": ["camera"]}
    source = scenario("flock", 1000, duration, network, vehicle=vehicle, sensors=["camera"])
    box = {"box": [[0, 0, 0], [960, 960, 0]]}
    source.table["vehicles"].append(
        {"backend": "static", "count": 200, "placement": box, "agent": "idle"}
    )
    source.table["world"] = {"town": TOWN, "targets": [{"count": 500, "placement": box}]}
    return source


def town(title, network):
    timed(in_town(0.5, network))
    cpu, result = timed(in_town(15, network))
    air, found = result.networks["air0"], result.summary["world"]["targets_found"]
    dropped = sum(air["dropped"].values()) / air["attempts"]
    row(
        f"1,000 vehicles with cameras and 200 stations among 5,000 buildings, {title}: "
        "CPU s a simulated s",
        "under 1",
        f"{cpu / 15:.2f}; {dropped:.0%} dropped, {found} of 500 targets found",
        cpu < 15,
    )


def lines_of_sight():
    source = in_town(1, {})
    source.table["world"]["hills"] = {"height": 30}
    world, rng = world_of(resolve(source, Registry())), np.random.default_rng(0)
    starts = rng.uniform([-900, -900, 0], [900, 900, 40], (1_000_000, 3))
    turns = rng.uniform(0, 2 * np.pi, len(starts))
    ends = starts + 100 * np.transpose([np.sin(turns), np.cos(turns), 0 * turns])
    world.blocked(starts[:9999], ends[:9999])
    began = time.process_time()
    blocked = world.blocked(starts, ends).mean()
    cost = time.process_time() - began
    row(
        "Exact line of sight over 100 m, in that town on hills",
        "",
        f"{cost:.2f} µs; {blocked:.0%} blocked",
    )


Bus.serve = serve
for workload in [
    ("flock", 10, 80),
    ("flock", 100, 20),
    ("flock", 1000, 10),
    ("array_flock", 10_000, 10),
]:
    count_encounters(*workload)
town("a disk", {})
town("path loss and diffraction", {"model": "path_loss"})
lines_of_sight()
