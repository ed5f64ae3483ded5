"""Frame exchanges: a broadcast, or a unicast with its acknowledgement and retries."""

import math

from skyshoal_net_wifi.backoff import contend, draw_backoff
from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.phy import airtime_ns
from skyshoal_net_wifi.queues import add_attempt, add_fate, packet_at, remove, report
from skyshoal_net_wifi.state import (
    ACK,
    ACK_DUE,
    DATA,
    DELIVERED,
    NEVER,
    NO_PACKET,
    OUT_OF_RANGE,
    PAYLOAD,
    QUEUE_TIMEOUT,
    REQUEST,
    RETRIES_SPENT,
    Air,
    Row,
)
from skyshoal_net_wifi.timers import FRAME, MAC, set_timer

MOST_IN_A_FRAME = 64
_MOST_TRIES = 7
_LARGEST_WINDOW = 1023
_ACK_BYTES, _BLOCK_ACK_BYTES, _REQUEST_BYTES = 14, 32, 24
_LARGEST_FRAME_BYTES, _LONGEST_FRAME_NS = 65_535, 5_484_000


@compiled
def load_frame(air: Air, me: int, now: int) -> None:
    """Makes a frame of the first packet. 802.11n adds others for the same destination."""
    rules, mode, counts, station = air.rules[0], air.modes[DATA], air.counts[0], air.stations[me]
    last = packet_at(air, station.head)
    station.sending, station.kind, station.to = station.head, DATA, last.destination
    size, count, number = last.size, 1, last.next
    _load(last, now + mode.header_ns, now + airtime_ns(mode, size))
    while rules.high_throughput and station.to and number != NO_PACKET and count < MOST_IN_A_FRAME:
        packet = packet_at(air, number)
        if packet.queued and packet.destination == station.to:
            # One that is acknowledged takes no airtime. It waits only for those before it.
            grown = size if packet.acknowledged else size + -size % 4 + 4 + packet.size
            if grown > _LARGEST_FRAME_BYTES or airtime_ns(mode, grown) > _LONGEST_FRAME_NS:
                break
            _load(packet, last.end_ns, now + airtime_ns(mode, grown))
            last.next_in_frame = number
            last, size, count = packet, grown, count + 1
        number = packet.next
    set_timer(air.timers, MAC, me, NEVER)
    station.end_ns = last.end_ns
    if station.to and station.to == station.unanswered:
        # Only ask which of these packets arrived, which is much quicker than sending them again.
        station.kind, station.end_ns = REQUEST, now + airtime_ns(air.modes[REQUEST], _REQUEST_BYTES)
    in_block = count > 1 or station.kind == REQUEST
    station.unanswered = station.to if in_block else 0
    station.ack_ns = airtime_ns(air.modes[ACK], _BLOCK_ACK_BYTES if in_block else _ACK_BYTES)
    counts.frames += 1
    counts.retries += station.tries > 0


@compiled
def _load(packet: Row, start_ns: int, end_ns: int) -> None:
    packet.sending, packet.next_in_frame, packet.errors = True, NO_PACKET, 0
    packet.start_ns, packet.end_ns = start_ns, end_ns


@compiled
def after_frame(air: Air, me: int, now: int, reached: bool) -> None:
    rules, station = air.rules[0], air.stations[me]
    other = air.stations[station.to]
    if station.kind == ACK:
        if reached and other.sending != NO_PACKET and station.distance <= rules.ack_reach:
            _end_exchange(air, station.to, now, True)
    elif station.to:
        timeout_ns = rules.sifs_ns + rules.slot_ns + air.modes[ACK].header_ns
        set_timer(air.timers, MAC, me, now + timeout_ns)
        if reached:
            _deliver_in_order(air, station, now)
            other.stage, other.kind, other.to = ACK_DUE, ACK, me
            other.end_ns = now + rules.sifs_ns + station.ack_ns
            set_timer(air.timers, FRAME, station.to, now + rules.sifs_ns)
    else:
        _report_broadcast(air, station, now)
        _end_exchange(air, me, now, True)


@compiled
def time_out(air: Air, me: int, now: int) -> None:
    """No acknowledgement has come, unless it is the frame that is arriving now."""
    arriving = air.stations[air.stations[me].locked]
    if arriving.stage == PAYLOAD:
        set_timer(air.timers, MAC, me, arriving.end_ns)
    else:
        _end_exchange(air, me, now, False)


@compiled
def _deliver_in_order(air: Air, station: Row, now: int) -> None:
    number = station.sending
    while number != NO_PACKET and packet_at(air, number).received:
        report(air, packet_at(air, number), now, DELIVERED)
        number = packet_at(air, number).next_in_frame


@compiled
def _report_broadcast(air: Air, station: Row, now: int) -> None:
    packet = packet_at(air, station.sending)
    packet.acknowledged = True
    if station.first_signal == station.last_signal:
        report(air, packet, now, OUT_OF_RANGE)
        return
    for row in range(station.first_signal, station.last_signal):
        signal = air.signals[row]
        add_attempt(air, signal.receiver, signal.outcome, 10 * math.log10(signal.power))
    add_fate(air, packet.id, now)
    packet.reported = True


@compiled
def _end_exchange(air: Air, me: int, now: int, answered: bool) -> None:
    """Removes the frame's packets that are done with, and backs off."""
    rules, station = air.rules[0], air.stations[me]
    station.tries += 1
    # A block ack is requested for as long as its packets live.
    spent = not answered and station.tries >= _MOST_TRIES and not station.unanswered
    number, in_order = station.sending, True
    while number != NO_PACKET:
        packet = packet_at(air, number)
        number, packet.sending = packet.next_in_frame, False
        packet.acknowledged |= answered and packet.received
        if station.off:
            remove(air, packet, now, station.off)
        elif spent or (packet.acknowledged and in_order):
            remove(air, packet, now, air.stations[station.to].off or RETRIES_SPENT)
        elif packet.expires_ns <= now:
            remove(air, packet, now, QUEUE_TIMEOUT)
        else:
            in_order = False
    if in_order:  # none is left to ask about
        station.unanswered = 0
    if answered or spent:
        station.tries, station.unanswered, station.window = 0, 0, rules.least_window
    else:
        station.window = min(2 * station.window + 1, _LARGEST_WINDOW)
    station.sending, station.quiet_from_ns = NO_PACKET, now
    draw_backoff(station)
    contend(rules, air.timers, station)
