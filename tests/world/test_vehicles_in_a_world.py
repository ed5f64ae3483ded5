"""Vehicles that take off from the world, land on it, crash into it and recharge in it."""

import asyncio
import math

import numpy as np
import pytest

import skyshoal
from skyshoal import CommandError, RunFailed, Scenario, ScenarioError

BLOCK = {"footprint": [[40, -20], [60, -20], [60, 20], [40, 20]], "height": 30}
HILLS = {"hills": {"size": 3000, "height": 60, "seed": 3}}


def run(world, agent, duration=400, out=None, **group):
    scenario = Scenario(duration=duration, world=world, vehicles=[{"agent": agent, **group}])
    return skyshoal.run(scenario, **({"out": out} if out else {"record": False}))


def height(me):
    return me.position.up - float(me.world.surface(me.position))


async def dash(me):
    if me.abilities.takes_off:
        await me.takeoff(10)
    await me.goto((500, 0, me.position.up))


@pytest.mark.parametrize(
    "group",
    [{}, {"step": 0.2, "speed": 20}, {"backend": "rover"}, {"backend": "unicycle"},
     {"backend": "plane", "position": [-400, 0, 10], "heading": math.pi / 2},
     {"backend": "auv", "position": [0, 0, -5]}],
)  # fmt: skip
def test_a_thin_wall_destroys_any_vehicle(tmp_path, group):
    wall = {"footprint": [[40, -900], [40.1, -900], [40.1, 900], [40, 900]], "height": 30}
    result = run({"obstacles": [wall]}, dash, out=tmp_path, **group)
    assert result.vehicles[1]["ended"] == "crashed"
    assert result.vehicles[1]["position"][0] == pytest.approx(40, abs=0.02)
    assert result.summary["world"]["crashes"] == 1
    crash = result.table("encounters")
    assert (crash["kind"].tolist(), crash["other"].tolist()) == (["crash"], [0])
    assert "crashed at (40.0" in result.summary["warnings"][0]


def test_a_wreck_falls_to_the_foot_of_the_wall():
    groups = [{"agent": dash}, {"agent": wait, "position": [0, 50, 0]}]
    result = skyshoal.run(Scenario(world={"obstacles": [BLOCK]}, vehicles=groups), record=False)
    assert result.vehicles[1]["position"] == pytest.approx([40, 0, 0], abs=0.02)
    assert result.summary["world"]["crashes"] == 1


async def wait(me):
    await asyncio.sleep(40)


async def visit(me, east):
    heights = [height(me)]
    await me.takeoff(8)
    heights.append(height(me))
    await me.goto((*me.position[:2], 70))
    await me.goto((east, 0, 70))
    await me.land()
    heights.append(height(me))
    await me.takeoff(5)
    return [*heights, height(me), me.position.up]


@pytest.mark.parametrize("backend", ["multirotor", "unicycle"])
def test_it_lands_on_a_roof_and_takes_off_from_it(backend):
    result = run({"obstacles": [BLOCK]}, visit, params={"east": 50}, backend=backend)
    assert result.results[1] == pytest.approx([0, 8, 0, 5, 35], abs=0.31)


@pytest.mark.parametrize("east", [-400, 300])
def test_it_starts_and_lands_on_hills(east):
    result = run(HILLS, visit, params={"east": east}, position=[-east, 100, 0])
    assert result.results[1][:4] == pytest.approx([0, 8, 0, 5], abs=0.31)
    assert abs(result.results[1][4] - 5) > 2


@pytest.mark.slow
@pytest.mark.unpackaged
@pytest.mark.parametrize(
    "own",
    [
        pytest.param(
            {"backend": "ardupilot", "loop_rate": 50}, marks=pytest.mark.needs("arducopter")
        ),
        pytest.param({"backend": "px4"}, marks=pytest.mark.needs("px4")),
    ],
    ids=["ardupilot", "px4"],
)
def test_autopilots_land_on_hills_and_roofs_and_crash_into_walls(own):
    world = {"obstacles": [BLOCK], **HILLS}
    groups = [
        {"agent": visit, "params": {"east": 50}, "position": [90, 120, 0], **own},
        {"agent": dash, **own},
    ]
    result = skyshoal.run(Scenario(duration=200, world=world, vehicles=groups), record=False)
    assert result.results[1][:4] == pytest.approx([0, 8, 0, 5], abs=0.5)
    assert result.vehicles[2]["ended"] == "crashed"
    assert result.vehicles[2]["position"][0] == pytest.approx(40, abs=0.02)


async def skim(me):
    here = me.position
    ahead = [here + (math.sin(turn), math.cos(turn), 0) * np.array(300) for turn in range(7)]
    target = max(ahead, key=me.world.ground)
    await me.takeoff(2)
    await me.goto((*target[:2], me.position.up), speed=3)


def test_level_flight_into_a_gentle_slope_is_a_crash():
    assert run(HILLS, skim).vehicles[1]["ended"] == "crashed"


async def drive(me):
    heights = []
    me.every(1, lambda: heights.append(height(me)))
    await me.goto((400, 100, 0))
    return max(map(abs, heights)), me.position.up


