"""A pilot's choice of mode that a request of ours undoes before any heartbeat has shown it."""

import asyncio
import contextlib

import pytest
from copters import ARM, GUIDED, LAND, SET_MODE, STABILIZE, StandIn
from field import Field

from skyshoal import CommandError
from skyshoal_sim_mavlink.authority import verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.link import OUR_COMPONENT, mav

LOW, HIGH = 1100, 1900


class Transmitter:
    """Its mode switch is on channel 5. The autopilot acts on it only as it moves."""

    def __init__(self, field):
        self.field, self.pulse = field, LOW

    def send(self):
        sticks = 1500, 1500, 1000, 1500, self.pulse, 0, 0, 0
        message = mav.MAVLink_rc_channels_override_message(1, 1, *sticks)
        self.field.copter.write(message.pack(mav.MAVLink(None, 255, 190)))


def sent(field, command):
    return [each for each in field.orders() if verb(each) == command]


async def cross(field, pilot_acts, command):
    """The pilot acts while the command's request for a mode is on its way, and is not seen."""
    before, task = len(sent(field, SET_MODE)), asyncio.create_task(command)
    field.fault("up", SET_MODE, delay=0.7, seconds=1)
    while len(sent(field, SET_MODE)) == before:
        await asyncio.sleep(0.1)
    field.fault("down", "HEARTBEAT", loss=1, seconds=0.8)
    pilot_acts()
    with contextlib.suppress(CommandError):
        await task
    await asyncio.sleep(5)


@pytest.mark.parametrize("hand", ["transmitter", "station"])
def test_between_hops_it_does_not_arm(field, fly, hand, capsys):
    transmitter = Transmitter(field)
    field.each_step = transmitter.send

    def pilot_acts():
        if hand == "station":
            field.choose(STABILIZE)
        else:
            transmitter.pulse = HIGH

    async def agent(me):
        await me.takeoff(2)
        await me.land()
        await cross(field, pilot_acts, me.takeoff(2))

    assert "pilot" in fly(field, agent).vehicles[1]["ended"]
    modes = [moment.mode for moment in field.track]
    assert STABILIZE in modes[modes.index(LAND) :] and modes[-1] == GUIDED
    assert len(sent(field, ARM)) == 1
    assert "TAKE MANUAL CONTROL AGAIN" in capsys.readouterr().err


def test_in_the_air_the_agent_does_not_go_on(fields, fly):
    field = fields(FLTMODE6=17)
    transmitter = Transmitter(field)
    field.each_step = transmitter.send

    async def chase(me):
        while True:  # each command replaces the one that was looking at the switch
            me.steer((30, me.time / 10, 10))
            await asyncio.sleep(0.1)

    async def agent(me):
        await me.takeoff(10)
        landing = asyncio.create_task(me.land())
        await asyncio.sleep(2)
        landing.add_done_callback(lambda task: task.cancelled() or task.exception())
        await cross(field, lambda: setattr(transmitter, "pulse", HIGH), chase(me))

    assert "mode switch" in fly(field, agent, duration=40).vehicles[1]["ended"]
    assert field.farthest < 1


def test_commands_at_every_step_do_not_keep_the_switch_from_being_read(field, fly):
    async def agent(me):
        await me.takeoff(10)
        landing = asyncio.create_task(me.land())
        await asyncio.sleep(2)
        landing.add_done_callback(lambda task: task.exception())
        field.fault("down", "RC_CHANNELS", delay=0.4)
        for _ in range(60):
            me.set_velocity((2, 0, 0))
            await asyncio.sleep(0.1)
        return me.position.east

    assert fly(field, agent).results[1] > 5


def test_a_switch_that_jitters_or_loses_its_signal_has_not_moved(fly):
    with Field(StandIn()).connected() as field:
        transmitter = Transmitter(field)
        field.each_step = transmitter.send

        async def agent(me):
            for transmitter.pulse in (LOW + 60, 0):
                await me.takeoff(2)
                await me.land()
            return "flown"

        assert fly(field, agent).results[1] == "flown"


@pytest.mark.parametrize(
    ("sender", "target", "taken"),
    [((255, 190), 1, True), ((255, 190), 2, False), ((1, OUR_COMPONENT), 1, False)],
    ids=["a station's", "for another vehicle", "our own"],
)
def test_a_request_for_a_mode_that_a_router_passes_on(fly, sender, target, taken):
    with Field(StandIn()).connected() as field:

        async def agent(me):
            await me.takeoff(2)
            request = long_command(SET_MODE, 1, GUIDED)
            request.target_system = target
            field.pass_on(request, mav.MAVLink(None, *sender))
            await asyncio.sleep(1)

        assert ("ended" in fly(field, agent).vehicles[1]) == taken
