"""The shared information table, as one station has come to know it."""

from collections import deque

from skyshoal_net_uwtrp.frames import ALL, Frame, Row, addresses, serial_lead

_LINK_LIFE = 3
"""Counted in this station's turns. All speak once a round, so a longer silence is a broken link."""


class Table:
    def __init__(self, address: int) -> None:
        self._address = address
        self.rows: dict[int, Row] = {}
        self.links = 0
        """The stations that it has heard of late."""
        self.strong = 0
        """Those of them that it heard well."""
        self.sending = 0
        """The stations whose latest word was that they have data waiting."""
        self.turns = 0
        self._heard_in: dict[int, int] = {}
        self._news: dict[int, int] = {}
        """Rows that it has not passed on yet, and the stations that it got them from."""

    def learn(self, frame: Frame, strong: bool) -> None:
        source, bit = frame.source, 1 << frame.source
        self._heard_in[source] = self.turns
        self.links |= bit
        self.strong = self.strong | bit if strong else self.strong & ~bit
        for row in frame.rows:
            known = self.rows.get(row.address)
            if (
                known is None
                or row.address == source
                or serial_lead(row.version, known.version, 1 << 16) > 0
            ):
                self.rows[row.address] = row
                self._news[row.address] = source
                self.sending = self.sending & ~(1 << row.address) | row.sending << row.address
        self.sending = self.sending | bit if frame.more else self.sending & ~bit
        if frame.leaving:
            self.unlink(source)

    def unlink(self, address: int) -> None:
        self._heard_in.pop(address, None)
        self.links &= ~(1 << address)
        self.strong &= self.links

    def count_turn(self) -> None:
        self.turns += 1
        for address in [a for a, turn in self._heard_in.items() if self.turns - turn > _LINK_LIFE]:
            self.unlink(address)

    def beyond(self, *speakers: int) -> int:
        """Its neighbours that may not have heard these stations."""
        left = self.links
        for speaker in speakers:
            left &= ~(1 << speaker)
            if row := self.rows.get(speaker):
                left &= ~row.links
        return left

    def next_news(self) -> Row | None:
        """The oldest row that some neighbour may lack."""
        while self._news:
            address = next(iter(self._news))
            if self.beyond(address, self._news.pop(address)):
                return self.rows[address]
        return None

    def route(self, destination: int, members: int) -> int:
        """The first hop of a shortest path, on strong links if it can. ALL if it knows none."""
        for first_hops in (self.strong, self.links):
            if first_hops >> destination & 1:
                return destination
            frontier = deque((hop, hop) for hop in addresses(first_hops & members))
            reached = first_hops | 1 << self._address
            while frontier:
                first, address = frontier.popleft()
                onward = self.rows[address].links & ~reached if address in self.rows else 0
                if onward >> destination & 1:
                    return first
                reached |= onward
                frontier.extend((first, hop) for hop in addresses(onward & members))
        return ALL
