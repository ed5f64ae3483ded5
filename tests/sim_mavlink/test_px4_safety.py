"""The rules for a real vehicle, on real PX4 behind `backend = "mavlink"` and a bad link."""

import asyncio
import contextlib
import math

import pytest
from copters import ARM, ORIGIN, REPOSITION, SET_MODE
from px4_field import HOLD, LAND, OFFBOARD, RETURN, STABILIZED, Px4Field, Px4Sitl

from skyshoal import CommandError, RunFailed, ScenarioError
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_sim_mavlink.authority import verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.check import preflight
from skyshoal_sim_mavlink.link import mav

pytestmark = [pytest.mark.needs("px4"), pytest.mark.unpackaged, pytest.mark.slow]

TARGET = "SET_POSITION_TARGET_GLOBAL_INT"


@pytest.fixture
def fields(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:

        def make(streams="none", **parameters):
            copter = Px4Sitl(parameters, tmp_path_factory.mktemp("px4"), cleanup, streams)
            return cleanup.enter_context(Px4Field(copter).connected())

        yield make


async def until(done):
    while not done():
        await asyncio.sleep(0.1)


async def lift(me):
    await me.takeoff(5)


def modes_asked(field):
    return [(each.param2, each.param3) for each in field.orders() if verb(each) == SET_MODE]


@pytest.mark.parametrize("streams", ["onboard", "normal"])
def test_two_hops_among_its_stock_streams(fields, fly, streams):
    field = fields(streams, GF_MAX_HOR_DIST=400)

    async def agent(me):
        for target in ((20, 10, 8), (0, 0, 3)):
            await me.takeoff(3)
            await me.goto(target)
            assert field.copter.position.distance(target) < 0.5
            await me.land()
        return "done"

    result = fly(field, agent, autopilot_fence=True)
    assert result.results[1] == "done" and not field.armed and field.hardest_contact < 0.9
    assert not [text for text in result.summary["warnings"] if "COM_RC_OVERRIDE" not in text]


def test_without_consent_it_is_only_asked_questions(field, run):
    with pytest.raises(RunFailed, match="--allow-arming"):
        run(field.scenario(lift))
    assert not field.orders()


def test_a_dive_is_held_to_its_descent_and_stops_at_the_floor(field, fly):
    async def agent(me):
        await me.takeoff(20)
        me.set_velocity((0, 0, -8))
        await asyncio.sleep(30)
        return field.copter.position.up

    assert fly(field, agent, floor=4).results[1] == pytest.approx(4, abs=0.5)
    assert min(moment.velocity.up for moment in field.track) == pytest.approx(-1.5, abs=0.3)


def test_it_stops_before_it_lands(field, fly):
    async def agent(me):
        await me.takeoff(1.5)
        me.set_velocity((5, 0, 0))
        await asyncio.sleep(6)
        await me.land()

    fly(field, agent)
    assert field.farthest > 25 and field.hardest_contact < 0.9


def test_speeds_are_held_to_its_own(fields, fly):
    field = fields(MPC_XY_CRUISE=3)

    async def agent(me):
        await me.takeoff(5)
        await me.goto((40, 0, 5), speed=9)
        me.set_velocity((-9, 0, 0))
        await asyncio.sleep(8)

    assert any("limit, 3 m/s" in text for text in fly(field, agent).summary["warnings"])
    fastest = max(math.hypot(*moment.velocity[:2]) for moment in field.track)
    assert fastest == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize(
    ("direction", "kinds", "fault"),
    [
        ("down", ["GLOBAL_POSITION_INT"], {"loss": 1}),
        ("down", ["HEARTBEAT"], {"loss": 1}),
        ("up", [], {"loss": 1}),
        ("down", [], {"delay": 6}),
        ("down", [], {"loss": 1, "seconds": 4.3}),
    ],
)
def test_on_stale_state_its_failsafe_keeps_it_in_the_fence(fields, fly, direction, kinds, fault):
    field = fields(MPC_XY_CRUISE=10)

    async def agent(me):
        await me.takeoff(5)
        me.set_velocity((10, 0, 0))
        await until(lambda: me.position.east > 25)
        field.fault(direction, *kinds, **fault)
        await asyncio.sleep(60)

    with contextlib.suppress(RunFailed):
        fly(field, agent, fence_radius=60)
    field.wait(10)
    assert field.farthest < 60 and field.mode == RETURN
    assert not field.orders(since=field.faults[0].start + 1.7)


def test_a_lossy_link_does_not_set_off_its_failsafe(field, fly):
    async def agent(me):
        await me.takeoff(5)
        for direction in ("up", "down"):
            field.fault(direction, loss=0.15, delay=0.1)
        await me.goto((60, 0, 5))
        return field.copter.position.distance((60, 0, 5))

    assert fly(field, agent).results[1] < 0.6


@pytest.mark.parametrize("fault", [{"loss": 1}, {"delay": 3}, {"loss": 1, "seconds": 3}])
def test_a_pilot_who_cannot_be_seen_is_not_overridden(field, fly, fault):
    async def agent(me):
        await me.takeoff(10)
        field.fault("down", **fault)
        await asyncio.sleep(0.5)
        field.choose(HOLD)
        await asyncio.sleep(1)
        field.choose(LAND)

    with contextlib.suppress(RunFailed):
        fly(field, agent)
    assert field.mode == LAND and modes_asked(field) == [(6, 0)]


@pytest.mark.parametrize("mode", [STABILIZED, HOLD])
def test_a_change_of_mode_on_the_ground_is_a_takeover(field, fly, mode):
    async def agent(me):
        await me.takeoff(2)
        await me.land()
        field.choose(mode)
        await asyncio.sleep(7)
        await me.takeoff(2)

    assert "a pilot" in fly(field, agent).vehicles[1]["ended"]
    assert [verb(each) for each in field.orders()].count(ARM) == 1


def test_a_disarm_by_the_pilot_is_a_takeover(field, fly):
    async def agent(me):
        field.each_step = lambda: field.armed and field.as_pilot(long_command(ARM, 0))
        while True:
            with contextlib.suppress(CommandError):
                await me.takeoff(2)

    ended = fly(field, agent, duration=20).vehicles[1]["ended"]
    assert "disarmed it" in ended or "did not last" in ended
    assert [verb(each) for each in field.orders()].count(ARM) == 1


def test_a_stations_own_target_is_a_takeover(field, fly):
    async def agent(me):
        await me.takeoff(5)
        place = field.latest["GLOBAL_POSITION_INT"]
        fields = 0, REPOSITION, 0, 0, -1, 1, 0, math.nan, place.lat + 2000, place.lon, math.nan
        field.as_pilot(mav.MAVLink_command_int_message(0, 0, *fields))
        await asyncio.sleep(5)

    assert "put it in mode HOLD" in fly(field, agent).vehicles[1]["ended"]
    field.wait(15)
    assert field.copter.position.north == pytest.approx(22.2, abs=1)


def test_late_and_repeated_targets_do_not_replace_their_successor(field, fly):
    async def agent(me):
        await me.takeoff(5)
        field.fault("up", TARGET, repeat=4, seconds=2)
        me.steer((60, 0, 5))
        await asyncio.sleep(2)
        await me.goto((0, 30, 5))

    assert fly(field, agent).sim_time < 40
    assert field.farthest < 31


def test_a_path_may_run_along_the_fence(field, fly):
    corners = [(80, 0, 10), (0, 70, 10), (-70, 0, 20)]

    async def agent(me):
        await me.takeoff(10)
        await me.follow_path(corners)
        return field.copter.position.distance(corners[-1])

    assert fly(field, agent, fence_radius=80, ceiling=20).results[1] < 0.5
    assert 78 < field.farthest < 81


@pytest.mark.parametrize(("on_exit", "mode"), [("return", RETURN), ("land", LAND)])
def test_at_the_fence_it_is_sent_home_and_our_leaving_changes_nothing(field, fly, on_exit, mode):
    async def agent(me):
        await me.takeoff(5)
        me.set_velocity((5, 0, 0))
        await until(lambda: field.mode != OFFBOARD)
        await asyncio.sleep(1)

    fly(field, agent, fence_radius=30, on_exit=on_exit)
    while field.armed:
        assert field.mode == mode
        field.advance()
    assert 27 < field.farthest < 31 and field.hardest_contact < 0.9


@pytest.mark.parametrize(
    ("parameters", "keys", "complaint"),
    [
        ({}, {"autopilot_fence": True}, "own fence is off.*GF_MAX_HOR_DIST"),
        ({"GF_MAX_HOR_DIST": 400, "GF_ACTION": 1}, {"autopilot_fence": True}, "fence is off"),
        ({}, {"link_rate": 600}, "setpoints need 460 more"),
        ({"COM_OBL_RC_ACT": 7}, {}, "it disarms, and so falls. Set COM_OBL_RC_ACT"),
        ({}, {"origin": {"lat": ORIGIN.lat, "lon": ORIGIN.lon, "alt": 210}}, "alt = 180"),
    ],
)
def test_what_forbids_arming(fields, fly, parameters, keys, complaint):
    field = fields(**parameters)
    with pytest.raises(ScenarioError, match=complaint):
        fly(field, lift, **keys)
    assert not field.orders()


def test_a_limit_that_is_not_given_is_not_guessed(field, fly):
    field.fault("down", "PARAM_VALUE", loss=1)
    with pytest.raises(RunFailed, match="did not give its parameter MPC_XY_CRUISE"):
        fly(field, lift)


def test_it_does_not_mask_the_loss_of_a_watched_station(fields, fly):
    field = fields(NAV_DLL_ACT=3)
    field.station = 255

    async def agent(me):
        await me.takeoff(5)
        field.station = None
        await asyncio.sleep(30)

    assert "a pilot or a failsafe" in fly(field, agent).vehicles[1]["ended"]


def test_it_flies_on_a_link_of_1200_bytes_a_second(fields, fly):
    field = fields("normal")

    async def agent(me):
        await me.takeoff(5)
        began, before = field.now, field.downlink_bytes
        await me.goto((30, 0, 5))
        return (field.downlink_bytes - before) / (field.now - began)

    assert fly(field, agent, link_rate=1200).results[1] < 0.7 * 1200


def test_preflight_says_what_to_change_and_only_asks(fields):
    field = fields(GF_MAX_HOR_DIST=100, COM_OBL_RC_ACT=1)
    report = "\n".join(preflight(resolve(field.scenario(lift, ceiling=20), Registry())))
    for words in (
        "cruise 5, climb 3, descent 1.5 m/s",
        "GF_MAX_HOR_DIST, 100 m from its home, is inside `fence_radius`",
        "after 1 s without Skyshoal it enters ALTITUDE, and so drifts",
        "a return climbs to 30 m",
        "Set COM_RC_OVERRIDE to 3",
    ):
        assert words in report
    assert not field.orders()


def test_an_uploaded_fence_counts_and_its_action_is_a_takeover(field, fly):
    kind, centre = mav.MAV_MISSION_TYPE_FENCE, (round(ORIGIN.lat * 1e7), round(ORIGIN.lon * 1e7))
    circle = 0, 0, mav.MAV_CMD_NAV_FENCE_CIRCLE_INCLUSION, 0, 0, 20, 0, 0, 0, *centre, 0, kind
    for message in (
        mav.MAVLink_mission_count_message(1, 1, 1, kind),
        mav.MAVLink_mission_item_int_message(1, 1, *circle),
    ):
        field.wait(1)
        field.as_pilot(message)

    async def agent(me):
        await me.takeoff(5)
        await me.goto((60, 0, 5))

    assert "put it in mode HOLD" in fly(field, agent, autopilot_fence=True).vehicles[1]["ended"]
    field.wait(10)
    assert 20 < field.farthest < 30
