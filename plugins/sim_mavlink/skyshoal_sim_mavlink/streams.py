"""Which telemetry to ask for, and how often, so that it fits the link."""

import contextlib
import math
from typing import NamedTuple

from skyshoal_sim_mavlink.autopilot import PROBE_PERIOD, Autopilot, Refusal, Task, long_command
from skyshoal_sim_mavlink.link import Message, mav

POSITION = "GLOBAL_POSITION_INT"
USABLE = 0.6
"""The share of a link for telemetry. Radios are half duplex, and commands need the rest."""
_FRAMING, _SIGNATURE = 12, 13
_NOT_STREAMS = ("TIMESYNC", "STATUSTEXT", "PARAM_VALUE", "COMMAND_ACK", "AUTOPILOT_VERSION")
_FULL_RATES_FROM = 10.0
"""Below this `position_rate`, the other streams slow down with the position."""


class Stream(NamedTuple):
    """Messages a second."""

    usual: float
    least: float


STREAMS = {
    "HEARTBEAT": Stream(5, 2),
    "ATTITUDE": Stream(10, 0.5),
    "POSITION_TARGET_GLOBAL_INT": Stream(4, 1),
    "EXTENDED_SYS_STATE": Stream(2, 0.5),
    "SYS_STATUS": Stream(5, 0.5),
    "SCALED_PRESSURE": Stream(5, 0.5),
    "EKF_STATUS_REPORT": Stream(1, 0.2),
    "GPS_RAW_INT": Stream(1, 0.2),
}


def rates(position_rate: float) -> dict[str, float]:
    share = min(1.0, position_rate / _FULL_RATES_FROM)
    others = {name: max(each.least, each.usual * share) for name, each in STREAMS.items()}
    return {POSITION: position_rate, **others}


def cost(position_rate: float, signed: bool) -> float:
    """Bytes a second from one vehicle, at the most."""
    wanted = {**rates(position_rate), "TIMESYNC": 1 / PROBE_PERIOD}
    framing = _FRAMING + signed * _SIGNATURE
    return float(
        sum(
            rate * (framing + mav.mavlink_map[_number(name)].unpacker.size)
            for name, rate in wanted.items()
        )
    )


def fit(position_rate: float, budget: float, signed: bool) -> float | None:
    """The highest rate of positions, up to the one asked for, at which all streams fit."""
    for rate in (position_rate, *range(math.ceil(position_rate) - 1, 0, -1)):
        if cost(rate, signed) <= budget:
            return rate
    return None


def is_surplus(message: Message) -> bool:
    """Whether it is of a stream that we did not ask for."""
    return message.get_type() not in (POSITION, *STREAMS, *_NOT_STREAMS)


def request(autopilot: Autopilot, wanted: dict[str, float]) -> Task[None]:
    """Unlike REQUEST_DATA_STREAM, which Plane and Rover store, this lasts until a restart."""
    for name, rate in wanted.items():
        command = long_command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, _number(name), 1e6 / rate)
        with contextlib.suppress(Refusal):  # what is really needed is awaited afterwards
            yield from autopilot.command(f"send {name}", command)


def _number(name: str) -> int:
    return int(getattr(mav, f"MAVLINK_MSG_ID_{name}"))
