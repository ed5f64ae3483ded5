"""Flights over links that lose, delay and repeat, judged by where the copter really went."""

import asyncio
import contextlib
import math

import pytest
import reckless_flights
from copters import ARM, BRAKE, GUIDED, LAND, REPOSITION, RTL, SET_MODE, STABILIZE, StandIn
from field import Field

from skyshoal import CommandError, RunFailed
from skyshoal_sim_mavlink.authority import verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.link import mav
from skyshoal_sim_mavlink.raw import Mavlink

pytestmark = pytest.mark.slow


async def until(done):
    while not done():
        await asyncio.sleep(0.1)


def test_a_dive_is_held_to_the_autopilots_descent(field, fly):
    async def agent(me):
        await me.takeoff(20)
        me.set_velocity((0, 0, -8))
        await until(lambda: me.position.up < 4)
        me.set_velocity((0, 0, 0))
        await asyncio.sleep(5)
        return me.position.up

    result = fly(field, agent)
    assert result.results[1] > 2.5
    assert any("a velocity was cut" in text for text in result.summary["warnings"])
    assert min(moment.velocity.up for moment in field.track) == pytest.approx(-1.5, abs=0.2)


def test_it_stops_before_it_lands(field, fly):
    async def agent(me):
        await me.takeoff(1.5)
        me.set_velocity((10, 0, 0))
        await asyncio.sleep(6)
        await me.land()

    fly(field, agent)
    assert field.farthest > 40 and field.hardest_contact < 0.8


@pytest.mark.parametrize("how", ["velocity", "target"])
def test_from_under_the_floor_it_climbs_before_it_goes_sideways(field, fly, how):
    async def agent(me):
        await me.takeoff(3)
        landing = asyncio.create_task(me.land())
        await until(lambda: me.position.up < 0.5)
        landing.cancel()
        await asyncio.sleep(0.2)
        if how == "velocity":
            me.set_velocity((8, 0, 0))
        else:
            me.steer((60, 0, 1))
        await until(lambda: me.position.east > 30)

    fly(field, agent)
    moving = [each.position.up for each in field.track if each.velocity.east > 1]
    assert field.farthest > 30 and min(moving) > 0.65


def test_the_floor_stops_all_but_takeoff_and_landing(field, fly):
    async def agent(me):
        await me.takeoff(2)
        await me.goto((0, 0, 12))
        with pytest.raises(CommandError, match="`floor` = 5"):
            await me.goto((10, 0, 3))
        me.set_velocity((0, 0, -8))
        await asyncio.sleep(30)
        assert field.copter.position.up == pytest.approx(5, abs=0.5)
        await me.takeoff(3)
        assert field.copter.position.up == pytest.approx(3, abs=0.5)
        await me.land()

    result = fly(field, agent, floor=5)
    assert any("velocity was reduced" in text for text in result.summary["warnings"])
    assert not field.armed and field.hardest_contact < 0.8


@pytest.mark.parametrize(
    ("direction", "kinds", "fault", "complaint"),
    [
        ("down", ["GLOBAL_POSITION_INT"], {"loss": 1}, "has sent no fresh position"),
        ("down", ["HEARTBEAT"], {"loss": 1}, "has sent no fresh heartbeat"),
        ("up", [], {"loss": 1}, "has not heard us"),
        ("down", [], {"delay": 6}, "its autopilot has"),
    ],
)
def test_on_stale_state_it_stops_inside_the_fence(field, fly, direction, kinds, fault, complaint):
    async def agent(me):
        await me.takeoff(5)
        me.set_velocity((10, 0, 0))
        await until(lambda: me.position.east > 15)
        field.fault(direction, *kinds, **fault)
        await asyncio.sleep(60)

    with pytest.raises(RunFailed, match=complaint):
        fly(field, agent, fence_radius=60)
    field.wait(10)
    assert field.farthest < 60
    assert not field.orders(since=field.faults[0].start + 1.7)


def test_after_a_gap_it_goes_on(field, fly):
    async def agent(me):
        await me.takeoff(5)
        me.set_velocity((10, 0, 0))
        await until(lambda: me.position.east > 15)
        field.fault("down", loss=1, seconds=4.3)
        await until(lambda: field.mode == RTL)

    fly(field, agent, fence_radius=60)
    field.wait(5)
    assert 55 < field.farthest < 61


@pytest.mark.parametrize("fault", [{"loss": 1}, {"delay": 3}, {"loss": 1, "seconds": 3}])
def test_a_pilot_who_cannot_be_seen_is_not_overridden(field, fly, fault, capsys):
    async def agent(me):
        await me.takeoff(10)
        field.fault("down", **fault)
        await asyncio.sleep(0.5)
        field.choose(BRAKE)
        await asyncio.sleep(1)
        field.choose(LAND)

    with contextlib.suppress(RunFailed):
        fly(field, agent)
    assert field.mode == LAND
    assert [each.param2 for each in field.orders() if verb(each) == SET_MODE] == [GUIDED]
    assert ("TAKE MANUAL CONTROL" in capsys.readouterr().err) == (fault == {"loss": 1})


