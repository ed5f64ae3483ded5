"""An autopilot for Skyshoal's link simulator. It needs only the standard library.

    python3 reference_autopilot.py --listen 127.0.0.1:14600

It answers each datagram of states with one of commands, and keeps no state of its own. It takes
off, then flies the consensus law of the example `formation`. Start your own from `decide`.
"""

import argparse
import math
import socket
import struct
from typing import NamedTuple

HEADER = struct.Struct("<4sBxHId")  # SKYS, version, vehicle, frame, time
RECORD = struct.Struct("<H2xd3d11f")  # a State: its own, and then each neighbour's
ORDER = struct.Struct("<4sBBHI6f")  # SKYC, version, kind, vehicle, frame, values
BODY_VELOCITY, TAKEOFF = 2, 4

KP, KV, REACH = 0.25, 1.0, 2.0
SPEED_LAG, TURN_LAG, CLIMB_LAG = 5.0, 10.0, 5.0
CRUISE = (2.0, 0.0, 0.0)


class State(NamedTuple):
    """The start of a record. Attitude, body rates and airspeed follow."""

    vehicle: int
    time: float
    east: float
    north: float
    up: float
    v_east: float
    v_north: float
    v_up: float
    heading: float
    turn_rate: float


def corner(state: State, gap: float) -> tuple[list[float], list[float]]:
    """Where this vehicle puts the formation's first slot, and how fast that moves."""
    row, column = divmod(state.vehicle - 1, 2)  # two abreast, in the order of a scenario's grid
    slot_east, slot_north = gap * column, gap * row
    east, north = REACH * math.sin(state.heading), REACH * math.cos(state.heading)
    return (
        [state.east + east - slot_east, state.north + north - slot_north, state.up],
        [
            state.v_east + north * state.turn_rate,
            state.v_north - east * state.turn_rate,
            state.v_up,
        ],
    )


def decide(own: State, neighbours: list[State], gap: float) -> tuple[int, list[float]]:
    if own.up < 5:
        return TAKEOFF, [20]
    place, motion = corner(own, gap)
    others = [corner(neighbour, gap) for neighbour in neighbours] or [(place, list(CRUISE))]
    east, north, up = (
        sum(KP * (there[i] - place[i]) + KV * (moving[i] - motion[i]) for there, moving in others)
        for i in range(3)
    )
    sin, cos, turn = math.sin(own.heading), math.cos(own.heading), own.turn_rate
    speed = own.v_east * sin + own.v_north * cos
    return BODY_VELOCITY, [
        speed + SPEED_LAG * (east * sin + north * cos + REACH * turn**2),
        SPEED_LAG * speed * turn,
        own.v_up + CLIMB_LAG * up,
        turn + TURN_LAG * (east * cos - north * sin - speed * turn) / REACH,
    ]


def answer(datagram: bytes, gap: float) -> bytes | None:
    records = datagram[HEADER.size :]
    if not datagram.startswith(b"SKYS\1") or not records or len(records) % RECORD.size:
        return None
    _, version, vehicle, frame, _ = HEADER.unpack_from(datagram)
    own, *neighbours = (State(*record[:10]) for record in RECORD.iter_unpack(records))
    if not all(abs(value) < 1e9 for state in (own, *neighbours) for value in state):
        return None
    kind, values = decide(own, neighbours, gap)
    return ORDER.pack(b"SKYC", version, kind, vehicle, frame, *values, *[0] * (6 - len(values)))


def main() -> None:
    parser = argparse.ArgumentParser(description="An autopilot for Skyshoal's link simulator.")
    parser.add_argument("--listen", default="127.0.0.1:14600", metavar="HOST:PORT")
    parser.add_argument("--gap", type=float, default=10.0, help="metres between slots")
    options = parser.parse_args()
    host, _, port = options.listen.partition(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        try:
            udp.bind((host or "127.0.0.1", int(port)))
        except (OSError, ValueError, OverflowError) as error:
            parser.error(f"cannot listen on {options.listen}: {error}")
        print("listening on {}:{}".format(*udp.getsockname()), flush=True)
        while True:
            datagram, link_simulator = udp.recvfrom(65_536)
            if order := answer(datagram, options.gap):
                udp.sendto(order, link_simulator)


if __name__ == "__main__":
    main()
