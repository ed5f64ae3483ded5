"""The settings of the `xplane` backend. The gains' defaults suit the stand-in's aircraft."""

from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_sim_xplane.addresses import xplane_address


@attrs.frozen
class HelicopterGains:
    speed: float = setting(8.0, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(20.0, "Top speed.", above=0)
    acceleration: float = setting(1.5, "Limit on horizontal acceleration.", above=0, most=5)
    climb: float = setting(3.0, "Fastest climb or descent.", above=0)
    turn_rate: float = setting(0.6, "Fastest yaw, in rad/s.", above=0)
    speed_lag: float = setting(0.8, "Time constant of its answer to a velocity.", least=0.1)
    turn_lag: float = setting(0.5, "Time constant of its answer to a yaw rate.", least=0.1)
    climb_lag: float = setting(0.5, "Time constant of its answer to a climb rate.", least=0.1)
    position_p: float = setting(0.45, "Velocity per metre from the target.", above=0)
    velocity_p: float = setting(0.7, "Acceleration per m/s of error.", above=0)
    velocity_i: float = setting(0.12, "The same, of the error's integral.", least=0)
    tilt_lag: float = setting(0.45, "Seconds that the attitude loops take to answer.", least=0.1)
    pitch_p: float = setting(6.0, "Cyclic per radian of pitch error.", above=0)
    pitch_d: float = setting(2.6, "Cyclic per rad/s of pitch rate.", least=0)
    roll_p: float = setting(6.0, "Cyclic per radian of roll error.", above=0)
    roll_d: float = setting(1.6, "Cyclic per rad/s of roll rate.", least=0)
    yaw_p: float = setting(4.0, "Pedal per radian of heading error.", above=0)
    yaw_d: float = setting(3.0, "Pedal per rad/s of yaw rate error.", least=0)
    attitude_i: float = setting(0.3, "How fast cyclic and pedals trim, per second.", least=0)
    hover_collective: float = setting(0.6, "The collective that hovers.", above=0, most=1)
    climb_p: float = setting(0.1, "Collective per m/s of climb error.", above=0)
    climb_i: float = setting(0.06, "The same, of the error's integral.", least=0)

    def __attrs_post_init__(self) -> None:
        _check_order(self, "speed", "max_speed")


@attrs.frozen
class FixedWingGains:
    speed: float = setting(42.0, "Cruise airspeed, used when a command gives none.", above=0)
    max_speed: float = setting(55.0, "Top airspeed.", above=0)
    min_speed: float = setting(33.0, "Airspeed of rotation and of the approach.", above=0)
    climb: float = setting(2.5, "Fastest climb or descent.", above=0)
    bank: float = setting(0.55, "Steepest bank, in radians.", above=0, most=1.2)
    course_p: float = setting(1.5, "Bank per radian of course error.", above=0)
    height_p: float = setting(0.3, "Climb rate per metre of height error.", above=0)
    climb_p: float = setting(0.03, "Pitch per m/s of climb error.", above=0)
    climb_i: float = setting(0.012, "The same, of the error's integral.", least=0)
    pitch_p: float = setting(4.0, "Stick per radian of pitch error.", above=0)
    pitch_d: float = setting(1.0, "Stick per rad/s of pitch rate.", least=0)
    roll_p: float = setting(2.0, "Stick per radian of roll error.", above=0)
    roll_d: float = setting(0.4, "Stick per rad/s of roll rate.", least=0)
    yaw_p: float = setting(3.0, "Rudder per radian of heading error on the runway.", above=0)
    yaw_d: float = setting(1.0, "Rudder per rad/s of yaw rate error.", least=0)
    speed_p: float = setting(0.12, "Throttle per m/s of airspeed error.", above=0)
    speed_i: float = setting(0.02, "The same, of the error's integral.", least=0)

    def __attrs_post_init__(self) -> None:
        _check_order(self, "min_speed", "speed")
        _check_order(self, "speed", "max_speed")


def _check_order(gains: object, lower: str, upper: str) -> None:
    if getattr(gains, lower) > getattr(gains, upper):
        raise SettingError(lower, f"is over `{upper}`, {getattr(gains, upper):g}. Raise that too.")


@attrs.frozen
class XPlaneSettings:
    aircraft: Literal["helicopter", "fixed_wing"] = setting(
        "helicopter", "What is loaded in X-Plane, which decides the inner loops."
    )
    addresses: tuple[str, ...] = setting(
        (), "HOST or HOST:PORT of each vehicle's simulator. Default: one on this machine."
    )
    discover: bool = setting(False, "Find the simulators by their beacons.")
    standin: bool = setting(False, "Start a JSBSim stand-in for each vehicle.")
    lockstep: bool | None = setting(
        None, "Clock the stand-ins, so that the run is fast and repeats. Default: as `standin`."
    )
    bind: str | None = setting(
        None, "This machine's address on the simulators' LAN. Default: the one that faces them."
    )
    rate: int = setting(30, "States read and controls sent each second.", least=20, most=200)
    output: Literal["rpos", "data"] = setting(
        "rpos", "`data` reads DATA rows, whose positions come in steps of about half a metre."
    )
    place: bool = setting(True, "Move the aircraft to `position`, or take it where it stands.")
    show_others: bool = setting(True, "Show each simulator the other aircraft, up to 19.")
    timeout: float = setting(
        5.0, "Seconds of silence, pause or ignored controls that fail the run.", above=0
    )
    helicopter: HelicopterGains = setting(HelicopterGains, "Limits and gains of a helicopter.")
    fixed_wing: FixedWingGains = setting(FixedWingGains, "Limits and gains of a fixed wing.")

    @property
    def clocked(self) -> bool:
        return self.standin if self.lockstep is None else self.lockstep

    def __attrs_post_init__(self) -> None:
        sources = [key for key in ("addresses", "discover", "standin") if getattr(self, key)]
        if len(sources) > 1:
            raise SettingError(sources[0], f"cannot go with `{sources[1]}`. Remove one of them.")
        for address in self.addresses:
            try:
                xplane_address(address)
            except ValueError as error:
                raise SettingError("addresses", str(error)) from None
