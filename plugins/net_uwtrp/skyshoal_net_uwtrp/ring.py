"""One station's UWTRP state machine. It knows only what its own modem has heard.

The token walks the group depth first. Each holder passes it to a neighbour that has not had this
round's turn, or else back the way it came. Where everyone hears everyone, that is a plain ring.
"""

from collections.abc import Callable
from enum import StrEnum, auto

from skyshoal.backend import Send
from skyshoal_net_uwtrp.frame_contents import FrameContents, Vitals
from skyshoal_net_uwtrp.frames import Frame, Kind, Row, Token, addresses
from skyshoal_net_uwtrp.order import clockwise, shortest_tour
from skyshoal_net_uwtrp.rules import Rules
from skyshoal_net_uwtrp.station import Port, Station
from skyshoal_net_uwtrp.table import Table


class State(StrEnum):
    OFF = auto()
    LISTEN = auto()
    AWAIT_INVITATION = auto()
    AWAIT_TOKEN = auto()
    HOLD_TOKEN = auto()
    PASSING = auto()
    LEFT = auto()


class RingStation(Station):
    def __init__(self, port: Port, rules: Rules, vitals: Callable[[], Vitals]) -> None:
        super().__init__(port)
        self.rules, self.table = rules, Table(port.address)
        self._contents = FrameContents(port, rules, self.table, vitals)
        self._bit = 1 << port.address
        self.token: Token | None = None
        """The newest token that it has heard or sent."""
        self.demands: list[int] = []
        """Whom the upper layer needs to hear, the most urgent first."""
        self.regenerated = self.skipped = 0
        self.on_turn: Callable[[], None] = lambda: None
        self._leaving = self._initiator = self._turn = False
        self._parent: int | None = None
        self._lender: int | None = None
        self._pass: Frame | None = None
        self._retries = self._busy_until = 0
        self._round_rows: list[Row] = []
        self._listen(rules.turnaround)

    # The upper layer.

    def submit(self, packet: Send, destination: int) -> None:
        if self._leaving:
            self.port.tracker.refuse(packet, "left_ring")
        else:
            super().submit(packet, destination)

    def leave(self) -> None:
        self._leaving = True

    def join(self) -> None:
        self._leaving = False
        if self.state is State.LEFT:
            self._await()

    def switch(self, on: bool, reason: str) -> None:
        super().switch(on, reason)
        self._forget_pass()
        self.state, self.token, self._initiator = State.OFF, None, False
        for address in addresses(self.table.links):
            self.table.unlink(address)
        if on and self._leaving:
            self.state = State.LEFT
        elif on:
            # A ring may already exist, so a late joiner listens for longer than at first set-up.
            self._listen(self.rules.silence(self.rules.count - 1, 0))

    # What it hears.

    def hear(self, frame: Frame, strong: bool) -> None:
        self.table.learn(frame, strong)
        if frame.segments:
            self._contents.unload(frame, relaying=not self._leaving)
        if self.state is State.LEFT:
            self.token = frame.token or self.token
        elif frame.token:
            self._hear_token(frame, frame.token)
        elif frame.kind is Kind.ANNOUNCE and self.token is None:
            self._hear_announcement(frame.source)

    def _hear_announcement(self, speaker: int) -> None:
        gap = self.address - speaker
        if self._initiator:
            self._await_launch(speaker)
        elif self.state is not State.LISTEN or gap < 0:
            self._await(announced=self.state is State.AWAIT_TOKEN)
        else:
            self.alarm.set(
                self.rules.turnaround if gap == 1 else gap * self.rules.t1, self._announce
            )

    def _hear_token(self, frame: Frame, token: Token) -> None:
        known = self.token
        lead = token.lead_over(known) if known else 1
        mine = frame.successor == self.address
        holding = self.state is State.HOLD_TOKEN
        # Another station may report a pass before the pass itself gets through.
        if lead > 0 or (lead == 0 and mine and not holding):
            self._adopt(token)
            if self.state is State.LEFT:
                return
            if mine:
                self._take(frame)
            else:
                self._await()
            if frame.kind is Kind.INVITE and not token.members & self._bit:
                slots = self.rules.slots(self.rules.count - token.members.bit_count())
                self._answer(Kind.APPLY, self.port.random.randrange(slots) * self.rules.slot)
        elif holding:
            return  # its next frame will settle the matter
        elif mine:
            self._answer(Kind.STALE, 0)
        elif lead == 0 and self.state is not State.PASSING:
            self._await()

    def _adopt(self, token: Token) -> None:
        self._forget_pass()
        if self.token is None or token.round != self.token.round:
            self._round_rows = list(self.table.rows.values())
        self.token, self._initiator = token, False

    def _answer(self, kind: Kind, backoff: int) -> None:
        events = self.port.events
        events.at(events.now + self.rules.turnaround + backoff, self._send_answer, kind)

    def _send_answer(self, kind: Kind) -> None:
        silent = self.state in (State.OFF, State.LEFT, State.HOLD_TOKEN)
        if silent or self.port.events.now < self._busy_until:
            return
        if kind is Kind.APPLY:
            self._transmit(Frame(kind, self.address, rows=(self._contents.own_row(),)))
        elif self.token:
            self._transmit(Frame(kind, self.address, token=self.token))

    # Set-up.

    def _listen(self, first: int) -> None:
        self.state = State.LISTEN
        self.alarm.set(first + self.address * self.rules.t1, self._announce)

    def _announce(self) -> None:
        airtime = self._transmit(
            Frame(Kind.ANNOUNCE, self.address, rows=(self._contents.own_row(),))
        )
        self._initiator = not self.table.links
        if self._initiator:
            self.state = State.HOLD_TOKEN
            self._await_launch(self.address, airtime)
        else:
            self._await(announced=True)

    def _await_launch(self, speaker: int, airtime: int = 0) -> None:
        """Every later address gets its time to speak, however many in a row are absent."""
        rules = self.rules
        later = rules.count - 1 - speaker
        wait = (later + 1) * rules.t1 if later else 0
        if self.address:
            # A lower address may be hidden and not absent. Its token gets time to come this far.
            wait = rules.count * rules.t1 + 2 * self._unheard() * rules.hop
        self.alarm.set(airtime + wait, self._claim)

    def _unheard(self) -> int:
        return self.rules.count - 1 - self.table.links.bit_count()

    # Without the token.

    def _await(self, announced: bool = False) -> None:
        rules, token = self.rules, self.token
        member = token.members & self._bit if token else announced
        self.state = State.AWAIT_TOKEN if member else State.AWAIT_INVITATION
        wait = rules.silence(self._unheard(), self.address)
        self.alarm.set(wait if token else wait + rules.count * rules.t1, self._claim)

    def _claim(self) -> None:
        """Makes a token that outranks every one that it knows of."""
        self._take_over()
        self._take(None)

    def _take_over(self) -> None:
        old = self.token
        self.regenerated += old is not None
        if old:
            new = Token(self.address, (old.epoch + 1) % 256, old.round, 0, old.members, old.members)
        else:
            new = Token(self.address, 0, 0, 0, self.table.links, self.table.links)
        self._adopt(new)
        self._begin_round(new)

    # With the token.

    def _take(self, frame: Frame | None) -> None:
        assert self.token
        self.state = State.HOLD_TOKEN
        self._lender = frame.source if frame and frame.kind is Kind.LOAN else None
        if frame and not self.token.visited & self._bit:
            self._parent = frame.source
        self._turn = self._lender is not None
        self.alarm.set(self.rules.turnaround, self._hold)

    def _begin_round(self, token: Token) -> None:
        number, members = (token.round + 1) % (1 << 16), token.members & token.visited
        self._adopt(token._replace(round=number, hop=0, members=members, visited=0))

    def _hold(self) -> None:
        assert self.token
        rules, table, token = self.rules, self.table, self.token
        if self._deferred(self._hold):
            return
        if not token.visited & self._bit:
            table.count_turn()
            self._turn = True
            members = token.members | self._bit | table.links & ~token.visited
            token = self.token = token._replace(members=members, visited=token.visited | self._bit)
            self.on_turn()
            if members != rules.everyone and self._is_inviter(token):
                self._invite(token)
                return
        if self._lender is not None:
            lender, self._lender = self._lender, None
            self._offer(Kind.PASS, lender)
        elif self._turn and (borrower := self._demanded(table.links & token.visited)) is not None:
            self._offer(Kind.LOAN, borrower)
        elif unserved := table.links & ~token.visited:
            self._offer(Kind.PASS, self._choose(unserved & table.strong or unserved))
        elif token.owner == self.address and self._turn:
            self._offer(Kind.PASS, self.address)
        elif token.owner == self.address:
            self._begin_round(token)
            self._hold()
        elif (way_back := self._way_back(token)) is not None:
            self._offer(Kind.PASS, way_back)
        else:
            self._take_over()
            self._hold()

    def _way_back(self, token: Token) -> int | None:
        # The parent is used once, so that forked tokens cannot leave a loop of parents behind.
        parent, self._parent = self._parent, None
        finished = not token.members & ~token.visited and self.table.strong >> token.owner & 1
        for address in (token.owner, parent) if finished else (parent, token.owner):
            if address is not None and self.table.links >> address & 1:
                return address
        return None

    def _demanded(self, among: int) -> int | None:
        address = next((address for address in self.demands if among >> address & 1), None)
        if address is not None:
            self.demands.remove(address)
        return address

    def _choose(self, among: int) -> int:
        order = self.rules.settings.order
        if order == "on_demand":
            if (address := self._demanded(among)) is not None:
                return address
            among = among & self.table.sending or among
        elif order != "id":
            assert self.token
            rows = tuple(sorted(r for r in self._round_rows if self.token.members >> r.address & 1))
            arrange = clockwise if order == "place" else shortest_tour
            tour = self.rules.places or (arrange(rows) if rows else ())
            start = tour.index(self.address) if self.address in tour else 0
            for address in tour[start:] + tour[:start]:
                if among >> address & 1:
                    return address
        return next(addresses(among >> self.address << self.address or among))

    def _is_inviter(self, token: Token) -> bool:
        invitation, rest = divmod(token.round, self.rules.settings.invite_every)
        rank = (token.members & self._bit - 1).bit_count()
        alone = token.members == self._bit
        return alone or (not rest and invitation % token.members.bit_count() == rank)

    def _invite(self, token: Token) -> None:
        rules = self.rules
        self.token = token._replace(hop=token.hop + 1)
        airtime = self._transmit(Frame(Kind.INVITE, self.address, token=self.token))
        # The random part keeps two rings from drowning each other's invitations in step.
        wait = rules.window(rules.count - token.members.bit_count()) + self._jitter()
        self.alarm.set(airtime + wait, self._hold)

    def _offer(self, kind: Kind, successor: int) -> None:
        assert self.token
        token, turn, self._turn = self.token, self._turn, False
        members = token.members | self.table.links & ~token.visited
        rows, segments = self._contents.load(turn, members)
        leaving = self._leaving and not self.transport.waiting and kind is Kind.PASS
        if leaving:
            members &= ~self._bit
        token = self.token = token._replace(hop=token.hop + 1, members=members)
        more = bool(self.transport.own)
        self._pass = Frame(kind, self.address, successor, token, rows, segments, more, leaving)
        self.state, self._retries = State.PASSING, self.rules.settings.retries
        self._send_pass()

    def _send_pass(self) -> None:
        assert self._pass
        if self._deferred(self._send_pass):
            return
        airtime = self._transmit(self._pass)
        if self._pass.successor != self.address:
            self.alarm.set(airtime + self.rules.answer + self._jitter(), self._unanswered)
        else:
            self._forget_pass()
            self._resume(airtime + self.rules.turnaround)

    def _unanswered(self) -> None:
        assert self._pass and self.token
        if self._retries:
            self._retries -= 1
            self._send_pass()
            return
        silent, token = self._pass.successor, self.token
        self.skipped += 1
        self.table.unlink(silent)
        members, visited = token.members & ~(1 << silent), token.visited | 1 << silent
        self.token = token._replace(members=members, visited=visited)
        self._forget_pass(done=False)
        self._resume(0)

    def _resume(self, wait: int) -> None:
        if self.state is not State.LEFT:
            self.state = State.HOLD_TOKEN
            self.alarm.set(wait, self._hold)

    def _forget_pass(self, done: bool = True) -> None:
        if self._pass:
            self.port.tracker.release(self._pass.segments)
            if done and self._pass.leaving and self._leaving:
                self.state = State.LEFT
                self.alarm.cancel()
                self.on_turn()
            self._pass = None

    def _deferred(self, action: Callable[[], None]) -> bool:
        """Puts the action off if the modem is still sending."""
        left = self._busy_until - self.port.events.now
        if left > 0:
            self.alarm.set(left + self.rules.turnaround, action)
        return left > 0

    def _jitter(self) -> int:
        return self.port.random.randrange(self.rules.slot)

    def _transmit(self, frame: Frame) -> int:
        airtime = self.port.transmit(frame)
        self._busy_until = self.port.events.now + airtime
        return airtime
