"""Carrier sense and backoff. Slots are not counted one by one, but when the channel turns busy."""

from skyshoal_net_wifi.draws import uniform
from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.state import NEVER, NO_PACKET, PREAMBLE, Row, Table
from skyshoal_net_wifi.timers import MAC, set_timer


@compiled
def sense(rules: Row, timers: Table, station: Row, now: int) -> None:
    """Stops or resumes the backoff, if the channel has turned busy or idle."""
    busy = station.locked != 0 or station.power >= rules.carrier_sense or station.stage >= PREAMBLE
    if busy == station.busy:
        return
    station.busy = busy
    if busy:
        station.slots = _slots_left(rules, station, now)
    else:
        station.quiet_from_ns = now
    if station.queued:
        contend(rules, timers, station)


@compiled
def contend(rules: Row, timers: Table, station: Row) -> None:
    """Sets the time at which a station will send, unless it hears something first."""
    if station.sending != NO_PACKET:
        return
    time_ns = NEVER
    if station.queued and not station.busy:
        time_ns = _counting_from(rules, station) + station.slots * rules.slot_ns
    set_timer(timers, MAC, station.id, time_ns)


@compiled
def draw_backoff(station: Row) -> None:
    station.slots = int(uniform(station) * (station.window + 1))


@compiled
def wake(rules: Row, station: Row, now: int) -> None:
    """A packet has come to an empty queue. It needs no backoff if the channel is idle."""
    if station.slots if station.busy else _slots_left(rules, station, now):
        return
    station.slots = 0
    if station.busy or station.nav_until_ns > now:
        draw_backoff(station)
    elif rules.high_throughput:  # EDCA sends at the next slot boundary
        start_ns = _counting_from(rules, station)
        if start_ns < now:
            station.backoff_from_ns = now + rules.slot_ns - (now - start_ns) % rules.slot_ns
    else:
        station.backoff_from_ns = now + rules.difs_ns


@compiled
def _counting_from(rules: Row, station: Row) -> int:
    idle_ns = max(station.quiet_from_ns, station.nav_until_ns, station.eifs_until_ns)
    start_ns: int = max(station.backoff_from_ns, idle_ns + rules.difs_ns)
    return start_ns


@compiled
def _slots_left(rules: Row, station: Row, now: int) -> int:
    idle_ns = now - _counting_from(rules, station)
    # EDCA counts a slot as it begins, and DCF as it ends.
    counted = idle_ns // rules.slot_ns + rules.high_throughput if idle_ns >= 0 else 0
    left: int = max(0, station.slots - counted)
    return left
