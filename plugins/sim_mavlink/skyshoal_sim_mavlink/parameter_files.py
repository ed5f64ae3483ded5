"""Reads ArduPilot parameter files, and fits one from a real vehicle to the simulated one."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skyshoal.backend import SettingError

NAME = re.compile(r"[A-Z][A-Z0-9_]{0,15}")


def _families(*names: str) -> re.Pattern[str]:
    """`GPS` matches GPS_TYPE and GPS2_TYPE, and `FLTMODE` matches FLTMODE1."""
    return re.compile(rf"({'|'.join(' '.join(names).split())})\d*(_.*)?")


_ELECTRONICS = _families(
    # The board, its ports and its storage.
    "BRD CAN SERIAL NET DDS SR MAV SYSID TELEM SCHED FSTRATE FORMAT STAT SCR TERRAIN RTL_ALT_TYPE",
    "LOG_BACKEND_TYPE SIM_SPEEDUP SIM_RATE_HZ ARMING_MIS_ITEMS",
    # Sensors, their calibration, and the estimator's choice among them.
    "INS COMPASS BARO GND GPS AHRS EAHRS EK CUST_ROT FFT TCAL RNGFND PRX FLOW VISO BCN PLND",
    "ARSPD(?!_FBW) RPM TEMP WENC WRC WNDVN LEAK FS_LEAK ADSB AVD AIS DID",
    r"BATT(?!_CAPACITY|_\w+_MAH|_FS_\w+_ACT) ESC KDE EFI GEN ICE TRQ TRQD TKOFF_RPM",
    # The pilot's radio, without which these would forbid arming.
    "RC RCMAP RSSI FRSKY FLTMODE MODE TMODE BTN FS_THR THR_FAILSAFE FS_PILOT",
    # Payloads and displays.
    "MNT CAM GRIP CHUTE WINCH SPRAY LGR RELAY NTF OSD MSP VTX",
)
_AIRFRAME = _families("FRAME SERVO MOT(?!_SAFE) H")

_FRAMES = {
    **dict.fromkeys(("+", "quad", "copter"), (1, 0)),
    **{"x": (1, 1), "bfx": (1, 12), "djix": (1, 13), "cwx": (1, 14), "bfxrev": (1, 18)},
    **{"hexa": (2, 0), "hexax": (2, 1), "hexa-dji": (2, 13), "hexa-cwx": (2, 14)},
    **{"octa": (3, 0), "octa-dji": (3, 13), "octa-cwx": (3, 14)},
    **{"octa-quad": (4, 1), "octa-quad-cwx": (4, 14), "y6": (5, 10), "dodeca-hexa": (12, 1)},
    **{"deca": (14, 0), "deca-cwx": (14, 14)},
}
"""FRAME_CLASS and FRAME_TYPE of SITL's multirotor models. Our own quadrotor is an `x`."""
_STOCK_MODELS = {*_FRAMES, "plane", "rover", "vectored"}
"""Those that fly on our defaults. Any other needs the file's frame, motors and servos."""
_MOST_NAMED = 20


class Fitted(NamedTuple):
    values: dict[str, float]
    left_out: list[str]


def read_parameter_file(path: Path, including: tuple[Path, ...] = ()) -> dict[str, float]:
    """Reads `NAME VALUE` or `NAME,VALUE` lines, `@include`, and QGroundControl's five columns."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise SettingError("parameter_file", f"cannot read {path}: {cause}") from None
    if path.resolve() in including:
        raise SettingError("parameter_file", f"{path} includes itself. Remove that `@include`.")
    values: dict[str, float] = {}
    for number, whole_line in enumerate(text.splitlines(), 1):
        line = whole_line.partition("#")[0].strip()
        words = re.findall(r"[^\s,;=]+", line.upper().removesuffix("@READONLY"))
        if words[1:] and words[0] == "@INCLUDE":
            other = path.parent / line[len("@include") :].strip()
            values |= read_parameter_file(other, (*including, path.resolve()))
        elif words:
            try:
                name, value = words[2:4] if len(words) == 5 else words
                values[name] = float.fromhex(value) if "0X" in value else float(value)
                if not NAME.fullmatch(name) or not math.isfinite(values[name]):
                    raise ValueError
            except (ValueError, OverflowError):
                raise SettingError(
                    "parameter_file",
                    f"{path}, line {number}: expected UTF-8 text with a name and a number, "
                    f"like `ANGLE_MAX 30.5`, not {line[:60]!r}",
                ) from None
    return values


def fit(path: Path | None, model: str, chosen: Mapping[str, float]) -> Fitted:
    """The file's values that apply to SITL's `model`, and that model's frame.

    `chosen` are the scenario's own `parameters`, which are never left out.
    """
    saved = read_parameter_file(path) if path else {}
    frame: dict[str, float] = dict(
        zip(("FRAME_CLASS", "FRAME_TYPE"), _FRAMES.get(model, ()), strict=False)
    )
    for name, value in frame.items():
        if chosen.get(name, value) != value:
            raise SettingError(
                "parameters",
                f"{name} = {chosen[name]:g} would not fly the simulated frame, whose {name} is "
                f"{value}. Remove it, and choose the frame with `model`: {', '.join(_FRAMES)}.",
            )
    if problem := _other_airframe({**saved, **chosen}, model):
        raise SettingError("parameter_file" if path else "parameters", problem)
    values, left_out = dict(frame), []
    for name, value in saved.items():
        if not (
            _ELECTRONICS.fullmatch(name) or (model in _STOCK_MODELS and _AIRFRAME.fullmatch(name))
        ):
            values[name] = value
        elif name not in chosen and value != frame.get(name):
            left_out.append(name)
    return Fitted(values, left_out)


def warning(path: Path, left_out: list[str]) -> str:
    names = left_out
    if len(names) > _MOST_NAMED:
        families = Counter(re.sub(r"[\d_].*", "", name) for name in left_out)
        names = [f"{family}* ({count})" for family, count in sorted(families.items())]
    return (
        f"{path.name}: left out {', '.join(names)}, which describe a real vehicle's hardware. "
        "To set one all the same, put it in `parameters`."
    )


def _other_airframe(values: Mapping[str, float], model: str) -> str:
    """FRAME_TYPE only arranges the motors, but another number of them is another aircraft."""
    if model == "plane" and values.get("Q_ENABLE"):
        return 'Q_ENABLE makes it a quadplane. Set `model = "quadplane"`.'
    frame_class = values.get("FRAME_CLASS")
    if model not in _FRAMES or frame_class in (None, 0, _FRAMES[model][0]):
        return ""
    same_class = [name for name, frame in _FRAMES.items() if frame[0] == frame_class]
    exact = [name for name in same_class if _FRAMES[name][1] == values.get("FRAME_TYPE")]
    remedy = (
        f'Set `model = "{(exact or same_class)[0]}"`.'
        if same_class
        else "Set `model` to SITL's model of that frame, such as `heli` or `tri`."
    )
    return (
        f"FRAME_CLASS is {frame_class:g}, and the simulated frame's is {_FRAMES[model][0]}. "
        + remedy
    )
