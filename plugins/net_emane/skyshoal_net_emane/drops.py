"""EMANE says nothing when it drops a packet, but counts drops by receiver, sender and reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

DROP_TABLES = ("UnicastPacketDropTable0", "BroadcastPacketDropTable0")
SENT_TABLES = ("UnicastPacketAcceptTable0", "BroadcastPacketAcceptTable0")

Tables = Mapping[str, Sequence[Mapping[str, Any]]]

_NOT_DROPS = ("NEM", "Dst MAC")
"""The sender's column, and packets that were overheard on their way to someone else."""


def packets_sent(vehicle: int, tables: Tables) -> int:
    rows = [row for name in SENT_TABLES for row in tables[name]]
    return sum(row["Num Pkts Tx"] for row in rows if row["NEM"] == vehicle)


class DropReasons:
    """Hands out each counted drop once, to a packet that went missing on the same link.

    For broadcasts the totals are exact. A radio also counts the unicasts to others that it
    failed to overhear, so a unicast gets the reason that its link saw most recently.
    """

    def __init__(self) -> None:
        self._counted: Counter[tuple[int, int, int, bool, str]] = Counter()
        self._unclaimed: defaultdict[tuple[int, int, bool], dict[str, int]] = defaultdict(dict)

    def update(self, receiver: int, layer: int, tables: Tables) -> None:
        for broadcast, name in zip((False, True), DROP_TABLES, strict=True):
            for row in tables[name]:
                link = row["NEM"], receiver, broadcast
                for label, count in row.items():
                    if not count or label in _NOT_DROPS:
                        continue
                    if (new := count - self._counted[layer, *link, label]) > 0:
                        self._counted[layer, *link, label] = count
                        unclaimed = self._unclaimed[link]
                        unclaimed[label] = unclaimed.pop(label, 0) + new

    def claim(self, source: int, receiver: int, broadcast: bool) -> str | None:
        unclaimed = self._unclaimed[source, receiver, broadcast]
        if not unclaimed:
            return None
        label, count = unclaimed.popitem()
        if count > 1:
            unclaimed[label] = count - 1
        return re.sub(r"\W", "_", label.lower())
