"""The digest and the summary's totals. They take blocks many at a time, which is much cheaper."""

from collections import defaultdict
from typing import Any

import numpy as np

from skyshoal.columns import Columns
from skyshoal.record.digest import Digest
from skyshoal.record.tally import FleetTally, NetworkTally
from skyshoal.scenario import Plan

_MOST_WAITING_BYTES = 500_000
_BYTES_A_BLOCK = 1500


class Totals:
    def __init__(self, plan: Plan) -> None:
        self.digest = Digest()
        self.networks = {name: NetworkTally(n.backend.name) for name, n in plan.networks.items()}
        self.fleets: dict[bytes, FleetTally] = {}
        self._waiting: defaultdict[tuple[Any, ...], list[Columns]] = defaultdict(list)
        """Blocks that can be joined end to end."""
        self._size = 0

    def add(self, topic: str, columns: Columns, size: int, vehicles: bytes = b"") -> None:
        """States and readings come as their keys and a float64 `table`; sends come with `crc`."""
        self._waiting[topic, vehicles, *columns, *columns.get("reasons", ())].append(columns)
        self._size += size + _BYTES_A_BLOCK

    def update(self, now_ns: int, final: bool = False) -> None:
        if self._size < _MOST_WAITING_BYTES and not final:
            return
        for (topic, vehicles, *_), parts in self._waiting.items():
            columns = parts[0] | {
                name: np.concatenate([part[name] for part in parts])
                for name in parts[0]
                if name != "reasons" and len(parts) > 1
            }
            kind, _, network = topic.partition("/")
            if kind == "sends":
                self.digest.add_sends(topic, columns)
                self.networks[network].add_sends(columns)
            elif kind == "outcomes":
                self.digest.add_outcomes(topic, columns)
                self.networks[network].add(columns, now_ns)
            else:
                self.digest.add_table(topic, columns)
            if kind == "states":
                if vehicles not in self.fleets:
                    self.fleets[vehicles] = FleetTally(vehicles)
                self.fleets[vehicles].add(columns["table"])
        self._waiting.clear()
        self._size = 0
