"""A swarm's sends: arrays become packets, with no Python for each."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend import BROADCAST, packet_id
from skyshoal.errors import suggest
from skyshoal.hosting import Services
from skyshoal.packets import PACKET_COLUMNS, Packets, flow_of


class Radios:
    def __init__(
        self, host: Services, ids: NDArray[np.int64], phases_ns: NDArray[np.int64]
    ) -> None:
        self.like: NDArray[Any] | None = None
        """A row of what was last sent, which says how to read what is heard."""
        self.networks = host.plan.vehicle(int(ids[0])).networks
        self._host, self._ids, self._phases_ns = host, ids, phases_ns
        self._last_id = packet_id(ids, 0)
        everyone = np.arange(len(host.ids) + 1)
        self._is_on = {
            name: np.isin(everyone, host.plan.networks[name].members) for name in self.networks
        }

    def broadcast(self, rows: NDArray[np.intp], data: ArrayLike, network: str | None) -> None:
        names = self._networks(network)
        payloads = self._payloads(rows, data, names)
        for name in names:
            self._queue(name, rows, BROADCAST, payloads)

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
    ) -> NDArray[np.void]:
        """The chosen rows, each as one item of raw bytes."""
        array = np.asarray(data)
        if array.shape[:1] != (len(self._ids),) or array.dtype.hasobject or not array.size:
            raise ValueError(
                f"send an array of numbers with {len(self._ids)} rows, one a vehicle, not "
                f"{array.dtype} of shape {array.shape}"
            )
        self.like, size = array[0, ...], array.nbytes // len(array)
        for name in networks:
            self._host.networks.outboxes[name].check_size(size)
        return np.frombuffer(array.take(rows, axis=0).tobytes(), f"V{size}")

    def _queue(self, network: str, rows: NDArray[np.intp], to: Any, payloads: Any) -> None:
        if not len(rows):
            return
        data = payloads.tolist()
        self._last_id[rows] = ids = self._last_id.take(rows) + 1
        source, sent_ns = self._ids.take(rows), self._phases_ns.take(rows) + self._host.loop.now
        table = np.zeros(len(rows), PACKET_COLUMNS)
        table["sent_ns"] = table["time_ns"] = sent_ns
        table["id"], table["flow"], table["size"] = ids, flow_of(source, to), payloads.itemsize
        table["crc"] = np.fromiter(map(crc32, data), np.uint32, len(data))
        loops_back = to is not BROADCAST and bool((source == to).any())
        packets = Packets(bytearray(table), data, {}, loops_back)
        self._host.networks.send_later(network, packets)
