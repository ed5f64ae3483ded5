"""Each vehicle's power against its model's closed form."""

import asyncio
import math

import numpy as np
import pytest

G = 9.80665


def zeng(speed, load=1.0):
    """Zeng, Xu and Zhang (2019), with their aircraft's constants, scaled to a 284 W hover."""
    profile = 79.86 * (1 + 3 * speed**2 / 120**2)
    induced = (
        88.63 * load * (math.hypot(load, speed**2 / 2 / 4.03**2) - speed**2 / 2 / 4.03**2) ** 0.5
    )
    parasite = 0.5 * 0.6 * 1.225 * 0.05 * 0.503 * speed**3
    return (profile + induced + parasite) * 284 / (79.86 + 88.63)


@pytest.fixture
def steady_power(simulate):
    async def agent(me, velocity):
        me.set_velocity(velocity)
        await asyncio.sleep(70)

    def measure(velocity, up=200, **keys):
        result = simulate(agent, params={"velocity": velocity}, position=[0, 0, up], **keys)
        states = result.table("states")
        last, earlier = np.interp([69, 49], states["time"], states["energy"])
        return (last - earlier) / 20

    return measure


def test_a_multirotors_power_dips_at_moderate_speed(steady_power):
    speeds = [0, 3, 6, 10, 15, 20]
    powers = [steady_power((speed * 0.6, speed * -0.8, 0)) for speed in speeds]
    assert powers == pytest.approx([zeng(speed) for speed in speeds], rel=1e-4)
    assert powers[0] == pytest.approx(284)
    assert min(powers) == powers[3] < 0.76 * 284 < 284 < powers[-1]


@pytest.mark.parametrize(
    ("velocity", "keys", "watts"),
    [
        ((0, 0, 2), {}, 284 + 3 * G * 2),
        ((0, 0, -1), {}, 284),
        ((0, 0, 0), {"wind": [0, 0, -1]}, 284 + 3 * G),
        ((0, 0, 0), {"payload": 1.5}, zeng(0, 1.5)),
        ((8, 0, 1), {"payload": 1.5}, zeng(8, 1.5) + 4.5 * G),
        ((5, 0, 0), {"wind": [-7, 0, 0]}, zeng(12)),
        ((5, 0, 0), {"wind": [5, 0, 0]}, 284),
        ((5, 0, 0), {"mass": 6}, 2 * zeng(5)),
        ((5, 0, 0), {"mass": 6, "hover_power": 142}, zeng(5) / 2),
    ],
)
def test_a_multirotor_pays_for_climb_mass_payload_and_airspeed(steady_power, velocity, keys, watts):
    assert steady_power(velocity, **keys) == pytest.approx(watts, rel=1e-4)


def wing(speed, load=1.0):
    return 10 + 70 * ((speed / 18) ** 3 + load**2 * 18 / speed)


@pytest.mark.parametrize(
    ("backend", "up", "velocity", "keys", "watts"),
    [
        *(("plane", 200, (0, speed, 0), {}, wing(speed)) for speed in (12, 14, 18, 28)),
        *(("plane", 200, (0, 18, 0), {"speed": speed}, 150) for speed in (12, 28)),
        ("plane", 200, (0, 18, 2), {"payload": 1}, wing(18, 1.25) + 5 * G * 2 / 0.5),
        ("plane", 900, (0, 18, -3), {}, 10),
        ("plane", 200, (0, 15, 0), {"wind": [0, -5, 0]}, wing(20)),
        *(("rover", 0, (0, 4, 0), {"speed": s}, 130 + 1.225 * 0.1 * 4**3) for s in (1, 5)),
        ("rover", 0, (0, 2, 0), {"payload": 10, "drag_area": 0}, 10 + 90),
        *(("auv", -99, (0, 2, 0), {"speed": s}, 30 + 60 * (2 / 1.5) ** 3) for s in (1, 2)),
        ("auv", -99, (0, 1.2, -0.5), {}, 30 + 60 * (1.3 / 1.5) ** 3),
        *(("unicycle", 9, (0, 3, 0), {"speed": s}, 10 + 60 * 1.5**2) for s in (1, 9)),
        ("unicycle", 9, (0, 0, 1), {}, 10 + 3 * G / 0.5),
    ],
)
def test_other_vehicles_follow_their_curves_whatever_their_cruise_speed(
    steady_power, backend, up, velocity, keys, watts
):
    assert steady_power(velocity, up, backend=backend, **keys) == pytest.approx(watts, rel=1e-3)


def test_a_plane_pays_for_its_bank(simulate):
    states = simulate("idle", backend="plane", position=[0, 0, 50], duration=90).table("states")
    power = states["current"][-1] * states["voltage"][-1]
    assert states["roll"][-1] != pytest.approx(0, abs=0.4)
    assert power == pytest.approx(wing(18, 1 / math.cos(states["roll"][-1])), rel=1e-3)


def test_a_rover_pays_for_its_kinetic_energy(simulate):
    async def agent(me):
        me.set_velocity((0, 5, 0))
        await asyncio.sleep(10)

    free = {"cruise_power": 0, "drag_area": 0, "idle_power": 1e-9, "efficiency": 0.8}
    energy = simulate(agent, backend="rover", **free).vehicles[1]["energy"]
    assert energy == pytest.approx(20 * 5**2 / 2 / 0.8)