def test_a_pilot_is_told_when_a_request_crosses_theirs(field, fly, capsys):
    async def agent(me):
        await me.takeoff(10)
        field.fault("up", SET_MODE, delay=0.8)
        asyncio.get_running_loop().call_later(0.5, field.choose, BRAKE)
        await me.land()

    assert "mode BRAKE" in fly(field, agent).vehicles[1]["ended"]
    assert "AGAIN: a request for LAND arrived after yours" in capsys.readouterr().err


def test_a_change_of_mode_on_the_ground_is_a_takeover(field, fly):
    async def agent(me):
        await me.takeoff(2)
        await me.land()
        field.choose(STABILIZE)
        await asyncio.sleep(7)
        await me.takeoff(2)

    assert "put it in mode STABILIZE" in fly(field, agent).vehicles[1]["ended"]
    assert [verb(each) for each in field.orders()].count(ARM) == 1


def test_a_disarm_by_the_pilot_is_a_takeover(field, fly):
    async def agent(me):
        field.fault("up", mav.MAV_CMD_NAV_TAKEOFF, loss=1, seconds=3)
        asyncio.get_running_loop().call_later(1.5, field.as_pilot, long_command(ARM, 0))
        while True:
            with contextlib.suppress(CommandError):
                await me.takeoff(2)

    assert "disarmed it" in fly(field, agent, duration=20).vehicles[1]["ended"]
    assert [verb(each) for each in field.orders()].count(ARM) == 1


def test_a_stations_own_target_is_a_takeover(field, fly):
    async def agent(me):
        await me.takeoff(5)
        await me.goto((5, 0, 5))
        place = field.latest["GLOBAL_POSITION_INT"]
        fields = 3, REPOSITION, 0, 0, -1, 0, 0, math.nan, place.lat + 2000, place.lon, 5
        field.as_pilot(mav.MAVLink_command_int_message(0, 0, *fields))
        await asyncio.sleep(5)

    assert "a target of its own" in fly(field, agent).vehicles[1]["ended"]
    field.wait(15)
    assert field.mode == GUIDED and field.copter.position.north == pytest.approx(22.2, abs=1)


def test_a_late_acknowledgement_does_not_confirm_the_next_target(field, fly):
    async def agent(me):
        await me.takeoff(5)
        field.fault("down", "COMMAND_ACK", delay=0.6, seconds=0.4)
        me.steer((60, 0, 5))
        await asyncio.sleep(0.4)
        field.fault("up", REPOSITION, loss=1, seconds=0.5)
        await me.goto((0, 10, 5))

    assert fly(field, agent).sim_time < 30
    assert field.farthest < 11


def test_a_late_target_does_not_replace_its_successor(field, fly):
    async def agent(me):
        await me.takeoff(5)
        field.fault("up", REPOSITION, delay=4, seconds=0.3)
        me.steer((60, 0, 5))
        await asyncio.sleep(0.4)
        await me.goto((0, 30, 5))

    assert fly(field, agent).sim_time < 40
    assert field.farthest < 31


def test_a_path_may_run_along_the_fence(field, fly):
    corners = [(80, 0, 10), (0, 70, 10), (-70, 0, 20)]

    async def agent(me):
        await me.takeoff(10)
        await me.follow_path(corners)
        return me.position.distance(corners[-1])

    assert fly(field, agent, fence_radius=80, ceiling=20).results[1] < 0.5
    assert 78 < field.farthest < 81


def test_speeds_are_held_to_the_autopilots(fields, fly):
    field = fields(WPNAV_SPEED=300)

    async def agent(me):
        await me.takeoff(5)
        await me.goto((10, 0, 5), speed=2)
        await me.goto((40, 0, 5))
        await me.goto((70, 0, 5), speed=9)
        me.set_velocity((-9, 0, 0))
        await asyncio.sleep(8)

    assert any("limit, 3 m/s" in text for text in fly(field, agent).summary["warnings"])
    fastest = max(math.hypot(*moment.velocity[:2]) for moment in field.track)
    assert fastest == pytest.approx(3, abs=0.4)


def test_a_raw_velocity_meets_the_fence_too(field, fly):
    async def agent(me):
        await me.takeoff(5)
        fields = 0, 0, 0, 1, 0xDC7, 0, 0, 0, 8, *[0] * 7
        while field.mode == GUIDED:
            me.use(Mavlink).send(mav.MAVLink_set_position_target_local_ned_message(*fields))
            await asyncio.sleep(0.5)

    fly(field, agent, fence_radius=50)
    field.wait(8)
    assert 35 < field.farthest < 52


def test_a_second_autopilot_that_comes_on_in_flight_is_sent_nothing(fly):
    field, twin = Field(StandIn()), StandIn()

    async def agent(me):
        await me.takeoff(5)
        await asyncio.sleep(10)
        twin.mode, twin.armed = GUIDED, True
        field.copter = twin
        await asyncio.sleep(10)

    with field.connected(), pytest.raises(RunFailed, match="restarted, or a second one"):
        fly(field, agent)
    assert twin.mode == GUIDED


@pytest.mark.parametrize("seed", range(8))
def test_reckless_flights_on_the_stand_in(seed, tmp_path):
    outcome, field = reckless_flights.fly(seed, StandIn, tmp_path)
    assert field.highest > 1 and outcome.safe, outcome
