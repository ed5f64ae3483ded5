"""A helicopter's inner loops: position, then velocity, then attitude.

They follow a first-order model of each commanded rate, so that the aircraft answers with the lags
that a guidance law was designed for.
"""

import cmath
import math

from skyshoal.backend import Abilities, Phase
from skyshoal_sim_xplane.controls import Controls
from skyshoal_sim_xplane.loops import (
    AIRBORNE,
    GRAVITY,
    Flight,
    InnerLoops,
    clip,
    pace,
    shorten,
    turn_between,
)
from skyshoal_sim_xplane.settings import HelicopterGains

_STEEPEST_TILT = 0.4
_PLANNED = 2 / 3
"""The part of its acceleration that guidance counts on. The rest makes up for its lags."""
_TARGET_LAG = 0.4
"""Seconds. The settable lags apply to velocities only: long ones would overshoot a target."""
_COLLECTIVE_RATE = 0.25
"""Per second, on the ground. A sudden pull would slow the rotor and spin the fuselage."""
_TOUCHDOWN_SPEED = 0.4


class Helicopter(InnerLoops):
    lift_off_time = 20.0

    def __init__(self, gains: HelicopterGains) -> None:
        super().__init__()
        self._gains = gains

    def abilities(self) -> Abilities:
        gains = self._gains
        planned = _PLANNED * gains.acceleration
        return Abilities(
            cruise_speed=gains.speed,
            top_speed=gains.max_speed,
            acceleration=planned,
            climb=gains.climb,
            descent=gains.climb,
        )

    def engage(self, flight: Flight) -> None:
        self._model_velocity, self._model_climb = flight.velocity, flight.pose.v_up
        self._model_heading, self._model_turn = flight.pose.heading, 0.0
        self._expected, self._lean = flight.velocity, 0j
        """The lean is an acceleration, forward + i·right, against its own drag and tail rotor."""
        self._trim = [0.0, 0.0, 0.0]
        self._lift = self._gains.hover_collective
        self._collective = self._lift if flight.pose.height > AIRBORNE else 0.0

    def stopping_point(self, flight: Flight) -> complex:
        seconds = abs(flight.velocity) / self._gains.acceleration + 1
        return flight.place + flight.velocity * seconds

    def parked(self) -> Controls:
        return Controls(throttle=1)

    def fly(self, flight: Flight, dt: float) -> Controls:
        gains, pose = self._gains, flight.pose
        velocity, climb, turn = self._guide(flight)
        lags = (gains.speed_lag, gains.climb_lag, gains.turn_lag)
        speed_lag, climb_lag, turn_lag = lags if self.target is None else (_TARGET_LAG,) * 3
        speeding = shorten((velocity - self._model_velocity) / speed_lag, gains.acceleration)
        climbing = clip((climb - self._model_climb) / climb_lag, gains.acceleration)
        turning = (turn - self._model_turn) / turn_lag
        velocity = self._model_velocity + speeding * dt
        climb, turn = self._model_climb + climbing * dt, self._model_turn + turning * dt
        self.note_cut("a velocity", velocity, gains.max_speed)
        self.note_cut("a velocity", climb, gains.climb)
        self.note_cut("a yaw rate", turn, gains.turn_rate)
        self._model_velocity = shorten(velocity, gains.max_speed)
        self._model_climb, self._model_turn = clip(climb, gains.climb), clip(turn, gains.turn_rate)
        ahead = turn_between(pose.heading, self._model_heading + self._model_turn * dt)
        self._model_heading = pose.heading + clip(ahead, 0.5)

        # On its skids it cannot follow, and the integrals would wind up and tip it over.
        on_skids = pose.height < AIRBORNE and self._collective < 0.8 * self._lift
        learning = 0.0 if on_skids else dt
        to_body = cmath.rect(1, -pose.heading)
        # Correcting for the time that it takes to tilt would double the push, and oscillate.
        self._expected += (self._model_velocity - self._expected) * (dt / gains.tilt_lag)
        error = (self._expected - flight.velocity) * to_body
        self._lean = shorten(self._lean + gains.velocity_i * shorten(error, 1) * learning, 3)
        push = speeding * to_body + gains.velocity_p * error + self._lean
        tilt = shorten(push / GRAVITY, _STEEPEST_TILT)
        pulls = (
            gains.pitch_p * (-tilt.real - pose.pitch),
            gains.roll_p * (tilt.imag - pose.roll),
            gains.yaw_p * clip(ahead, 0.5),
        )
        dampers = (
            gains.pitch_d * pose.pitch_rate,
            gains.roll_d * pose.roll_rate,
            gains.yaw_d * (pose.yaw_rate - self._model_turn),
        )
        self._trim = [
            clip(trim + gains.attitude_i * pull * learning, 0.7)
            for trim, pull in zip(self._trim, pulls, strict=True)
        ]
        pitch, roll, yaw = (
            clip(trim + pull - damper, 1)
            for trim, pull, damper in zip(self._trim, pulls, dampers, strict=True)
        )
        self._move_collective(flight, dt, learning)
        return Controls(pitch, roll, yaw, self._collective, throttle=1)

    def _guide(self, flight: Flight) -> tuple[complex, float, float]:
        """The velocity, climb rate and yaw rate that it wants."""
        gains, pose = self._gains, flight.pose
        if self.target is None:
            velocity, climb = complex(self.velocity.north, self.velocity.east), self.velocity.up
            if self.rate is not None:
                return velocity, climb, self.rate
        else:
            offset = complex(self.target.north, self.target.east) - flight.place
            stoppable = math.sqrt(_PLANNED * gains.acceleration * abs(offset))
            rise = self.target.up - flight.up
            vertical = self.vertical_limit(rise, gains.climb)
            # On a steep line it goes no faster than it can climb or descend.
            keeping_up = vertical * abs(offset) / (abs(rise) + 1e-9)
            speed = min(self.rate or gains.speed, stoppable, max(keeping_up, 0.5))
            velocity = shorten(gains.position_p * offset, speed)
            climb = clip(rise * min(gains.position_p, pace(flight, offset)), vertical)
            if self.phase == Phase.LANDING:
                climb = -min(max(0.3 * pose.height, _TOUCHDOWN_SPEED), gains.climb / 2)
        # At speed it must face forward: the tail rotor cannot overcome the fin.
        facing = turn_between(pose.heading, cmath.phase(velocity)) * (abs(velocity) > 4)
        return velocity, climb, clip(0.5 * facing, gains.turn_rate / 2)

    def _move_collective(self, flight: Flight, dt: float, learning: float) -> None:
        gains, pose = self._gains, flight.pose
        error = self._model_climb - pose.v_up
        self._lift = min(max(self._lift + gains.climb_i * clip(error, 1) * learning, 0.05), 1)
        wanted = min(max(self._lift + gains.climb_p * error, 0), 1)
        if pose.height < AIRBORNE:
            resting = abs(pose.v_up) < 0.05 and self._model_climb < -0.9 * _TOUCHDOWN_SPEED
            if self.phase == Phase.LANDING and (resting or not learning):
                wanted = 0
                if self._collective == 0:
                    self.phase = Phase.PARKED
            wanted = self._collective + clip(wanted - self._collective, _COLLECTIVE_RATE * dt)
        self._collective = wanted
