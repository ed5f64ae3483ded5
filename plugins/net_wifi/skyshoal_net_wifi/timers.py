"""Each station's two timers, as the leaves of a tree in which a node holds its children's earliest.

Node 1 is the root. At one instant, frames' timers fire before MACs', and lower ids first.
"""

import numpy as np

from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.state import NEVER, Table

FRAME, MAC = range(2)


def new_timers(stations: int) -> Table:
    return np.full(4 << stations.bit_length(), NEVER, np.int64)


@compiled
def set_timer(timers: Table, kind: int, station: int, time_ns: int) -> None:
    node = (2 + kind) * (len(timers) >> 2) + station
    while node and timers[node] != time_ns:
        timers[node] = time_ns
        time_ns = min(time_ns, timers[node ^ 1])
        node >>= 1


@compiled
def is_leaf(timers: Table, node: int) -> bool:
    return 2 * node >= len(timers)


@compiled
def timer_at(timers: Table, leaf: int) -> tuple[int, int]:
    """Its kind and its station."""
    quarter = len(timers) >> 2
    return (MAC if leaf >= 3 * quarter else FRAME), leaf & (quarter - 1)


@compiled
def first_timer(timers: Table) -> tuple[int, int]:
    node = 1
    while not is_leaf(timers, node):
        node = 2 * node + (timers[2 * node] != timers[node])
    return timer_at(timers, node)
