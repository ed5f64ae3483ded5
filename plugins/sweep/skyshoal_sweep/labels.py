"""How the page names keys and metrics, and in which units it shows them."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Best = Literal["lowest", "highest"] | None

# By a pattern of the metric's name: its SI unit, and which end is best. The first match counts.
_KINDS: list[tuple[str, str, Best]] = [
    (r"^not_finite\.", "%", None),
    (r"\.result(\.|$)", "", None),  # only the agent's author knows
    (r"\.delivery$", "%", "highest"),
    (r"\.ended\.", "%", "lowest"),
    (r"\.energy$", "J", "lowest"),
    (r"\.delay(\.|$)|^lag\.", "s", "lowest"),
    (r"\.dropped(\.|$)|\.(collisions|near_misses|inbox_overflow)$", "", "lowest"),
    (r"^world\.(crashes|no_fly_entries)$", "", "lowest"),
    (r"^world\.targets_found$", "", "highest"),
    (r"(overhead|control|relayed|header)_bytes$", "B", "lowest"),
    (r"_bytes$", "B", None),
    (r"\.distance$", "m", None),
    (r"^sim_time$", "s", None),
]


class Scale(NamedTuple):
    unit: str
    factor: float
    best: Best


def scale(metric: str, means: Iterable[float]) -> Scale:
    """A unit that suits the size of these means."""
    unit, best = next(((u, b) for form, u, b in _KINDS if re.search(form, metric)), ("", None))
    largest = max(map(abs, filter(math.isfinite, means)), default=0)
    if unit == "%":
        return Scale(unit, 100, best)
    if unit == "s" and 0 < largest < 1:
        return Scale("ms", 1000, best)
    if unit in ("J", "B") and largest >= 1000:
        return Scale(f"k{unit}", 0.001, best)
    return Scale(unit, 1, best)


def short_keys(keys: Sequence[str]) -> dict[str, str]:
    """The shortest ending that tells each from the others: `loss` for `networks.air.loss`."""
    short = {}
    for key in keys:
        parts = key.split(".")
        endings = (".".join(parts[start:]) for start in reversed(range(len(parts))))
        others = [f".{other}" for other in keys if other != key]
        unique = (e for e in endings if not any(other.endswith(f".{e}") for other in others))
        short[key] = next((ending for ending in unique if not ending[:1].isdecimal()), key)
    return short


def number(value: float, digits: int = 4, sign: str = "") -> str:
    if math.isnan(value):
        return "not a number"
    if math.isinf(value):
        return f"{value:{sign}}".replace("inf", "∞")
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e15 else f"{value:{sign}.{digits}g}"
