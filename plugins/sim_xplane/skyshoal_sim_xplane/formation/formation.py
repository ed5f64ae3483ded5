"""Formation flight by consensus. Each vehicle steers by the few neighbours that it hears.

A vehicle that goes where it points cannot accelerate sideways, but a point held `reach` metres
ahead of it can: turning swings it. So the law treats that point as a free mass, pulls it towards
agreement with the neighbours' points, and works back to the commands that give that acceleration.

Horizontal vectors are complex, north + i·east, so that their angle is the heading.
"""

import asyncio
import cmath
import contextlib
import math

from skyshoal import Node, Vec3
from skyshoal_sim_xplane.feed import FeedSettings, State, StateFeed

SQUARE = (Vec3(0, 0), Vec3(-10, 0), Vec3(-10, -10), Vec3(0, -10))
EASTWARDS = Vec3(2, 0)


async def formation(
    me: Node,
    slots: tuple[Vec3, ...] = SQUARE,
    cruise: Vec3 = EASTWARDS,
    kp: float = 0.25,
    kv: float = 1.0,
    reach: float = 2.0,
    lags: tuple[float, float, float] = (5.0, 10.0, 5.0),
    limits: tuple[float, float, float] = (math.inf, math.inf, math.inf),
    feed: FeedSettings | None = None,
) -> dict[str, float]:
    """`slots` are the places in the formation, by id. A vehicle that hears nobody leads, at
    `cruise`. `lags` are the vehicle's time constants and `limits` bound the commands: both for
    speed, yaw rate and climb rate. Its `error` is how far it is from where it should be."""
    if me.id > len(slots):
        raise ValueError(f"`slots` has {len(slots)} places, and none for vehicle {me.id}")
    if not min(reach, *lags, *limits) > 0:
        raise ValueError("`reach`, `lags` and `limits` must be above 0")
    if me.position.up < 1:
        await me.takeoff(20)

    result: dict[str, float] = {}
    # The end of the run cancels the agent, which may still return its result.
    with contextlib.suppress(asyncio.CancelledError):
        async for own, neighbours in me.use(StateFeed).frames(feed or FeedSettings(own=True)):
            point, motion = point_ahead(own, reach)
            errors, push = [], Vec3()
            for other, state in neighbours.items():
                if other <= len(slots):
                    their_point, their_motion = point_ahead(state, reach)
                    errors.append((point - slots[me.id - 1]) - (their_point - slots[other - 1]))
                    push -= errors[-1] * kp + (motion - their_motion) * kv
            if errors:
                result["error"] = round(max(error.norm() for error in errors), 4)
                me.record("error", result["error"])
            else:
                push = (cruise - motion) * kv

            speed, turn, climb = (
                max(-limit, min(limit, command))
                for command, limit in zip(linearise(own, push, reach, lags), limits, strict=True)
            )
            # The sideways part bends a helicopter's path as its nose turns. A unicycle needs none.
            sideways = lags[0] * forward_speed(own) * own.turn_rate
            velocity = complex(speed, sideways) * cmath.rect(1, me.heading)
            me.set_velocity((velocity.imag, velocity.real, climb), yaw_rate=turn)
    return result


def point_ahead(state: State, reach: float) -> tuple[Vec3, Vec3]:
    """Where the point is, and its velocity."""
    arm = cmath.rect(reach, state.heading)
    swing = arm * 1j * state.turn_rate
    return state.position + Vec3(arm.imag, arm.real), state.velocity + Vec3(swing.imag, swing.real)


def forward_speed(state: State) -> float:
    return state.velocity.dot((math.sin(state.heading), math.cos(state.heading), 0))


def linearise(
    state: State, push: Vec3, reach: float, lags: tuple[float, float, float]
) -> tuple[float, float, float]:
    """The commanded speed, yaw rate and climb rate that accelerate the point by `push`."""
    speed, turn = forward_speed(state), state.turn_rate
    along = complex(push.north, push.east) * cmath.rect(1, -state.heading)
    return (
        speed + lags[0] * (along.real + reach * turn**2),
        turn + lags[1] * (along.imag - speed * turn) / reach,
        state.velocity.up + lags[2] * push.up,
    )
