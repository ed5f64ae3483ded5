"""Turns a network's sends and outcomes into the recording's columns."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.columns import ATTEMPT_BLANKS, Columns, pack
from skyshoal.messages import Fate, Outcomes, Send, Traffic


def traffic(network: str, sends: Sequence[Send], outcomes: Sequence[Outcomes]) -> Traffic:
    crcs = _integers(map(zlib.crc32, map(attrgetter("data"), sends)), len(sends), np.uint32)
    sent = _send_columns(sends) if sends else {}
    fates = [fate for batch in outcomes for fate in batch.fates]
    decided = [fate.packet for fate in fates]
    # Often these are the very packets that were sent, whose columns need not be made twice.
    packets = sent if decided == sends else _send_columns(decided)
    ended = packets | _fate_columns(outcomes, fates) if fates else {}
    return Traffic(network, pack(sent), crcs.tobytes(), pack(ended))


def _integers(values: Iterable[int], count: int, kind: type[np.integer]) -> NDArray[Any]:
    """struct converts Python's integers several times faster than numpy does."""
    return np.frombuffer(struct.pack(f"{count}{np.dtype(kind).char}", *values), kind)


def _send_columns(packets: Sequence[Send]) -> Columns:
    count = len(packets)
    return {
        "sent_ns": _integers([packet.time_ns for packet in packets], count, np.int64),
        "packet": _integers([packet.id for packet in packets], count, np.int64),
        "destination": _integers([packet.destination for packet in packets], count, np.uint16),
        "size": _integers([len(packet.data) for packet in packets], count, np.uint32),
    }


def _fate_columns(batches: Sequence[Outcomes], fates: Sequence[Fate]) -> Columns:
    """A row a packet, and longer columns with an entry an attempt: most of a swarm's traffic is
    broadcast, and repeating the packet for each receiver would make the recording ten times as
    large."""
    receivers = [fate.receivers for fate in fates]
    columns: Columns = {}
    columns["time_ns"] = _integers([fate.time_ns for fate in fates], len(fates), np.int64)
    columns["count"] = _integers(map(len, receivers), len(fates), np.uint32) >> 1
    columns["receiver"] = np.frombuffer(b"".join(receivers), np.uint16)
    for name, blank in ATTEMPT_BLANKS.items():
        parts = list(map(attrgetter(name), batches))
        if any(parts):
            one = blank.tobytes()
            parts = [
                part or one * (sum([len(fate.receivers) for fate in batch.fates]) >> 1)
                for part, batch in zip(parts, batches, strict=True)
            ]
            columns[name] = np.frombuffer(b"".join(parts), blank.dtype)
    if "reason" in columns:
        columns["reasons"] = np.array(max([batch.reasons for batch in batches], key=len), object)
    return columns
