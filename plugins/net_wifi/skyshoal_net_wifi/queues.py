"""Packets, from their arrival in a station's queue to the report of their fate."""

import math

from skyshoal_net_wifi.backoff import contend, wake
from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.state import DELIVERED, NEVER, NO_PACKET, QUEUE_FULL, QUEUE_TIMEOUT, Air, Row

LIFETIME_NS = 500_000_000


@compiled
def packet_at(air: Air, number: int) -> Row:
    return air.packets[number & (len(air.packets) - 1)]


@compiled
def admit(air: Air, now: int, packet_id: int, source: int, destination: int, size: int) -> None:
    rules, counts, station = air.rules[0], air.counts[0], air.stations[source]
    # A broadcast leaves the queue as it goes on the air, since it is never sent again.
    waiting = station.queued
    if station.sending != NO_PACKET and not packet_at(air, station.sending).destination:
        waiting -= 1
    if station.off or waiting >= rules.queue:
        add_attempt(air, destination, station.off if station.off else QUEUE_FULL, math.nan)
        add_fate(air, packet_id, now)
        return
    number = counts.packets
    counts.packets += 1
    packet = packet_at(air, number)
    packet.id, packet.source, packet.destination = packet_id, source, destination
    packet.size, packet.expires_ns = size + rules.header_bytes, now + LIFETIME_NS
    packet.sending = packet.received = packet.acknowledged = packet.reported = False
    packet.queued, packet.next, packet.rssi_dbm = True, NO_PACKET, math.nan
    station.queued += 1
    if station.queued > 1:
        packet_at(air, station.tail).next = number
    else:
        station.head = number
        wake(rules, station, now)
        contend(rules, air.timers, station)
    station.tail = number


@compiled
def remove(air: Air, packet: Row, now: int, reason: int) -> None:
    """Takes a packet out of its queue. `reason` stands only if its destination never got it."""
    counts, station = air.counts[0], air.stations[packet.source]
    report(air, packet, now, reason)
    packet.queued = False
    station.queued -= 1
    # One from the middle of a queue stays linked, and is passed over.
    while station.queued and not packet_at(air, station.head).queued:
        station.head = packet_at(air, station.head).next
    while counts.oldest < counts.packets and not packet_at(air, counts.oldest).queued:
        counts.oldest += 1
    _pass_the_removed(air)


@compiled
def next_expiry_ns(air: Air) -> int:
    counts = air.counts[0]
    return packet_at(air, counts.expiring).expires_ns if counts.expiring < counts.packets else NEVER


@compiled
def expire(air: Air, now: int) -> None:
    """Ends the oldest lifetime. A packet that is being sent is left to finish that try."""
    counts = air.counts[0]
    packet = packet_at(air, counts.expiring)
    counts.expiring += 1
    _pass_the_removed(air)
    if not packet.sending:
        discard(air, packet, now, QUEUE_TIMEOUT)


@compiled
def discard(air: Air, packet: Row, now: int, reason: int) -> None:
    """Removes a packet that was waiting for the channel."""
    remove(air, packet, now, reason)
    contend(air.rules[0], air.timers, air.stations[packet.source])


@compiled
def report(air: Air, packet: Row, now: int, reason: int) -> None:
    if not packet.reported:
        packet.reported = True
        outcome = DELIVERED if packet.received else reason
        add_attempt(air, packet.destination, outcome, packet.rssi_dbm)
        add_fate(air, packet.id, now)


@compiled
def add_attempt(air: Air, receiver: int, outcome: int, rssi_dbm: float) -> None:
    counts = air.counts[0]
    row = counts.attempts
    air.receivers[row], air.outcomes[row], air.rssi_dbm[row] = receiver, outcome, rssi_dbm
    counts.attempts += 1


@compiled
def add_fate(air: Air, packet_id: int, now: int) -> None:
    """Claims the attempts since the last fate."""
    counts, fates = air.counts[0], air.fates
    fates[counts.fates] = packet_id, now, counts.attempts - counts.claimed
    counts.fates, counts.claimed = counts.fates + 1, counts.attempts


@compiled
def _pass_the_removed(air: Air) -> None:
    counts = air.counts[0]
    while counts.expiring < counts.packets and not packet_at(air, counts.expiring).queued:
        counts.expiring += 1
