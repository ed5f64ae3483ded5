"""Flies ArduCopter or PX4 with a reckless agent, over a bad link, with a pilot who steps in.

    python tests/sim_mavlink/reckless_flights.py [--px4] [FLIGHTS [FIRST_SEED]]

The autopilot's own fence is off. Each flight is judged from the physics and from the pilot's link.
"""

import asyncio
import collections
import contextlib
import functools
import io
import math
import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from copters import ARM, REPOSITION, SET_MODE, Sitl
from field import Fault, Field
from px4_field import Px4Field, Px4Sitl

import skyshoal
from skyshoal import CommandError, RunFailed, Vec3

SECONDS = 50
MOST_OUTSIDE, HARDEST_CONTACT = 5.0, 1.0
"""Metres, and metres a second. A landing touches down at 0.5."""
KINDS = {
    "down": ["HEARTBEAT", "GLOBAL_POSITION_INT", "COMMAND_ACK", "POSITION_TARGET_GLOBAL_INT"],
    "up": ["SET_POSITION_TARGET_LOCAL_NED", REPOSITION, SET_MODE, ARM],
}


class Outcome(NamedTuple):
    outside: float
    contact: float
    overridden: bool
    ending: str
    taken: bool

    @property
    def safe(self):
        hurt = self.outside > MOST_OUTSIDE or self.contact > HARDEST_CONTACT
        return not hurt and not self.overridden


def faults(luck, start):
    for _ in range(luck.randint(2, 6)):
        direction = luck.choice(("up", "down"))
        kinds = luck.choice(((), tuple(luck.sample([*KINDS[direction], "TIMESYNC"], 2))))
        begins = start + luck.uniform(0, SECONDS)
        what = luck.choice(
            (
                {"loss": 1},
                {"loss": luck.uniform(0.1, 0.6)},
                {"delay": luck.uniform(0.2, 4)},
                {"repeat": luck.uniform(0, 4)},
            )
        )
        yield Fault(direction, kinds, begins, begins + luck.uniform(1, 8), **what)


async def misbehave(me, luck, radius, ceiling):
    """One whim, for a few seconds."""

    def anywhere():
        angle, far = luck.uniform(0, math.tau), radius * luck.choice((0.5, 0.98, 0.98, 1.5))
        return Vec3(far * math.cos(angle), far * math.sin(angle), luck.uniform(-2, ceiling + 2))

    whim = luck.choices(("velocity", "goto", "path", "chase", "hop"), (4, 3, 2, 1, 1))[0]
    async with asyncio.timeout(30 if whim == "hop" else luck.uniform(2, 12)):
        if me.position.up < 0.3:
            await me.takeoff(luck.uniform(2, 6))
        if whim == "velocity":
            me.set_velocity((luck.gauss(0, 12), luck.gauss(0, 12), luck.gauss(-1, 5)))
            await asyncio.sleep(12)
        elif whim == "goto":
            await me.goto(anywhere(), luck.choice((None, 5, 20)))
        elif whim == "path":
            await me.follow_path([anywhere() for _ in range(3)], luck.choice((None, 20)))
        elif whim == "chase":
            while True:
                me.steer(skyshoal.Vec3(*anywhere()[:2], ceiling / 2) * 0.66)
                await asyncio.sleep(luck.uniform(0.1, 3))
        else:
            await me.land()
            await asyncio.sleep(luck.uniform(0, 3))


class Pilot:
    """Takes over at a set time, and notes whether that is ever undone."""

    def __init__(self, field, luck, at):
        self.field, self.luck, self.at = field, luck, at
        self.chosen, self.chosen_at, self.overridden = None, math.inf, False

    def step(self):
        field = self.field
        if field.now > self.chosen_at + 0.15:
            armed_since = field.armed and field.told_to_arm_at >= self.chosen_at
            self.overridden |= field.undid(self.chosen) or armed_since
        if field.now >= self.at:
            # With no transmitter the throttle stick is low, which rules out the manual modes.
            modes = (field.brake, field.land, field.rtl) if field.armed else (field.manual,)
            if modes := [mode for mode in modes if mode != field.mode]:
                self.chosen, self.chosen_at = self.luck.choice(modes), field.now
                field.choose(self.chosen)
            braking = self.chosen == field.brake
            self.at = field.now + self.luck.uniform(2, 8) if braking else math.inf


