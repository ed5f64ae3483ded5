"""The hook for radio propagation models, and the bundled ones."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from skyshoal.hooks import Ref, hookimpl, hookspec

SKYSHOAL_API = 1


class PropagationModel(NamedTuple):
    """A value for `propagation`: a function from `Paths` to the loss on each, in dB."""

    name: str
    summary: str
    function: Ref
    gain_db: float = math.inf
    """The most by which it loses less than free space. With a bound, far pairs are skipped."""
    counts_buildings: bool = False
    """True if its losses include those of buildings, so that only terrain is added."""


class Hooks(Protocol):
    @hookspec
    def skyshoal_propagation_models(self) -> Iterable[PropagationModel]:
        """Propagation models, for every radio with path loss."""


@hookimpl
def skyshoal_hooks() -> list[type]:
    return [Hooks]


@hookimpl
def skyshoal_propagation_models() -> list[PropagationModel]:
    simple = [
        PropagationModel(name, summary, f"{__name__}.open_ground:{name}", gain_db)
        for name, gain_db, summary in [
            ("friis", 0.0, "Free space."),
            ("log_distance", 0.0, "Free space for a metre, then 10 x `exponent` dB a decade."),
            ("three_log_distance", 2.4, "An exponent of 1.9 up to 200 m, and 3.8 beyond."),
            ("two_ray", 0.0, "Free space, then the fourth power of distance over ground."),
            ("two_ray_phase", 6.1, "The direct and the reflected wave, with their nulls."),
        ]
    ]
    return simple + [
        PropagationModel(
            f"3gpp_{area}_av",
            f"3GPP TR 36.777 air-to-ground: {cell}.",
            f"{__name__}.tr36777:{area}_av",
            gain_db=4.5,
            counts_buildings=True,
        )
        for area, cell in [("rma", "rural macro"), ("uma", "urban macro"), ("umi", "urban micro")]
    ]
