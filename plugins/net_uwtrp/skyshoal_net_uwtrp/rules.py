"""What every station of a ring is told before the dive: sizes, timers and the token order."""

from collections.abc import Sequence

from skyshoal_net_uwtrp.channel import Budget
from skyshoal_net_uwtrp.frames import Codec
from skyshoal_net_uwtrp.settings import RingSettings

_GUARD_NS = 10_000_000


class Rules:
    """Times are in nanoseconds."""

    def __init__(self, settings: RingSettings, budget: Budget, ids: Sequence[int]) -> None:
        codec = self.codec = Codec(len(ids))
        self.settings, self.count = settings, len(ids)
        self.everyone = (1 << self.count) - 1
        self.places = tuple(ids.index(vehicle) for vehicle in settings.places)
        self.room = budget.modem.frame - codec.token_header
        self.turnaround = budget.turnaround_ns
        self.retune(budget)

    def retune(self, budget: Budget) -> None:
        delay, pause = budget.longest_delay_ns, self.turnaround + _GUARD_NS
        self.slot = budget.airtime_ns(self.codec.plain_header + self.codec.row_size)
        # With a one-way delay, the timers of the two stations after an absent one would race.
        self.t1 = 2 * delay + self.slot + pause
        self.hop = budget.airtime_ns(budget.modem.frame) + delay + pause
        self.answer = self.hop + delay
        """From the end of a pass to the end of the successor's frame, back at the passer."""
        self.giving_up = (self.settings.retries + 1) * (self.answer + self.hop)
        self._stall = self.giving_up + self.window(self.count) + 2 * self.hop

    def slots(self, missing: int) -> int:
        return max(4, 2 * missing)

    def window(self, missing: int) -> int:
        """How long an inviter listens."""
        return self.t1 + self.slots(missing) * self.slot

    def silence(self, unheard: int, address: int) -> int:
        """How long a station waits before it declares the token lost.

        A healthy ring may be busy for two passes with each station that it cannot hear, or four
        with loans. Lower addresses act first.
        """
        passes = unheard * (4 if self.settings.order == "on_demand" else 2)
        return self._stall + (passes + address) * self.hop

    @property
    def longest_round(self) -> int:
        return 2 * self.count * self.hop + self.window(self.count)

    @property
    def recovery(self) -> int:
        """Within this of the last fault, each connected group has one token that visits all."""
        lost = self.silence(self.count - 1, self.count - 1)
        invited = self.settings.invite_every * self.count * self.longest_round
        return lost + self.count * self.giving_up + invited
