"""A fixed wing's inner loops: bank for course, pitch for climb, throttle for airspeed."""

import cmath
import math

from skyshoal.backend import Abilities, Command, Phase
from skyshoal_sim_xplane.controls import Controls
from skyshoal_sim_xplane.loops import (
    AIRBORNE,
    GRAVITY,
    Flight,
    InnerLoops,
    clip,
    pace,
    turn_between,
)
from skyshoal_sim_xplane.settings import FixedWingGains

_STEEPEST_PITCH = 0.25
_FLARE_HEIGHT = 3.0
_TOUCHDOWN_SPEED = 0.4


class FixedWing(InnerLoops):
    """It circles its target, and takes off and lands straight ahead."""

    lift_off_time = 90.0

    def __init__(self, gains: FixedWingGains) -> None:
        super().__init__()
        self._gains = gains
        self._radius = gains.speed**2 / (GRAVITY * math.tan(gains.bank))

    def abilities(self) -> Abilities:
        gains = self._gains
        return Abilities(
            cruise_speed=gains.speed,
            top_speed=gains.max_speed,
            least_speed=gains.min_speed,
            acceleration=1.0,
            turn_radius=self._radius,
            arrival_radius=1.5 * self._radius,
            arrival_height=1.0,
            arrival_speed=math.inf,
            climb=gains.climb,
            descent=gains.climb,
        )

    def objection(self, command: Command) -> str | None:
        least = self._gains.min_speed
        if command.action == "velocity" and math.hypot(*command.target[:2]) < least:
            return f"a fixed wing cannot fly slower than {least:g} m/s"
        if command.action == "velocity" and command.rate:
            return "a fixed wing points where it flies, so it takes no yaw rate"
        return super().objection(command)

    def engage(self, flight: Flight) -> None:
        self._runway = flight.pose.heading
        self._level_pitch, self._power = 0.08, 0.6

    def stopping_point(self, flight: Flight) -> complex:
        return flight.place

    def parked(self) -> Controls:
        return Controls(brake=1)

    def fly(self, flight: Flight, dt: float) -> Controls:
        gains, pose = self._gains, flight.pose
        landing, low = self.phase == Phase.LANDING, pose.height < AIRBORNE
        if pose.height > _FLARE_HEIGHT:
            self._runway = pose.heading
        if low and flight.airspeed < gains.min_speed * (0.85 if landing else 1):
            return self._roll_along(flight, landing)
        turn, climb, speed = self._guide(flight)
        # Bank less when low or slow: a wing tip would touch, or the wing would stall.
        margin = min(pose.height / 5, (flight.airspeed / gains.min_speed - 0.8) / 0.3, 1)
        bank = clip(gains.course_p * turn, gains.bank * max(margin, 0))
        if not landing:
            climb = min(climb, 0.5 * (flight.airspeed - 0.85 * gains.min_speed))
        error = climb - pose.v_up
        self._level_pitch = clip(self._level_pitch + gains.climb_i * error * dt, _STEEPEST_PITCH)
        # A bank needs more lift, which the integral alone would find only after losing height.
        pitch = self._level_pitch + gains.climb_p * error + 0.25 * (1 / math.cos(bank) - 1)
        slow = speed - flight.airspeed
        self._power = min(max(self._power + gains.speed_i * clip(slow, 2) * dt, 0), 1)
        throttle = min(max(self._power + gains.speed_p * slow + 0.1 * climb, 0), 1)
        coordinated = GRAVITY * math.sin(pose.roll) / max(flight.airspeed, gains.min_speed)
        yaw = self._steer(flight) if low else clip(gains.yaw_d * (coordinated - pose.yaw_rate), 1)
        elevator = gains.pitch_p * (clip(pitch, _STEEPEST_PITCH) - pose.pitch)
        return Controls(
            clip(elevator - gains.pitch_d * pose.pitch_rate, 1),
            self._bank_to(bank, flight),
            yaw,
            throttle=0 if landing and pose.height < _FLARE_HEIGHT / 2 else throttle,
        )

    def _guide(self, flight: Flight) -> tuple[float, float, float]:
        """The change of course, the climb rate and the airspeed that it wants."""
        gains, course = self._gains, cmath.phase(flight.velocity)
        if self.phase == Phase.LANDING:
            sink = min(max(0.2 * flight.pose.height, _TOUCHDOWN_SPEED), gains.climb)
            return 0, -sink, gains.min_speed
        if self.target is None:
            wanted = complex(self.velocity.north, self.velocity.east)
            self.note_cut("a velocity", wanted, gains.max_speed)
            self.note_cut("a velocity", self.velocity.up, gains.climb)
            speed = flight.airspeed + abs(wanted) - abs(flight.velocity)
            speed = min(max(speed, gains.min_speed), gains.max_speed)
            climb = clip(self.velocity.up, gains.climb)
            return turn_between(course, cmath.phase(wanted)), climb, speed
        offset = complex(self.target.north, self.target.east) - flight.place
        # The aim swings from the target to the circle's tangent over the last two radii.
        aside = min(max(2 - abs(offset) / self._radius, 0), 2) * math.pi / 2
        rise = self.target.up - flight.up
        # Circling, or still near the ground, it makes straight for the height.
        on_the_line = not aside and (rise < 0 or flight.pose.height > _FLARE_HEIGHT)
        gain = min(gains.height_p, pace(flight, offset)) if on_the_line else gains.height_p
        climb = clip(gain * rise, self.vertical_limit(rise, gains.climb))
        return turn_between(course, cmath.phase(offset) - aside), climb, self.rate or gains.speed

    def _roll_along(self, flight: Flight, stopping: bool) -> Controls:
        if stopping and abs(flight.velocity) < 0.2:
            self.phase = Phase.PARKED
        wings_level, rudder = self._bank_to(0, flight), self._steer(flight)
        return Controls(0, wings_level, rudder, throttle=float(not stopping), brake=0.6 * stopping)

    def _bank_to(self, bank: float, flight: Flight) -> float:
        gains, pose = self._gains, flight.pose
        return clip(gains.roll_p * (bank - pose.roll) - gains.roll_d * pose.roll_rate, 1)

    def _steer(self, flight: Flight) -> float:
        gains, pose = self._gains, flight.pose
        error = turn_between(pose.heading, self._runway)
        return clip(gains.yaw_p * error - gains.yaw_d * pose.yaw_rate, 1)
