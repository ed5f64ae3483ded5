"""Limits on traffic, which end a broadcast storm before it fills the memory."""

from collections import Counter

from skyshoal.packets import Packets, flow_source


def most_sends(vehicles: int) -> int:
    """Of one host on one network, before the first of them can arrive."""
    return max(20 * vehicles, min(1_000_000, 200_000_000 // vehicles))


def most_attempts(vehicles: int) -> int:
    """Of one network at once. It leaves room for a large swarm in which all hear all."""
    return 20_000_000 + 2000 * vehicles


def describe_storm(packets: Packets, amount: str) -> str:
    senders = Counter(map(flow_source, packets.flows()))
    worst = ", ".join(f"{vehicle} ({count:,})" for vehicle, count in senders.most_common(5))
    return (
        f"a packet storm: {amount} at once, most from vehicles {worst}. If agents pass on what "
        "they hear, let each pass a message on only once"
    )
