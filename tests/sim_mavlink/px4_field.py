"""Real PX4 SITL on a flying field, with the link of a real vehicle and a second for the pilot."""

from unittest import mock

import numpy as np
from copters import ORIGIN, SET_MODE, Sitl
from field import Field

from skyshoal_sim_mavlink import px4_launch
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.link import Link
from skyshoal_sim_mavlink.physics import Quadrotors
from skyshoal_sim_mavlink.px4_lockstep import Px4Lockstep
from skyshoal_sim_mavlink.px4_sensors import Sensors
from skyshoal_sim_mavlink.px4_sitl import Px4Settings

POSITION, OFFBOARD, STABILIZED = 3 << 16, 6 << 16, 7 << 16
HOLD, RETURN, LAND = (4 << 16 | sub << 24 for sub in (3, 5, 6))
STREAMS = {"none": "-m custom", "onboard": "-m onboard", "normal": ""}


class Px4Sitl(Sitl):
    """`streams` is PX4's name for a set of them. Its heartbeats come once a second, as in life."""

    def __init__(self, parameters, folder, cleanup, streams="none"):
        station = px4_launch.TerminalPort()
        cleanup.callback(station.close)
        links = (
            f"mavlink start -d {{port}} -b 921600 -Z {STREAMS[streams]}\n"
            f"mavlink start -d {station.path} -b 921600 -Z -m custom\n"
            f"mavlink stream -d {station.path} -s HEARTBEAT -r 25"
        )
        settings = Px4Settings(loop_rate=50, parameters=parameters)
        with mock.patch.object(px4_launch, "_LINK", links):
            launched = px4_launch.launch(1, settings, folder, cleanup)
        self.read, self.write = launched.mavlink.read, launched.mavlink.write
        self.station = Link(station)
        self._physics = Quadrotors(np.zeros(1), np.zeros((3, 1)), 1 / 50)
        sensors = Sensors(self._physics, ORIGIN, np.zeros((1, 3)), [1])
        lockstep = Px4Lockstep([launched], self._physics, sensors)
        cleanup.callback(lockstep.close)
        lockstep.start()
        self.advance = lockstep.advance


class Px4Field(Field):
    brake, land, rtl, manual = HOLD, LAND, RETURN, STABILIZED
    _seen = None, False

    def choose(self, mode):
        self.as_pilot(long_command(SET_MODE, 1, mode >> 16 & 255, mode >> 24))

    def undid(self, chosen):
        # Once it has landed and disarmed, it goes back to its earlier mode by itself.
        return self.mode != chosen and (self.armed or chosen not in (LAND, RETURN))

    def advance(self):
        super().advance()
        for message in self.copter.station.receive():
            if message.get_type() == "HEARTBEAT":
                self._seen = message.custom_mode, message.base_mode >= 128
        self.mode, self.armed = self._seen
