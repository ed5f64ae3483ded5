"""Whatever the order of heartbeats, takeovers, acknowledgements and silences, the rules hold.

They are judged from the link's own record of what arrived when, and not from the state machine.
"""

import asyncio
import contextlib
import itertools
import tempfile
from pathlib import Path

from copters import ARM, BRAKE, LOITER, SET_MODE, StandIn
from field import Field
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import CommandError, RunFailed
from skyshoal_sim_mavlink.authority import Authority, Effect, Holder, effect, verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.freshness import Freshness
from skyshoal_sim_mavlink.raw import Mavlink

COMMANDS = {
    "takeoff": lambda me: me.takeoff(2),
    "goto": lambda me: me.goto((20, 0, 3)),
    "land": lambda me: me.land(),
    "raw": lambda me: me.use(Mavlink).command(ARM, 1),
}
FAULTS = st.tuples(
    st.sampled_from(
        [("up",), ("down",), ("up", SET_MODE, ARM)]
        + [("down", kind) for kind in ("HEARTBEAT", "COMMAND_ACK", "GLOBAL_POSITION_INT")]
    ),
    st.sampled_from([{"loss": 1}, {"loss": 0.5}, {"delay": 0.7}, {"delay": 2.5}, {"repeat": 1.5}]),
    st.sampled_from([0.5, 2, 4, 7]),
)
EVENTS = st.sampled_from([*COMMANDS, "velocity"] * 2 + [BRAKE, LOITER, "disarm"]) | FAULTS
SCRIPTS = st.lists(
    st.tuples(EVENTS, st.sampled_from([0, 0.1, 0.3, 1, 2.5])), min_size=4, max_size=12
)


def play(script):
    """Returns the field, and when the pilot disarmed it in guided flight."""
    field, disarms = Field(StandIn()), []

    async def give(command, me):
        with contextlib.suppress(CommandError):
            await command(me)

    async def agent(me):
        tasks = []
        for event, pause in [("takeoff", 1), *script]:
            if isinstance(event, tuple):
                field.fault(*event[0], seconds=event[2], **event[1])
            elif event in COMMANDS:
                tasks.append(asyncio.create_task(give(COMMANDS[event], me)))
            elif event == "velocity":
                with contextlib.suppress(CommandError):
                    me.set_velocity((3, 0, 0))
            elif event != "disarm":
                field.choose(event)
            elif field.copter.flying and field.copter.mode == 4:
                disarms.append(field.now)
                field.as_pilot(long_command(ARM, 0, 21196))
            await asyncio.sleep(pause)

    with field.connected(), tempfile.TemporaryDirectory() as out, contextlib.suppress(RunFailed):
        skyshoal.run(field.scenario(agent), out=Path(out, "run"), allow_arming=True)
    return field, disarms


@settings(max_examples=60)
@given(SCRIPTS)
def test_no_motion_command_leaves_after_a_takeover_or_on_stale_state(script):
    field, disarms = play(script)
    assert field.orders()
    for at, order in field.sent:
        if effect(order) is Effect.ASKS:
            continue
        newest, seen_armed = {"HEARTBEAT": -9.0, "GLOBAL_POSITION_INT": -9.0}, at
        for _, sent_at, message in itertools.takewhile(lambda e: e[0] <= at, field.received):  # noqa: B023
            kind = message.get_type()
            newest[kind] = max(newest.get(kind, 0), sent_at)
            assert kind != "HEARTBEAT" or message.custom_mode not in (BRAKE, LOITER)
            if kind == "HEARTBEAT" and message.base_mode >= 128:
                seen_armed = min(seen_armed, sent_at)
        if verb(order) == ARM and order.param1:
            assert not any(seen_armed < disarm < at for disarm in disarms)
        assert at - newest["GLOBAL_POSITION_INT"] <= 1.6
        assert at - newest["HEARTBEAT"] <= (1.0 if verb(order) in (SET_MODE, ARM) else 1.6)


@given(st.lists(st.sampled_from(Holder), max_size=8))
def test_a_vehicle_that_was_lost_or_taken_is_never_ours_again(holders):
    authority, gone = Authority(Freshness()), False
    authority.start(consent=True, stale_after=float("inf"))
    assert authority.allows(Effect.ACTS, 0)
    for holder in holders:
        authority.hand_to(holder)
        gone |= holder in (Holder.PILOT, Holder.UNKNOWN)
        assert not (gone and authority.allows(Effect.ACTS, 0))
