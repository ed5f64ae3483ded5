"""Turns a network's sends and outcomes into the recording's columns."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.columns import ATTEMPT_BLANKS, Columns, pack
from skyshoal.messages import Traffic
from skyshoal.packets import PACKET_COLUMNS, Outcomes, flow_destination


def traffic(network: str, sent_rows: bytearray, outcomes: Sequence[Outcomes]) -> Traffic:
    sent = np.frombuffer(sent_rows, PACKET_COLUMNS)
    return Traffic(
        network,
        pack(_send_columns(sent) if len(sent) else {}),
        sent["crc"].tobytes(),
        pack(_outcome_columns(outcomes) if outcomes else {}),
    )


def _send_columns(rows: NDArray[np.void]) -> Columns:
    return {
        "sent_ns": rows["sent_ns"],
        "packet": rows["id"],
        "destination": flow_destination(rows["flow"]).astype(np.uint16),
        "size": rows["size"],
    }


def _outcome_columns(batches: Sequence[Outcomes]) -> Columns:
    """A row a packet, and longer columns with an entry an attempt: most of a swarm's traffic is
    broadcast, and repeating the packet for each receiver would make the recording ten times as
    large."""

    def column(name: str) -> list[Any]:
        return list(map(attrgetter(name), batches))

    rows = np.frombuffer(b"".join(column("packets.rows")), PACKET_COLUMNS)
    counts, receivers, delays = column("counts"), column("receivers"), column("delay_ns")
    columns = _send_columns(rows)
    alike = len(set(delays)) == 1
    delay_ns = delays[0] if alike else np.repeat(delays, [len(each) >> 3 for each in counts])
    columns["time_ns"] = rows["time_ns"] + delay_ns
    columns["count"] = np.frombuffer(b"".join(counts), np.int64).astype(np.uint32)
    columns["receiver"] = np.frombuffer(b"".join(receivers), np.uint16)
    for name, blank in ATTEMPT_BLANKS.items():
        if any(parts := column(name)):
            one = blank.tobytes()
            parts = [
                part or one * (len(ids) >> 1) for part, ids in zip(parts, receivers, strict=True)
            ]
            columns[name] = np.frombuffer(b"".join(parts), blank.dtype)
    if "later_ns" in columns and np.bitwise_or.reduce(columns["later_ns"]) >> 32 == 0:
        # Its zero bytes would take most of the time of compression.
        columns["later_ns"] = columns["later_ns"].astype(np.uint32)
    if "reason" in columns:
        columns["reasons"] = np.array(max(column("reasons"), key=len), object)
    return columns
