"""One vehicle of the backend: its simulator, its inner loops, and what can go wrong with them."""

import math

from skyshoal import BackendError
from skyshoal.backend import Command, Phase, VehicleContext
from skyshoal.scenario import VehicleSpec
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.cockpit import Cockpit
from skyshoal_sim_xplane.codec import Pose
from skyshoal_sim_xplane.connection import FRAME_PERIOD, PAUSED, VERSION, Connection
from skyshoal_sim_xplane.controls import Controls, Dials
from skyshoal_sim_xplane.fixed_wing import FixedWing
from skyshoal_sim_xplane.helicopter import Helicopter
from skyshoal_sim_xplane.loops import AIRBORNE, Flight, InnerLoops
from skyshoal_sim_xplane.settings import XPlaneSettings

_AIRSPEED = "sim/flightmodel/position/indicated_airspeed"
_CRASHED = "sim/flightmodel2/misc/has_crashed"
_LOCKSTEP_FPS = "skyshoal/standin/lockstep_fps"
_NEAR_DEGREES = 5e-5


class Aircraft:
    flight: Flight

    def __init__(
        self, spec: VehicleSpec[XPlaneSettings], connection: Connection, context: VehicleContext
    ) -> None:
        self.spec, self.connection, self._context = spec, connection, context
        own = self._settings = spec.settings
        self._is_helicopter = own.aircraft == "helicopter"
        self.loops: InnerLoops = (
            Helicopter(own.helicopter) if self._is_helicopter else FixedWing(own.fixed_wing)
        )
        self.raw: Controls | None = None
        self.dead = False
        self._faults: dict[str, int] = {}
        """For how many steps in a row each fault has lasted."""
        self._warned: set[str] = set()
        self._poses = self._flown = 0

    @property
    def pose(self) -> Pose:
        assert self.connection.pose
        return self.connection.pose

    @property
    def phase(self) -> Phase:
        if self.dead:
            return Phase.DEAD
        if self.raw:
            return Phase.ACTIVE if self.pose.height > AIRBORNE else Phase.ARMED
        return self.loops.phase

    @property
    def dials(self) -> Dials:
        pose = self.pose
        rates = pose.roll_rate, pose.pitch_rate, pose.yaw_rate
        return Dials(pose.roll, pose.pitch, *rates, self.airspeed)

    @property
    def airspeed(self) -> float:
        return self.connection.values.get(_AIRSPEED, 0) * codec.KNOT

    def connect(self) -> None:
        """Returns once the simulator reports."""
        connection, own = self.connection, self._settings
        connection.watch([VERSION, PAUSED, FRAME_PERIOD, _AIRSPEED, _CRASHED], own.rate)
        connection.watch([_LOCKSTEP_FPS] * own.clocked, own.rate)
        # Twice the rate that is used, so that each step finds a fresh one.
        connection.watch_pose(2 * own.rate, own.output == "data")
        connection.wait_until(lambda: connection.pose and connection.values, connection.silence)
        if own.clocked and connection.values.get(_LOCKSTEP_FPS) != own.rate:
            raise BackendError(
                f"{connection.name} cannot be clocked. Remove `lockstep`, or start a stand-in with "
                f"`skyshoal xplane-standin --lockstep --fps {own.rate}`."
            )

    def take_controls(self) -> None:
        """Leaves the aircraft on the ground at its start."""
        connection, own = self.connection, self._settings
        connection.wait_until(lambda: not connection.values.get(PAUSED), self._paused)
        self._cockpit = Cockpit(connection, self._is_helicopter, own.rate)
        self._cockpit.take()
        if own.place:
            # X-Plane reports the ground's height only under the aircraft, so it is placed twice.
            self.place(self._context.plan.origin.alt)
            self.await_placing()
            self.place(self.ground)
            self.await_placing()

    @property
    def ground(self) -> float:
        """The altitude at which it would rest."""
        return self.pose.altitude - self.pose.height

    def place(self, altitude: float, aloft: bool = False) -> None:
        lat, lon, _ = map(float, to_geodetic(self._context.plan.origin, *self.spec.position))
        self._put = Pose(lat, lon, altitude, 0, self.spec.heading, 0, 0)
        lever = self._settings.helicopter.hover_collective * aloft
        self._cockpit.move(self.loops.parked()._replace(collective=lever))
        # Sent twice, since X-Plane takes the first one's ground height from the old place.
        for _ in range(2):
            self.connection.send(codec.place(0, self._put, hold=False))
        self._poses = self.connection.poses

    def await_placing(self, aloft: bool = False) -> None:
        connection, put = self.connection, self._put
        # The next poses to arrive may have been sent before the move.
        seen = self._poses + (0 if connection.lockstep else 2)

        def arrived() -> bool:
            pose = self.pose
            miss = math.hypot(pose.lat - put.lat, math.remainder(pose.lon - put.lon, 360))
            high_enough = not aloft or pose.altitude > (put.altitude + self.ground) / 2
            return connection.poses > seen and miss < _NEAR_DEGREES and high_enough

        connection.wait_until(arrived, self._unmoved)

    def obey(self, command: Command) -> None:
        if self.raw:
            self.raw = None
            self.loops.resume(self.flight)
        if reason := self.loops.objection(command):
            self._context.refuse(self.spec.id, reason)
        else:
            self.loops.obey(command, self.flight)

    def fly(self) -> None:
        """The loops stop while the simulator is paused, or their integrals would wind up."""
        self._flown += 1
        if self.dead or self.raw:
            self._cockpit.move(self.raw or Controls())
        elif not self._faults.get("silent") and not self._faults.get("paused"):
            self._cockpit.move(self.loops.step(self.flight, 1 / self._settings.rate))
            for what in self.loops.cuts:
                self._warn(what, f"{what} was cut to the vehicle's limits")

    def check(self) -> None:
        connection, timeout = self.connection, self._settings.timeout
        silent, self._poses = connection.poses == self._poses, connection.poses
        if self._lasts("silent", silent, timeout):
            raise connection.silence()
        if self._lasts("paused", connection.values.get(PAUSED), timeout):
            raise self._paused()
        ignored = None if silent else self._cockpit.ignored()
        if ignored and self._faults.get("ignored", 0) % self._settings.rate == 1:
            connection.renew()  # loading an aircraft clears the overrides
        if not silent and self._lasts("ignored", ignored, timeout):
            raise self._cockpit.deaf(str(ignored))
        if not self.dead and connection.values.get(_CRASHED):
            self.kill()
            self._warn("crash", "the aircraft crashed")
            self._context.disable(self.spec.id, "the aircraft crashed")
        self._check_frame_rate()
        self._check_lift_off()

    def kill(self) -> None:
        self.dead, self.raw = True, None

    def _check_frame_rate(self) -> None:
        rate, period = self._settings.rate, self.connection.values.get(FRAME_PERIOD, 0)
        if period > 0 and self._flown % rate == 0:
            self._context.record(self.spec.id, "frame_rate", 1 / period)
        if self._lasts("slow", period * rate > 1.05, 1):
            self._warn(
                "slow",
                f"{self.connection.name} makes {1 / period:.0f} frames a second, and {rate} are "
                "needed. Lower the sliders in Settings > Graphics.",
            )

    def _check_lift_off(self) -> None:
        target = self.loops.target
        rising = self.phase == Phase.ACTIVE and target and target.up > self.flight.up + AIRBORNE
        stuck = rising and self.pose.height < AIRBORNE
        if self._lasts("stuck", stuck, self.loops.lift_off_time):
            self.loops.obey(Command(self.spec.id, "land"), self.flight)
            self._context.refuse(
                self.spec.id,
                f"the aircraft in {self.connection.name} does not leave the ground. Check that "
                "'Start with engines running' is on in Flight Configuration > Customize, and that "
                f"it is a {self._settings.aircraft}, as `aircraft` says.",
            )

    def _lasts(self, fault: str, present: object, seconds: float) -> bool:
        self._faults[fault] = self._faults.get(fault, 0) + 1 if present else 0
        return self._faults[fault] > seconds * self._settings.rate

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._context.log(text, self.spec.id, "WARNING")

    def _paused(self) -> BackendError:
        return BackendError(
            f"{self.connection.name} is paused. Press P or choose Flight > Toggle Pause, and close "
            "any menu or settings window."
        )

    def _unmoved(self) -> BackendError:
        return BackendError(
            f"{self.connection.name} did not move its aircraft to the scenario's position. Start "
            "the flight near `origin`, raise `timeout` to let scenery load, or set place = false."
        )
