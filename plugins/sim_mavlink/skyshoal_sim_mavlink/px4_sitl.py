"""The settings of PX4's simulator, and the parameters that they come to."""

import math
import re
import shutil
from pathlib import Path
from typing import Literal

import attrs

from skyshoal import Vec3
from skyshoal.backend import SettingError, setting
from skyshoal.hooks import Finding
from skyshoal_sim_mavlink.parameter_files import NAME, Fitted, read_parameter_file
from skyshoal_sim_mavlink.physics import HOVER_THRUST, THRUST_CURVE
from skyshoal_sim_mavlink.settings import FleetSettings

INSTALL = (
    "Build SITL as https://docs.px4.io/main/en/dev_setup/building_px4.html describes, and put its "
    "`bin` folder on PATH or name its `px4` with the `binary` setting."
)

_ROTORS = (1, 1), (-1, -1), (1, -1), (-1, 1)
_DEFAULTS: dict[str, float] = {
    # Our quadrotor.
    **{"MPC_THR_HOVER": HOVER_THRUST, "THR_MDL_FAC": THRUST_CURVE},
    **{f"CA_ROTOR{n}_PX": 0.2 * forward for n, (forward, _) in enumerate(_ROTORS)},
    **{f"CA_ROTOR{n}_PY": 0.2 * right for n, (_, right) in enumerate(_ROTORS)},
    # It has one of each sensor, with no delay, no bias and no vibration.
    "EKF2_GPS_DELAY": 0,
    **{"EKF2_MULTI_IMU": 0, "SENS_IMU_MODE": 1, "EKF2_MULTI_MAG": 0, "SENS_MAG_MODE": 1},
    **{"IMU_GYRO_FFT_EN": 0, "IMU_GYRO_CAL_EN": 0, "MBE_ENABLE": 0, "MC_AT_EN": 0},
    "SDLOG_BACKEND": 0,
    # Its simulated battery is only a timer, which would run down to half in a minute.
    "SIM_BAT_MIN_PCT": 100,
}
_SET_BY_US = {
    "IMU_INTEG_RATE": "Use the setting `loop_rate`",
    "IMU_GYRO_RATEMAX": "Use the setting `loop_rate`",
    "MAV_SYS_ID": "It is the vehicle's id",
    "SYS_AUTOSTART": "Only our own quadrotor is simulated",
}
_BEHAVIOUR = re.compile(r"(MPC(?!_THR)|NAV(?!_DLL)|RTL|GF|MIS|COM_(OF|OBL|DISARM|FAIL|LOW))_.*")
"""The parameters of a real vehicle that say how it behaves, and not what it is built of."""


@attrs.frozen
class Px4Settings(FleetSettings):
    binary: Path | None = setting(None, "PX4's SITL program. Default: `px4` on PATH.")
    loop_rate: Literal[50, 100, 250] = setting(
        250, "Control loops a second. 50 or 100 suits swarms."
    )
    wind: Vec3 = setting(Vec3(), "The air's velocity.")
    parameters: dict[str, float] = setting(dict, "PX4 parameters, by name.")
    parameter_file: Path | None = setting(
        None, "A `.params` file, whose limits and failsafes are used. `parameters` overrides it."
    )

    def __attrs_post_init__(self) -> None:
        for name, value in self.chosen.items():
            if not NAME.fullmatch(name) or not math.isfinite(value):
                raise SettingError("parameters", f"{name!r} = {value} is not a valid parameter")
            if name in _SET_BY_US:
                raise SettingError("parameters", f"{name} cannot be set. {_SET_BY_US[name]}.")

    @property
    def chosen(self) -> dict[str, float]:
        return {name.upper(): value for name, value in self.parameters.items()}


def find_binary(settings: Px4Settings) -> Path:
    wanted = settings.binary or "px4"
    if not (found := shutil.which(wanted)):
        problem = "is not a program" if settings.binary else "is not on PATH"
        raise SettingError("binary", f"{wanted} {problem}. {INSTALL}")
    binary = Path(found).resolve()
    for needed in (binary.with_name("px4-alias.sh"), scripts_of(binary) / "init.d-posix" / "rcS"):
        if not needed.exists():
            raise SettingError(
                "binary", f"{binary} cannot start without {needed}. Leave it where it was built."
            )
    return binary


def scripts_of(binary: Path) -> Path:
    return binary.parent.parent / "etc"


def doctor() -> Finding:
    found = shutil.which("px4")
    return Finding(True, found) if found else Finding(False, "px4 is not on PATH", INSTALL)


def from_file(settings: Px4Settings) -> Fitted:
    saved = read_parameter_file(settings.parameter_file) if settings.parameter_file else {}
    values = {name: value for name, value in saved.items() if _BEHAVIOUR.fullmatch(name)}
    return Fitted(values, sorted(saved.keys() - values.keys() - settings.chosen.keys()))


def parameters(settings: Px4Settings) -> dict[str, float]:
    rate = {"IMU_INTEG_RATE": settings.loop_rate}
    return _DEFAULTS | rate | from_file(settings).values | settings.chosen
