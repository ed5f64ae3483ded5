"""The settings of ArduPilot's simulator, and the command and parameters that they come to."""

import math
import shutil
from pathlib import Path
from typing import Literal

import attrs

from skyshoal import Vec3
from skyshoal.backend import SettingError, setting
from skyshoal.hooks import Finding
from skyshoal_sim_mavlink.parameter_files import NAME, Fitted, fit
from skyshoal_sim_mavlink.physics import HOVER_THRUST
from skyshoal_sim_mavlink.settings import FleetSettings

INSTALL = (
    "Build SITL as https://ardupilot.org/dev/docs/building-the-code.html describes, and put its "
    "programs on PATH or name one with the `binary` setting."
)

MODELS = {"copter": "x", "plane": "plane", "rover": "rover", "sub": "vectored"}

_COMMON = {
    "BATT_MONITOR": 4,
    "LOG_BACKEND_TYPE": 0,
    "SIM_BARO_RND": 0,
    # The arming checks take an accelerometer with no offset and no scale for uncalibrated.
    **{f"INS_ACC{n}OFFS_{axis}": 0.001 for n in ("", "2") for axis in "XYZ"},
    **{f"INS_ACC{n}SCAL_{axis}": 1.001 for n in ("", "2") for axis in "XYZ"},
    # The offsets that the simulated compasses have.
    **{
        f"COMPASS_OFS{n}_{axis}": offset
        for n in ("", "2", "3")
        for axis, offset in zip("XYZ", (5, 13, -18), strict=True)
    },
}
_ONE_OF_EACH_SENSOR = {
    **{"SIM_IMU_COUNT": 1, "INS_ENABLE_MASK": 1, "EK3_IMU_MASK": 1, "SIM_BARO_COUNT": 1},
    **{f"SIM_MAG{n}_DEVID": 0 for n in range(2, 9)},
    **{f"INS_ACC2{kind}_{axis}": 0 for kind in ("OFFS", "SCAL") for axis in "XYZ"},
    **{"INS_FAST_SAMPLE": 0, "TERRAIN_ENABLE": 0},
}
"""Outside physics would give the spares the same readings, and each costs time."""
# There is no pilot, so each has the failsafes for losing one switched off.
_BY_VEHICLE: dict[str, dict[str, float]] = {
    "copter": {
        **{"FRAME_CLASS": 1, "FRAME_TYPE": 1, "FS_THR_ENABLE": 0},
        **{"MOT_THST_HOVER": HOVER_THRUST, "ATC_RAT_YAW_P": 0.3},
    },
    "plane": {
        **{"THR_FAILSAFE": 0, "RTL_AUTOLAND": 3, "LAND_DISARMDELAY": 3, "INS_GYR_CAL": 0},
        **{"AIRSPEED_CRUISE": 22, "AIRSPEED_MIN": 10, "AIRSPEED_MAX": 30, "ARSPD_USE": 1},
        **{"WP_LOITER_RAD": 80, "ROLL_LIMIT_DEG": 60, "NAVL1_PERIOD": 15},
        **{"RLL_RATE_P": 0.3, "RLL_RATE_I": 0.25, "RLL_RATE_FF": 0.24, "RLL_RATE_D": 0.017},
        **{"PTCH_RATE_P": 0.15, "PTCH_RATE_I": 0.11, "PTCH_RATE_FF": 0.6, "PTCH_RATE_D": 0.007},
        **{"SERVO3_MIN": 1000, "SERVO3_MAX": 2000},
    },
    "rover": {
        **{"FS_THR_ENABLE": 0, "CRUISE_SPEED": 5, "CRUISE_THROTTLE": 30, "WP_SPEED": 5},
        **{"ATC_SPEED_P": 0.1, "ATC_STR_RAT_FF": 0.75},
        **{f"SERVO{n}_{end}": pwm for n in (1, 3) for end, pwm in (("MIN", 1000), ("MAX", 2000))},
    },
    "sub": {
        **{
            "FS_PILOT_INPUT": 0,
            "FS_GCS_ENABLE": 0,
            "BARO_EXT_BUS": 1,
            "PSC_POSXY_P": 2.5,
            "PSC_POSZ_P": 3,
        },
        **{"PSC_VELXY_P": 5, "PSC_VELXY_I": 0.5, "PSC_VELXY_D": 0.8, "PSC_VELZ_P": 8},
        **{"PSC_ACCZ_P": 2, "PSC_ACCZ_I": 4, "PSC_ACCZ_FF": 0.75},
    },
}
_CESSNA = {
    **{"AIRSPEED_MIN": 30, "AIRSPEED_CRUISE": 45, "AIRSPEED_MAX": 60, "SCALING_SPEED": 45},
    **{"GROUND_STEER_ALT": 5, "TKOFF_ROTATE_SPD": 28, "TKOFF_LVL_PITCH": 8, "TKOFF_DIST": 2000},
    **{"ROLL_LIMIT_DEG": 35, "PTCH_LIM_MAX_DEG": 12, "TECS_CLMB_MAX": 3, "TRIM_THROTTLE": 65},
    **{"WP_LOITER_RAD": 450, "NAVL1_PERIOD": 30, "RLL2SRV_TCONST": 1, "PTCH2SRV_TCONST": 1},
    **{"RLL_RATE_FF": 0.6, "PTCH_RATE_FF": 1.2, "PTCH_RATE_P": 0.6, "PTCH_RATE_I": 0.6},
}
"""X-Plane starts in a Cessna 172, which the speeds and gains of a model aircraft do not fly."""


