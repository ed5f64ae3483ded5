"""Fills and reads a token frame: rows of the ring's table, and segments of payloads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from skyshoal_net_uwtrp.frames import ALL, MOST_ROWS, Frame, Row, Segment
from skyshoal_net_uwtrp.rules import Rules
from skyshoal_net_uwtrp.station import Port
from skyshoal_net_uwtrp.table import Table


class Vitals(NamedTuple):
    position: Sequence[float]
    top_speed: float = 0.0
    energy: float = 0.0


def _clip(value: float, least: int, most: int) -> int:
    return round(min(max(value, least), most))


class FrameContents:
    def __init__(
        self, port: Port, rules: Rules, table: Table, vitals: Callable[[], Vitals]
    ) -> None:
        self._port, self._rules, self._table, self._vitals = port, rules, table, vitals
        self._reported_in = 0
        self._data_first = False

    def own_row(self) -> Row:
        table, address = self._table, self._port.address
        (east, north, up), top_speed, energy = self._vitals()
        far, deep = 2**23 - 1, 2**15 - 1
        row = table.rows[address] = Row(
            address,
            (table.rows[address].version + 1) % (1 << 16) if address in table.rows else 0,
            (_clip(east, -far, far), _clip(north, -far, far), _clip(up, -deep, deep)),
            _clip(top_speed * 10, 0, 127),
            _clip(energy / 3600, 0, 65_535),
            bool(self._port.transport.own),
            table.strong,
        )
        self._reported_in = self._period()
        return row

    def load(self, turn: bool, members: int) -> tuple[tuple[Row, ...], tuple[Segment, ...]]:
        """A station sends its own data only in its turn, however often the token comes by."""
        rules, table, transport = self._rules, self._table, self._port.transport
        size, rows = rules.codec.row_size, []
        if not self._data_first and (row := self._next_row(turn)):
            rows.append(row)
        room = rules.room - size * len(rows)
        segments = transport.load(
            room,
            turn,
            lambda s: ALL if s.destination == ALL else table.route(s.destination, members),
        )
        # Where a frame cannot hold a row and a fragment, the two take turns.
        self._data_first = bool(rows) and not segments and transport.waiting
        room -= sum(segment.size(self._port.address) for segment in segments)
        while room >= size and len(rows) < MOST_ROWS and (row := self._next_row(turn)):
            rows.append(row)
            room -= size
        return tuple(rows), segments

    def unload(self, frame: Frame, relaying: bool) -> None:
        me, transport = self._port.address, self._port.transport
        for segment in frame.segments:
            destination, via = segment.destination, segment.via
            if (destination == me or via in (me, ALL)) and transport.is_new(segment):
                if destination in (me, ALL):
                    transport.accept(segment)
                if destination == me or (destination == ALL and not self._rules.settings.flood):
                    continue
                if relaying and (via == me or self._table.beyond(frame.source, segment.origin)):
                    transport.relay(segment)

    def _next_row(self, turn: bool) -> Row | None:
        table = self._table
        last = table.rows.get(self._port.address)
        stale = self._period() != self._reported_in
        if turn and (last is None or stale or last.links != table.strong):
            return self.own_row()
        return table.next_news()

    def _period(self) -> int:
        """Offset by address, so that stations report in different rounds and rounds stay even."""
        return (self._table.turns + self._port.address) // self._rules.settings.report_every
