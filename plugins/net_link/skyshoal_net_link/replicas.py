"""Who is in reach when a run holds replicas, which fill the same space but never meet."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Packets
from skyshoal.errors import BackendError
from skyshoal.packets import flow_destination, flow_source
from skyshoal.scenario import Replicas
from skyshoal_common.compiled import Runner, Table, kernel


class InReplica:
    """Replicas are small, so each packet tries every member of its own."""

    def __init__(
        self,
        replicas: Replicas,
        members: Sequence[int],
        positions: NDArray[np.float64],
        reach: NDArray[np.float64],
    ) -> None:
        ids, self._replica = np.array(members), replicas.index
        by_replica = ids[self._replica[ids].argsort(kind="stable")]
        self._members = by_replica.reshape(len(replicas.seeds), -1)
        self._geometry = self._replica, self._members, positions, reach * reach
        self._search = Runner(compile=True, makes_arrays=False).function(_search)

    def attempts(self, packets: Packets, out_of_range: int) -> tuple[list[int], bytes, bytes]:
        """The columns `counts`, `receivers` and `reason` of the packets' outcomes."""
        flows = packets.table()["flow"].astype(np.int64)
        source, to = flow_source(flows), flow_destination(flows)
        counts, room = np.empty(len(flows), np.int64), len(flows) * self._members.shape[1]
        receivers, reason = np.empty(room, np.uint16), np.zeros(room, np.uint8)
        found = self._search(*self._geometry, source, to, out_of_range, counts, receivers, reason)
        if found < 0:
            raise BackendError(
                f"vehicle {source[~found]} sent to vehicle {to[~found]}, which is in another world "
                "of the batch. Take ids from the packets that a vehicle has heard."
            )
        reasons = reason[:found].tobytes()
        return counts.tolist(), receivers[:found].tobytes(), reasons * (out_of_range in reasons)


@kernel
def _search(
    replica: Table,
    members: Table,
    positions: Table,
    limits: Table,
    sources: Table,
    destinations: Table,
    out_of_range: int,
    counts: Table,
    receivers: Table,
    reason: Table,
) -> int:
    """Returns how many attempts there are, or `~index` of a packet for another replica."""
    found = 0
    for index in range(len(sources)):
        source, to, first = sources[index], destinations[index], found
        if to and replica[to] != replica[source]:
            return ~index
        for other in members[replica[source]]:
            east = positions[other, 0] - positions[source, 0]
            north = positions[other, 1] - positions[source, 1]
            up = positions[other, 2] - positions[source, 2]
            is_meant = other == to if to else other != source
            if is_meant and east * east + north * north + up * up <= limits[source]:
                receivers[found] = other
                found += 1
        if found == first:  # a packet that nobody can hear has one attempt
            receivers[found], reason[found] = to, out_of_range
            found += 1
        counts[index] = found - first
    return found