@attrs.frozen
class ArduPilotSettings(FleetSettings):
    vehicle: Literal["copter", "plane", "rover", "sub"] = setting("copter", "The firmware.")
    physics: Literal["auto", "lockstep", "sitl", "xplane"] = setting(
        "auto",
        "Ours in lockstep, which is for copters; or on the wall clock, SITL's own or X-Plane's. "
        "`auto` is lockstep where it can be.",
    )
    model: str | None = setting(None, "With SITL's own physics, its `--model`, such as `hexa`.")
    binary: Path | None = setting(None, "The SITL program. Default: `arducopter` etc. on PATH.")
    loop_rate: Literal[50, 100, 200, 400] = setting(
        400, "In lockstep, control loops a second. 50 or 100 suits swarms."
    )
    wind: Vec3 = setting(Vec3(), "The air's velocity.")
    parameters: dict[str, float] = setting(dict, "ArduPilot parameters, by name.")
    parameter_file: Path | None = setting(None, "A `.parm` file, which `parameters` overrides.")

    def __attrs_post_init__(self) -> None:
        if self.physics == "lockstep" and (self.vehicle != "copter" or self.model):
            raise SettingError("physics", 'lockstep flies only our own quadrotor. Use "sitl".')
        if self.physics == "xplane" and (self.model or self.wind != Vec3()):
            raise SettingError("physics", "X-Plane sets the aircraft and the wind itself")
        if self.loop_rate != 400 and self.source != "lockstep":
            raise SettingError("loop_rate", "is for lockstep. Set the parameter SCHED_LOOP_RATE.")
        for name, value in self.parameters.items():
            if not NAME.fullmatch(name.upper()) or not math.isfinite(value):
                raise SettingError("parameters", f"{name!r} = {value} is not a valid parameter")
            if name.upper() == "SCHED_LOOP_RATE" and self.source == "lockstep":
                raise SettingError("parameters", "use the setting `loop_rate` for SCHED_LOOP_RATE")

    @property
    def source(self) -> str:
        """`physics`, with `auto` decided."""
        if self.physics != "auto":
            return self.physics
        return "lockstep" if self.vehicle == "copter" and not self.model else "sitl"


def find_binary(settings: ArduPilotSettings) -> Path:
    wanted = settings.binary or f"ardu{settings.vehicle}"
    if not (found := shutil.which(wanted)):
        problem = "is not a program" if settings.binary else "is not on PATH"
        raise SettingError("binary", f"{wanted} {problem}. {INSTALL}")
    return Path(found).absolute()


def doctor() -> Finding:
    found = [name for vehicle in MODELS if shutil.which(name := f"ardu{vehicle}")]
    if not found:
        return Finding(False, "arducopter is not on PATH", INSTALL)
    return Finding(True, ", ".join(found))


def from_file(settings: ArduPilotSettings) -> Fitted:
    model = "xplane" if settings.source == "xplane" else settings.model or MODELS[settings.vehicle]
    chosen = {name.upper(): value for name, value in settings.parameters.items()}
    return fit(settings.parameter_file, model, chosen)


def parameters(settings: ArduPilotSettings) -> dict[str, float]:
    values: dict[str, float] = {**_COMMON, **_BY_VEHICLE[settings.vehicle]}
    if settings.source == "sitl" and settings.wind != Vec3():
        east, north, up = settings.wind
        values |= {
            "SIM_WIND_SPD": settings.wind.norm(),
            "SIM_WIND_DIR": math.degrees(math.atan2(-east, -north)) % 360,
            "SIM_WIND_DIR_Z": math.degrees(math.atan2(up, math.hypot(east, north))),
            "SIM_WIND_T": 1,  # the same at every height
        }
    if settings.source != "sitl":
        values |= _ONE_OF_EACH_SENSOR
    if settings.source == "xplane" and settings.vehicle == "plane":
        values |= _CESSNA
    if settings.source == "lockstep":
        # The takeoff's throttle rises by the same amount each loop, whatever the loop rate.
        values["TKOFF_SLEW_TIME"] = 2 * settings.loop_rate / 400
    values |= from_file(settings).values
    if settings.source == "lockstep":
        # The mask tells SITL which outputs draw current.
        values |= {"SCHED_LOOP_RATE": settings.loop_rate, "SIM_VIB_MOT_MASK": 0b1111}
    return values | {name.upper(): value for name, value in settings.parameters.items()}
