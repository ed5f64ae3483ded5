import pytest

import skyshoal

pytestmark = pytest.mark.slow

SMALL_TOWN = {
    "world.town.size": 300,
    "world.no_fly": [{"center": [90, 0], "radius": 10}],
    "world.chargers.0.power": 5000,
    "world.targets.0.count": 4,
    "world.targets.0.placement.box": [[-140, 60, 0], [140, 140, 0]],
    "vehicles.1.count": 3,
    "vehicles.1.params.size": 300,
}


@pytest.mark.parametrize(
    "backend", ["link", "wifi", pytest.param("ns3", marks=pytest.mark.needs("ns-3"))]
)
def test_search_and_rescue_on_each_radio_and_any_workers(backend):
    changes = SMALL_TOWN | {"networks.air.backend": backend}
    result = skyshoal.run("search-and-rescue", set=changes, record=False)
    world, (base, *drones) = result.summary["world"], result.results.values()
    assert world["collisions"] == world["crashes"] == world["no_fly_entries"] == 0
    assert base["reported"] == base["visited"] == world["targets_found"] >= 3
    assert sum(len(drone["visited"]) for drone in drones) == base["visited"]
    assert result.summary["reproducible"] and not result.summary["warnings"]
    short = {"set": changes | {"duration": 70}, "record": False}
    digests = {skyshoal.run("search-and-rescue", **short, **w).digest for w in ({}, {"workers": 2})}
    assert len(digests) == 1


def test_crossing_collides_only_when_beacons_are_lost():
    def collisions(loss):
        changes = {"vehicles.0.count": 30, "networks.air.loss": loss}
        result = skyshoal.run("crossing", set=changes, record=False)
        assert len(result.results) == 30
        return result.summary["world"]["collisions"]

    assert collisions(0) == 0 < collisions(1)
