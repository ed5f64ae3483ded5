import numpy as np
import pytest

import skyshoal
from skyshoal.backend import world_of
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal.settings import load
from skyshoal_common.propagation import Propagation, PropagationSettings


@pytest.fixture(scope="session")
def world():
    """The world of a `[world]` table."""
    registry = Registry()

    def world(table, seed=1):
        tables = {"world": table} if table else {}
        scenario = skyshoal.Scenario(seed=seed, vehicles=[{"agent": "idle"}], **tables)
        return world_of(resolve(scenario, registry))

    return world


@pytest.fixture
def loss_db(world):
    """The loss on paths between distinct vehicles, under a network's keys."""

    def loss_db(starts, ends, table=None, frequency=2.4e9, seed=1, **keys):
        settings = load(PropagationSettings, keys, "")
        propagation = Propagation(settings, world(table, seed), frequency, None)
        starts, ends = np.broadcast_arrays(*(np.array(e, float, ndmin=2) for e in (starts, ends)))
        ids = np.arange(len(starts))
        return propagation.loss_db(ids, ids + len(ids), starts, ends)

    return loss_db
