"""Background packets load a network and are recorded, but no agent is given them."""

from collections.abc import Callable

import numpy as np

from skyshoal.columns import ATTEMPT_BLANKS
from skyshoal.messages import BACKGROUND, Outcomes


def deliver_foreground(deliver: Callable[[Outcomes], None], outcomes: Outcomes) -> None:
    fates = [fate for fate in outcomes.fates if fate.packet.kind != BACKGROUND]
    if len(fates) == len(outcomes.fates):
        deliver(outcomes)
    elif fates:
        kept = np.repeat(
            [fate.packet.kind != BACKGROUND for fate in outcomes.fates],
            [len(fate.receivers) // 2 for fate in outcomes.fates],
        )
        columns = {
            name: np.frombuffer(column, blank.dtype)[kept].tobytes()
            for name, blank in ATTEMPT_BLANKS.items()
            if (column := getattr(outcomes, name))
        }
        deliver(Outcomes(outcomes.network, fates, reasons=outcomes.reasons, **columns))
