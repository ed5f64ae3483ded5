"""The event loop: what Python calls of the compiled code."""

from skyshoal_net_wifi import mac, phy, queues
from skyshoal_net_wifi.backoff import sense
from skyshoal_net_wifi.jit import compiled, entry
from skyshoal_net_wifi.state import (
    ACK_DUE,
    DATA,
    HEADER,
    NEVER,
    NO_PACKET,
    PAYLOAD,
    PREAMBLE,
    Air,
    Table,
)
from skyshoal_net_wifi.timers import MAC, first_timer, is_leaf, timer_at


@entry
def run(air: Air, sends: Table, until_ns: int) -> tuple[bool, int, int, int]:
    """Runs through `until_ns`, or until a table lacks room for another event.

    A row of `sends` is a time, id, source, destination and size. Returns whether it got through,
    the sends that it took, the time of the next event, and the earliest of the next outcome.
    """
    taken = 0
    while _has_room(air):
        if air.counts[0].switched_off:
            _switch_off(air)
            continue
        timer_ns, expiry_ns = air.timers[1], queues.next_expiry_ns(air)
        now = min(timer_ns, expiry_ns)
        # At one instant events go before sends, which may come only with the next call.
        if taken < len(sends) and sends[taken, 0] < now:
            send = sends[taken]
            queues.admit(air, send[0], send[1], send[2], send[3], send[4])
            taken += 1
        elif now > until_ns:
            return True, taken, now, _next_outcome_ns(air)
        elif now == expiry_ns:
            queues.expire(air, now)
        else:
            _fire(air, now)
    return False, taken, 0, 0


@compiled
def _has_room(air: Air) -> bool:
    counts, most = air.counts[0], len(air.stations) + mac.MOST_IN_A_FRAME
    return bool(
        counts.signals + most <= len(air.signals)
        and counts.attempts + most <= len(air.receivers)
        and counts.packets - counts.oldest < len(air.packets)
    )


@compiled
def _switch_off(air: Air) -> None:
    """Drops the radio's waiting packets, as many as there is room to report. A frame goes on."""
    counts = air.counts[0]
    me, now = counts.switched_off, counts.switched_ns
    station = air.stations[me]
    station.locked = station.candidate = 0
    sense(air.rules[0], air.timers, station, now)
    number = station.head if station.queued else NO_PACKET
    while number != NO_PACKET:
        if not _has_room(air):
            return
        packet = queues.packet_at(air, number)
        number = packet.next
        if packet.queued and not packet.sending:
            queues.discard(air, packet, now, station.off)
    counts.switched_off = 0


@compiled
def _fire(air: Air, now: int) -> None:
    kind, me = first_timer(air.timers)
    station = air.stations[me]
    if kind == MAC and station.sending != NO_PACKET:
        mac.time_out(air, me, now)
    elif kind == MAC or station.stage == ACK_DUE:
        if kind == MAC:
            mac.load_frame(air, me, now)
        phy.begin_frame(air, me, now)
    elif station.stage == PREAMBLE:
        phy.detect_preamble(air, me, now)
    elif station.stage == HEADER:
        phy.end_header(air, me, now)
    else:
        mac.after_frame(air, me, now, phy.end_frame(air, me, now))


@compiled
def _next_outcome_ns(air: Air) -> int:
    """Searches the timers, passing over each branch that is too late to matter."""
    timers, counts = air.timers, air.counts[0]
    if counts.oldest == counts.packets:
        return NEVER
    best, node = queues.next_expiry_ns(air), 1
    while node:
        if timers[node] < best:
            if not is_leaf(timers, node):
                node *= 2
                continue
            kind, me = timer_at(timers, node)
            best = min(best, _outcome_after(air, kind, me, timers[node]))
        while node & 1:
            node >>= 1
        node += node > 0
    return best


@compiled
def _outcome_after(air: Air, kind: int, me: int, time_ns: int) -> int:
    """The earliest delivery or drop that a timer can lead to."""
    rules, mode, station = air.rules[0], air.modes[DATA], air.stations[me]
    next_frame_ns = time_ns + phy.airtime_ns(mode, rules.header_bytes)
    if kind == MAC and station.sending == NO_PACKET and not station.unanswered:
        return time_ns + phy.airtime_ns(mode, queues.packet_at(air, station.head).size)
    if kind != MAC and station.kind == DATA:
        # The end of a header may free a listener, which then sends.
        return time_ns if station.stage == PAYLOAD else min(station.end_ns, next_frame_ns)
    # The end of an exchange settles packets, unless its only one has been delivered.
    if rules.high_throughput or (
        kind == MAC and not queues.packet_at(air, station.sending).reported
    ):
        return time_ns
    return next_frame_ns
