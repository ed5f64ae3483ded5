"""The channel's state, as the record arrays that the compiled code works on.

Powers are in milliwatts. A station's row is its vehicle's id, so 0 means nobody or everybody.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Table: TypeAlias = Any
Row: TypeAlias = Any
"""Compiled code reads a row's fields as attributes, and writes through to its table."""

NEVER = 2**62
NO_PACKET = -1

REASONS = (
    *("", "out_of_range", "weak_signal", "collision", "half_duplex", "phy_error"),
    *("retries_spent", "queue_full", "queue_timeout"),
)
DELIVERED, OUT_OF_RANGE, WEAK_SIGNAL, COLLISION, HALF_DUPLEX, PHY_ERROR = range(6)
RETRIES_SPENT, QUEUE_FULL, QUEUE_TIMEOUT = range(6, 9)

SILENT, ACK_DUE, PREAMBLE, HEADER, PAYLOAD = range(5)
"""The stages of a station's own frame."""
DATA, ACK, REQUEST = range(3)
"""The kinds of frame, and the rows of `Air.modes`. 802.11n requests a missed block ack again."""


def _record(*fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


_CURVE = _record(("scale", "f8"), ("slope", "f8"))

MODE = _record(
    ("preamble_ns", "i8"),
    ("header_ns", "i8"),  # from the frame's start
    ("symbol_ns", "i8"),
    ("symbol_bits", "f8"),
    ("service_bits", "i8"),
    ("extension_ns", "i8"),
    ("header_errors", _CURVE),
    ("payload_errors", _CURVE),
)

RULES = _record(
    ("slot_ns", "i8"),
    ("sifs_ns", "i8"),
    ("difs_ns", "i8"),
    ("eifs_extra_ns", "i8"),  # by how much EIFS exceeds DIFS
    ("least_window", "i8"),
    ("queue", "i8"),
    ("header_bytes", "i8"),
    ("high_throughput", "?"),  # 802.11n: aggregation, and EDCA's way of counting slots
    ("ack_reach", "f8"),  # from further away, an acknowledgement comes after its timeout
    ("noise", "f8"),
    ("floor", "f8"),
    ("sensitivity", "f8"),
    ("carrier_sense", "f8"),
    ("preamble_sinr", "f8"),
    ("near_shape", "f8"),  # Nakagami's m, or 0 for no fading
    ("far_shape", "f8"),
)

STATION = _record(
    ("id", "i8"),
    # What it hears.
    ("power", "f8"),  # of all signals together
    ("signals", "i4"),
    ("candidate", "i4"),  # the sender of the strongest preamble that has only just begun
    ("candidate_power", "f8"),
    ("locked", "i4"),  # the sender that it is receiving
    ("busy", "?"),
    ("off", "i8"),  # the reason, if its radio is off
    ("stage", "u1"),
    ("kind", "u1"),
    ("signal", "f8"),
    ("judged_ns", "i8"),  # up to when `errors` is counted
    ("errors", "f8"),  # the number to expect in what it has received so far
    ("random", "u8"),
    # Its wait for the channel.
    ("slots", "i8"),
    ("backoff_from_ns", "i8"),
    ("quiet_from_ns", "i8"),
    ("nav_until_ns", "i8"),
    ("eifs_until_ns", "i8"),
    ("window", "i8"),
    ("tries", "i8"),
    ("unanswered", "i8"),  # the station whose block ack it has missed
    # Its queue, as packet numbers.
    ("head", "i8"),
    ("tail", "i8"),
    ("queued", "i8"),
    ("sending", "i8"),  # the first packet of a frame that is on the air or awaits its answer
    # Its frame.
    ("to", "i8"),
    ("distance", "f8"),  # to `to`
    ("rssi_dbm", "f8"),  # at `to`
    ("start_ns", "i8"),
    ("end_ns", "i8"),
    ("ack_ns", "i8"),  # the airtime of the acknowledgement
    ("first_signal", "i8"),
    ("last_signal", "i8"),
    ("first_link", "i8"),
    ("last_link", "i8"),
)

PACKET = _record(
    ("id", "i8"),
    ("expires_ns", "i8"),
    ("source", "i8"),
    ("destination", "i8"),
    ("size", "i8"),  # with its headers
    ("queued", "?"),
    ("sending", "?"),
    ("received", "?"),
    ("acknowledged", "?"),
    ("reported", "?"),
    ("rssi_dbm", "f8"),
    ("next", "i8"),  # in its queue
    ("next_in_frame", "i8"),
    ("start_ns", "i8"),  # of its part of the frame
    ("end_ns", "i8"),
    ("errors", "f8"),
)

LINK = _record(("power", "f4"), ("distance", "f4"), ("receiver", "u2"))
SIGNAL = _record(("power", "f4"), ("receiver", "u2"), ("outcome", "u1"))

COUNTS = _record(
    # Packets are numbered as they come, and kept in a ring.
    ("oldest", "i8"),  # that is still queued
    ("expiring", "i8"),  # the oldest whose lifetime has yet to end
    ("packets", "i8"),
    # Rows in use.
    ("signals", "i8"),
    ("fates", "i8"),
    ("attempts", "i8"),
    ("claimed", "i8"),  # the attempts that belong to a fate
    # A radio that has been switched off, and has yet to drop its packets.
    ("switched_off", "i8"),
    ("switched_ns", "i8"),
    # For the summary.
    ("frames", "i8"),
    ("retries", "i8"),
)


class Air(NamedTuple):
    rules: Table
    modes: Table
    counts: Table
    stations: Table
    timers: Table
    packets: Table
    links: Table
    """Whom each station reaches, from its `first_link` up to its `last_link`."""
    signals: Table
    """Each frame as each station hears it, from its sender's `first_signal` to `last_signal`."""
    fates: Table
    """Output: a packet's id, the time, and how many attempts it has in the next three."""
    receivers: Table
    outcomes: Table
    rssi_dbm: Table
