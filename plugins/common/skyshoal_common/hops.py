"""What every kind of routing reports, so that each figure has one meaning."""

import attrs

from skyshoal.backend import SECOND, Context

_MOST_ROWS = 5000


@attrs.define
class RoutingCost:
    """Counted as handed to a radio: once a hop, with no retries and no UDP, IP or MAC headers."""

    relayed_packets: int = 0
    relayed_bytes: int = 0
    """Agents' bytes, sent on by vehicles other than their source."""
    control_packets: int = 0
    control_bytes: int = 0
    """The protocol's own messages."""
    header_bytes: int = 0
    """What it adds to agents' packets."""


class HopTable:
    """Writes the recorded table `hops`, many rows at a time."""

    def __init__(self, context: Context, network: str) -> None:
        self.rows: list[tuple[int, int, int, int, str]] = []
        """Add time, packet, sender, receiver and outcome here."""
        self._context, self._network, self._due_ns = context, network, 0

    def write_if_due(self, now_ns: int) -> None:
        if now_ns >= self._due_ns or len(self.rows) > _MOST_ROWS:
            self._due_ns = now_ns + SECOND // 4
            self.write()

    def write(self) -> None:
        if self.rows:
            self.rows.sort(key=lambda row: row[0])
            names = "time_ns", "packet", "sender", "receiver", "outcome"
            columns = dict(zip(names, zip(*self.rows, strict=True), strict=True))
            self._context.write("hops", network=self._network, **columns)
            self.rows.clear()
