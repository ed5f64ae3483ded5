"""Background packets load a network and are recorded, but no agent is given them."""

from collections.abc import Callable

import numpy as np

from skyshoal.messages import BACKGROUND
from skyshoal.packets import Outcomes


def deliver_foreground(deliver: Callable[[Outcomes], None], outcomes: Outcomes) -> None:
    kinds = outcomes.packets.kinds
    if BACKGROUND not in kinds.values():
        deliver(outcomes)
        return
    ids = outcomes.packets.table()["id"].tolist()
    if any(for_agents := [kinds.get(packet) != BACKGROUND for packet in ids]):
        deliver(outcomes.select(np.array(for_agents)))