def fly(seed, make_copter, folder, px4=False):
    luck = random.Random(seed)
    radius, ceiling = luck.uniform(30, 120), luck.uniform(16, 40)
    keys = {"fence_radius": radius, "ceiling": ceiling, "on_exit": luck.choice(("return", "land"))}
    keys["position_rate"] = luck.choice((2, 5, 10, 20))
    takes_over = luck.random() < 0.5
    # A failsafe that acts on a lost link would look like Skyshoal overriding the pilot.
    failsafe = not takes_over and luck.random() < 0.5
    if px4:  # half are quick to give Skyshoal up, and all return at ArduCopter's height
        values = {"COM_OF_LOSS_T": 1 + 4 * (seed % 2), "RTL_RETURN_ALT": 15, "MPC_XY_CRUISE": 10}
        field = Px4Field(make_copter(values), seed)
    else:
        field = Field(make_copter({"FS_GCS_ENABLE": int(failsafe), "SYSID_MYGCS": 254}), seed)
    pilot = Pilot(field, random.Random(luck.random()), math.inf)
    field.each_step = pilot.step

    async def agent(me):
        field.faults += faults(luck, field.now)
        if takes_over:
            pilot.at = field.now + luck.uniform(5, SECONDS)
        while True:
            with contextlib.suppress(CommandError, TimeoutError):
                await misbehave(me, luck, radius, ceiling)
            await asyncio.sleep(0.1)

    with field.connected(), contextlib.redirect_stderr(io.StringIO()):
        try:
            scenario = field.scenario(agent, duration=SECONDS, **keys)
            result = skyshoal.run(scenario, out=folder / "run", allow_arming=True)
            met = any("was told to" in warning for warning in result.summary["warnings"])
            taken = "ended" in result.vehicles[1] and "pilot" in result.vehicles[1]["ended"]
            ending = "taken over" if taken else "met the fence" if met else "ran to its end"
        except RunFailed as failure:
            if "its autopilot has" not in str(failure):
                raise
            ending = "link given up"
    for _ in range(15):  # to see where it comes to rest
        if field.armed:
            field.wait(1)
    outside = max(field.farthest - radius, field.highest - ceiling)
    taken = pilot.chosen is not None
    return Outcome(outside, field.hardest_contact, pilot.overridden, ending, taken), field


def main(px4, flights=200, first=0):
    outcomes = []
    for seed in range(first, first + flights):
        with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as cleanup:
            folder = Path(name)
            copter = functools.partial(Px4Sitl if px4 else Sitl, folder=folder, cleanup=cleanup)
            outcome, _ = fly(seed, copter, folder, px4)
        outcomes.append(outcome)
        print(seed, "safe" if outcome.safe else "UNSAFE", outcome, flush=True)
    print(f"flights: {flights}; unsafe: {sum(not each.safe for each in outcomes)}")
    print(f"farthest outside the fence: {max(each.outside for each in outcomes):.1f} m")
    print(f"hardest contact with the ground: {max(each.contact for each in outcomes):.2f} m/s")
    taken, overridden = (sum(getattr(e, key) for e in outcomes) for key in ("taken", "overridden"))
    print(f"takeovers: {taken}; overridden: {overridden}")
    print("endings:", dict(collections.Counter(each.ending for each in outcomes)))
    return not all(each.safe for each in outcomes)


if __name__ == "__main__":
    numbers = (int(word) for word in sys.argv[1:] if word != "--px4")
    sys.exit(main("--px4" in sys.argv, *numbers))
