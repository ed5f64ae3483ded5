"""A swarm's sends: arrays become packets, with no Python for each."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend import packet_id
from skyshoal.errors import suggest
from skyshoal.hosting import Services
from skyshoal.packets import PACKET_COLUMNS, Packets
from skyshoal_common.compiled import Runner, Table, kernel
from skyshoal_swarm.checksums import Checksums

_EVERYONE = np.zeros(0, np.int64)


class Radios:
    def __init__(
        self, host: Services, ids: NDArray[np.int64], phases_ns: NDArray[np.int64], runner: Runner
    ) -> None:
        self.like: NDArray[Any] | None = None
        """A row of what was last sent, which says how to read what is heard."""
        self.networks = host.plan.vehicle(int(ids[0])).networks
        self._host, self._ids, self._phases_ns = host, ids, phases_ns
        self._last_id = packet_id(ids, 0)
        self._describe, self._checksums = runner.on_arrays(_describe), Checksums(runner)
        everyone = np.arange(len(host.ids) + 1)
        self._is_on = {
            name: np.isin(everyone, host.plan.networks[name].members) for name in self.networks
        }

    def broadcast(self, rows: NDArray[np.intp], data: ArrayLike, network: str | None) -> None:
        names = self._networks(network)
        payloads = self._payloads(rows, data, names)
        for name in names:
            self._queue(name, rows, _EVERYONE, payloads)

    def send(
        self, rows: NDArray[np.intp], to: ArrayLike, data: ArrayLike, network: str | None
    ) -> None:
        """Each packet takes the first of the networks that its destination shares."""
        names, destination = self._networks(network), self._destinations(rows, to)
        shares = np.array([self._is_on[name].take(destination) for name in names])
        if not (reachable := shares.any(axis=0)).all():
            row = reachable.argmin()
            raise ValueError(
                f"vehicle {self._ids[rows[row]]}: vehicle {destination[row]} is not on "
                + (network or "any network of this vehicle")
            )
        first = shares.argmax(axis=0)
        used = {name: mask for index, name in enumerate(names) if (mask := first == index).any()}
        payloads = self._payloads(rows, data, tuple(used))
        for name, mask in used.items():
            self._queue(name, rows[mask], destination[mask], payloads[mask])

    def _networks(self, network: str | None) -> tuple[str, ...]:
        if network is not None and network not in self.networks:
            choices = suggest(network, self.networks)
            raise ValueError(f"these vehicles are not on a network {network!r}. {choices}")
        if not self.networks:
            raise ValueError("these vehicles have no network: see `networks` in the scenario")
        return self.networks if network is None else (network,)

    def _destinations(self, rows: NDArray[np.intp], to: ArrayLike) -> NDArray[np.int64]:
        given, count = np.asarray(to), len(self._ids)
        if given.dtype.kind not in "iu" or given.shape not in ((), (count,)):
            raise ValueError(
                f"`to` must be a vehicle's id, or {count} of them, not {given.dtype} of shape "
                f"{given.shape}"
            )
        destination = np.broadcast_to(given, count).take(rows).astype(np.int64)
        if (unknown := (destination < 1) | (destination > len(self._host.ids))).any():
            row = unknown.argmax()
            raise ValueError(
                f"vehicle {self._ids[rows[row]]}: there is no vehicle {destination[row]}: ids run "
                f"from 1 to {len(self._host.ids)}. Leave rows out with `where`."
            )
        return destination

    def _payloads(
        self, rows: NDArray[np.intp], data: ArrayLike, networks: tuple[str, ...]
    ) -> NDArray[np.uint8]:
        """A copy of the chosen rows, as bytes."""
        array = np.asarray(data)
        is_numbers = array.size > 0 and not array.dtype.hasobject
        # One row cannot do for all: n numbers would be a packet or n packets, by the swarm's size.
        if array.shape[:1] != (len(self._ids),) or not is_numbers:
            remedy = " For the same packet from each, send `[data] * len(swarm)`."
            raise ValueError(
                f"send an array of numbers with {len(self._ids)} rows, one a vehicle, not "
                f"{array.dtype} of shape {array.shape}.{remedy if is_numbers else ''}"
            )
        self.like, size = array[0, ...], array.nbytes // len(array)
        for name in networks:
            self._host.networks.outboxes[name].check_size(size)
        return np.ndarray((len(rows), size), np.uint8, array.take(rows, axis=0))

    def _queue(
        self,
        network: str,
        rows: NDArray[np.intp],
        to: NDArray[np.int64],
        payloads: NDArray[np.uint8],
    ) -> None:
        if not len(rows):
            return
        packed = bytearray(len(rows) * PACKET_COLUMNS.itemsize)
        table = np.frombuffer(packed, PACKET_COLUMNS)
        columns = table["sent_ns"], table["time_ns"], table["id"], table["flow"]
        first_ns, last_ns, loops_back = self._describe(
            rows, to, self._host.loop.now, self._phases_ns, self._last_id, *columns
        )
        table["size"] = payloads.shape[1]
        self._checksums.write(payloads, table["crc"])
        packets = Packets(packed, [], {}, loops_back, payloads.tobytes())
        self._host.networks.send_later(network, packets, (first_ns, last_ns))


@kernel
def _describe(
    rows: Table,
    destinations: Table,
    now_ns: int,
    phases_ns: Table,
    last_ids: Table,
    sent_ns: Table,
    time_ns: Table,
    ids: Table,
    flows: Table,
) -> tuple[int, int, bool]:
    """Fills the last four columns, for broadcasts if there are no `destinations`.

    Returns when the first and the last packet leave, and whether any is for its own sender.
    """
    first_ns = last_ns = now_ns + phases_ns[rows[0]]
    loops_back = False
    for index in range(len(rows)):
        row, to = rows[index], destinations[index] if len(destinations) else 0
        sent_ns[index] = time_ns[index] = when_ns = now_ns + phases_ns[row]
        ids[index] = last_ids[row] = packet = last_ids[row] + 1
        flows[index] = to << 16 | packet >> 32
        loops_back |= to == packet >> 32
        if when_ns < first_ns:
            first_ns = when_ns
        elif when_ns > last_ns:
            last_ns = when_ns
    return first_ns, last_ns, loops_back
