"""Refuses two addresses that lead to one X-Plane, which would be one aircraft under two agents.

X-Plane reports nothing that identifies it. So each simulator in turn is marked with a random
number, and a later one that already shows such a number is the same simulator.
"""

import secrets
from collections.abc import Hashable, Sequence

from skyshoal import BackendError
from skyshoal.backend import VehicleContext
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.aircraft import Aircraft
from skyshoal_sim_xplane.connection import Connection

MARKED = "sim/cockpit/misc/radio_altimeter_minimum"
"""The decision height in feet. It can be written, and only works a warning light."""


def refuse_aliases(fleet: Sequence[Aircraft], context: VehicleContext) -> None:
    if len(fleet) < 2:
        return
    owners: dict[Hashable, Connection] = {}
    """By address in numbers, and by mark."""
    for aircraft in fleet:
        connection = aircraft.connection
        shown = _read(connection, aircraft.spec.settings.rate)
        if other := owners.get(connection.peer) or owners.get(shown):
            raise BackendError(
                f"{other.name} and {connection.name} are one simulator, which cannot fly two "
                "vehicles. Give each its own in `addresses`."
            )
        mark = 100 + secrets.randbits(22) / 2**14  # exact in the protocol's 32-bit floats
        owners[connection.peer] = owners[mark] = connection
        try:
            _write(connection, mark, shown)
        except BackendError as error:
            context.log(str(error), aircraft.spec.id, "WARNING")


def _read(connection: Connection, rate: int) -> float:
    connection.watch([MARKED], rate)
    connection.wait_until(lambda: MARKED in connection.values, connection.silence)
    return connection.values[MARKED]


def _write(connection: Connection, mark: float, original: float) -> None:
    connection.request(codec.write(MARKED, mark), undo=codec.write(MARKED, original))
    connection.wait_until(
        lambda: connection.values[MARKED] == mark,
        lambda: BackendError(
            f"{connection.name} keeps its own {MARKED}, so another of its addresses would go "
            "unnoticed. Check that each vehicle has its own simulator."
        ),
    )