def test_a_rover_follows_the_hills_and_pays_for_climbing():
    hilly, level = (run(world, drive, backend="rover").vehicles[1] for world in (HILLS, {}))
    assert hilly["result"][0] == 0 and abs(hilly["result"][1]) > 2
    assert hilly["energy"] > level["energy"] + 20 * 9.8 * max(hilly["result"][1], 1)


async def circuit(me):
    await me.takeoff(60)
    await me.land()
    return height(me)


@pytest.mark.parametrize("heading", [0, math.pi])
def test_a_plane_takes_off_from_and_lands_on_a_slope(heading):
    world = {"hills": {"height": 25, "width": 2000}}
    assert run(world, circuit, backend="plane", heading=heading).results[1] == 0


async def dive(me):
    me.set_velocity((1, 0, -0.5))
    await asyncio.sleep(150)
    on_the_floor = height(me)
    with pytest.raises(CommandError, match="cannot go down to its target"):
        await me.goto((*me.position[:2], -200))
    return on_the_floor


@pytest.mark.parametrize("hills", [{}, {"hills": {"height": 15}}])
def test_the_sea_floor_bounds_an_auv(hills):
    assert run({"sea_depth": 30, **hills}, dive, backend="auv").results[1] == pytest.approx(
        0, abs=0.05
    )


def test_an_auv_cannot_start_on_land():
    with pytest.raises(ScenarioError, match="starts on dry land"):
        run({"hills": {}, "water": False}, dive, backend="auv")


async def start(me):
    return me.position


@pytest.mark.parametrize(
    ("position", "up"), [([50, 0, 0], 30), ([50, 0, 12], 30), ([0, 0, -3], 0), ([50, 0, 45], 45)]
)
def test_a_start_inside_something_is_lifted_onto_it(position, up):
    assert run({"obstacles": [BLOCK]}, start, position=position).results[1][2] == up


async def top_up(me):
    await me.takeoff(30)
    await me.goto((20, 0, 30))
    with pytest.raises(CommandError, match="first go to one of"):
        await me.recharge()
    await me.goto(me.world.chargers[0] + (0, 0, 3))
    await me.land()
    began, before = me.time, me.battery
    await me.recharge(0.9)
    part = me.time - began, me.battery
    await me.takeoff(3)
    await me.recharge()
    return before, *part, me.battery


def test_recharging_takes_the_energy_over_the_power():
    world = {"chargers": [{"position": [0, 10, 0], "power": 400}]}
    entry = run(world, top_up, battery_wh=10).vehicles[1]
    before, seconds, reached, full = entry["result"]
    assert seconds == pytest.approx((0.9 - before) * 36_000 / 400, abs=0.3)
    assert (reached, full) == (pytest.approx(0.9, abs=0.002), 1)
    assert entry["energy"] > (1 - before) * 36_000 > 10_000


async def recharge(me):
    await me.goto((10, 0, 0))
    await me.recharge()
    return me.battery


@pytest.mark.parametrize("backend", ["rover", "auv"])
def test_other_vehicles_recharge(backend):
    assert run({"chargers": [{"position": [10, 0, 0]}]}, recharge, backend=backend).results[1] == 1


def test_recharging_with_no_charger_raises():
    with pytest.raises(RunFailed, match="cannot recharge at"):
        run({}, recharge, backend="rover")


def test_entries_into_no_fly_zones_are_counted(tmp_path):
    zones = [
        {"center": [100, 0], "radius": 10},
        {"center": [200, 0], "radius": 10, "height": 5},
        {"footprint": BLOCK["footprint"]},
    ]
    result = run({"no_fly": zones}, dash, out=tmp_path)
    assert result.summary["world"]["no_fly_entries"] == 2
    assert result.table("no_fly_entries")["east"] == pytest.approx([40, 90], abs=0.01)
    assert "entered a no-fly zone" in result.summary["warnings"][0]


def test_an_exact_track_at_zero_keeps_to_the_ground(tmp_path):
    mobility = {"box": [[-300, -300, 0], [300, 300, 0]]}
    result = run(HILLS, "idle", 30, tmp_path, mobility=mobility, count=3)
    assert result.summary["world"]["crashes"] == 0
    assert np.ptp(result.table("states")["up"]) > 2


async def leave_it_flying(me):
    await me.takeoff(10)
    me.set_velocity((5, 0, 0))
    await asyncio.sleep(9.6)


def test_a_crash_after_the_agent_has_returned_is_still_its_end():
    groups = [{"agent": leave_it_flying}, {"agent": wait, "position": [0, 50, 0]}]
    wall = {"footprint": [[44, -9], [50, -9], [50, 9], [44, 9]], "height": 30}
    result = skyshoal.run(Scenario(world={"obstacles": [wall]}, vehicles=groups), record=False)
    assert result.summary["world"]["crashes"] == 1
    assert result.vehicles[1]["ended"] == "crashed"


async def fix(me):
    return me.position.up, me.sensor("gps").up, me.sensor("depth").depth


def test_a_valley_is_not_under_water():
    own = {"backend": "static", "count": 9, "spacing": 300, "sensors": ["gps", "depth"]}
    up, by_gps, depth = min(run(HILLS, fix, **own).results.values())
    assert up < -5 and by_gps == pytest.approx(up, abs=4) and abs(depth) < 0.1
