import asyncio
import contextlib
import csv
import itertools
import math
from pathlib import Path

import numpy as np
import pytest

from skyshoal import CommandError

SQUARE = [(0, 100, 5), (100, 100, 5), (100, 0, 5), (0, 0, 5)]
FLIGHTS = {
    "relay_hop": ([(5, 0, 5)], None),
    "square_10mps": (SQUARE, 10),
    "square_5mps": (SQUARE, 5),
}


async def timed(me, points: list, speed: float | None = None, height: float = 5):
    marks = [me.time]
    for step in [me.takeoff(height), *(me.goto(point, speed) for point in points), me.land()]:
        await step
        marks.append(me.time)
    return np.diff(marks)


@pytest.mark.parametrize("flight", FLIGHTS)
def test_phases_take_as_long_as_in_arducopters_traces(simulate, flight):
    with (Path(__file__).parent / f"data/arducopter_{flight}.csv").open() as file:
        phases = itertools.groupby(csv.DictReader(file), lambda row: row["phase"])
        real = [
            len(list(rows)) / 10
            for name, rows in phases
            if name not in ("arm", "loiter", "disarmed")
        ]
    points, speed = FLIGHTS[flight]
    ours = simulate(timed, params={"points": points, "speed": speed}).results[1]
    assert ours == pytest.approx(real, rel=0.1, abs=1)


@pytest.mark.unpackaged
@pytest.mark.needs("arducopter")
@pytest.mark.parametrize(
    ("height", "points", "speed"),
    [(30, [(40, 0, 30), (40, 0, 12), (40, 250, 20)], 7), (2, [(1.5, 0, 2), (20, 20, 2)], 2)],
)
def test_other_flights_take_as_long_as_on_arducopter(simulate, height, points, speed):
    params = {"points": points, "speed": speed, "height": height}
    real = simulate(timed, params=params, backend="ardupilot").results[1]
    assert simulate(timed, params=params).results[1] == pytest.approx(real, rel=0.1, abs=1)


def test_it_hovers_on_284_watts_until_the_battery_is_empty_and_then_falls(simulate):
    async def agent(me):
        await asyncio.sleep(10)
        power = me.sensor("current").power
        with pytest.raises(CommandError, match="battery"):
            await me.goto((0, 0, 20.5), speed=0.001) or await me.goto((1e4, 0, 20), speed=0.1)
        empty_at = me.time
        with pytest.raises(CommandError, match="battery"):
            me.steer((0, 0, 5))
        await asyncio.sleep(10)
        return power, empty_at, me.position.up

    result = simulate(agent, position=[0, 0, 20], battery_wh=5, sensors=["current"])
    assert result.results[1] == pytest.approx([284, 5 * 3600 / 284, 0], rel=0.02)
    assert result.vehicles[1]["energy"] == 5 * 3600


def test_it_leans_into_wind(simulate):
    states = simulate("idle", duration=40, position=[0, 0, 20], wind=[8, 0, 0]).table("states")
    lean = math.atan(0.4 * 8 / 9.80665)
    assert states["east"].max() > 0.3 and abs(states["east"][-1]) < 0.01
    assert states["roll"][-1] == pytest.approx(-lean, rel=0.01)


def test_compiled_and_plain_steps_give_one_digest(simulate, monkeypatch):
    async def agent(me):
        rng = me.rng
        await me.takeoff(rng.uniform(2, 9))
        for _ in range(8):
            place = rng.uniform(-30, 30), rng.uniform(-30, 30), rng.uniform(0, 20)
            if rng.random() < 0.6:
                me.steer(place, rng.uniform(1, 20))
            else:
                me.set_velocity((*place[:2], rng.uniform(-3, 3)), rng.choice([None, -0.7]))
            await asyncio.sleep(rng.uniform(0, 6))
        await me.land()

    async def until_the_battery_is_flat(me):
        with contextlib.suppress(CommandError):
            await agent(me)

    def digest(compile_from):
        monkeypatch.setattr("skyshoal_sim_builtin.multirotor.COMPILE_FROM", compile_from)
        keys = {"wind": [9, -3, 0.5], "gusts": 4, "payload": 0.7, "battery_wh": 5}
        return simulate(until_the_battery_is_flat, count=12, events=[kill], **keys).digest

    kill = {"at": 15, "action": "kill", "vehicles": [2]}
    assert digest(1) == digest(99)


def test_yaw_rate_and_limits(simulate):
    async def agent(me):
        me.set_velocity((100, 0, 100), yaw_rate=0.1)
        await asyncio.sleep(30)
        return *me.velocity, me.heading

    result = simulate(agent, position=[0, 0, 5])
    assert result.results[1] == pytest.approx([20, 0, 2.5, 3], abs=0.05)
    assert "limits" in result.summary["warnings"][0]


def test_parked_vehicles_cost_no_steps(simulate):
    async def agent(me):
        await asyncio.sleep(86_400)
        await me.takeoff(1)

    assert len(simulate(agent).table("states")["time"]) < 100


@pytest.mark.parametrize(
    ("backend", "command", "why"),
    [
        ("static", lambda me: me.steer((1, 0, 0)), "stays in place"),
        ("rover", lambda me: me.steer((1, 0, 5)), "above"),
        ("rover", lambda me: me.set_velocity((0, 0, 1)), "surface"),
        ("auv", lambda me: me.steer((0, 0, 5)), "above"),
    ],
)
def test_other_vehicles_refuse_what_they_cannot_do(simulate, backend, command, why):
    async def agent(me):
        with pytest.raises(CommandError, match=why):
            command(me)
        return True

    assert simulate(agent, backend=backend).results[1]


def test_a_plane_keeps_its_airspeed_and_bank_limit(simulate):
    states = simulate("idle", backend="plane", position=[0, 0, 50], duration=60).table("states")
    assert np.hypot(states["v_east"], states["v_north"])[1:] == pytest.approx(18, rel=1e-4)
    assert 0.5 < np.abs(states["roll"]).max() <= 0.7001


@pytest.mark.parametrize("backend", ["multirotor", "unicycle"])
@pytest.mark.parametrize("height", [0.3, 0.5, 1])
def test_a_low_takeoff_returns_near_its_height(simulate, backend, height):
    async def agent(me):
        await me.takeoff(height)
        return me.position.up

    assert simulate(agent, backend=backend).results[1] == pytest.approx(height, rel=0.17)


def test_a_yaw_rate_past_the_limit_is_cut_with_a_warning(simulate):
    async def agent(me):
        me.set_velocity((0, 0, 0), yaw_rate=0.4 * me.id)
        await asyncio.sleep(1)
        before = me.heading
        await asyncio.sleep(2)
        return (me.heading - before) / 2

    result = simulate(agent, count=2, position=[0, 0, 5], turn_rate=0.5)
    assert result.results == pytest.approx({1: 0.4, 2: 0.5})
    assert result.summary["warnings"] == ["vehicle 2: a yaw rate was cut to the vehicle's limits"]
