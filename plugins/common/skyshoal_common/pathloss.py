"""Radio path loss."""

import math
from typing import Any

import numpy as np

SPEED_OF_LIGHT = 299_792_458.0
_DB_A_LOG = 10 / math.log(10)  # `log` takes half the time of `log10`


def path_loss_db(distance: Any, frequency: float, exponent: float = 2.0) -> Any:
    """Free space over the first metre, then log-distance. Takes numbers or arrays."""
    first_metre = 20 * math.log10(4 * math.pi * frequency / SPEED_OF_LIGHT)
    return first_metre + exponent * _DB_A_LOG * np.log(np.maximum(distance, 1.0))


def reach(loss_db: Any, frequency: float, exponent: float = 2.0) -> Any:
    """The distance at which `path_loss_db` comes to `loss_db`."""
    return 10 ** ((loss_db - path_loss_db(1.0, frequency)) / (10 * exponent))
