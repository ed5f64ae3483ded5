import numpy as np
import pytest


def test_each_relay_vehicle_starts_when_the_last_one_hovers(run):
    result = run("relay")
    times = list(result.results.values())
    assert np.diff([each["armed"] for each in times]) == pytest.approx(8.0 + 3.8, abs=0.5)
    for vehicle, entry in result.vehicles.items():
        assert entry["position"] == pytest.approx([5, 10 * (vehicle - 1), 0], abs=0.1)


@pytest.mark.parametrize("loss", [0, 0.5])
def test_followers_keep_ten_metres_all_the_way(run, loss):
    result = run("leader-follower", set={"networks.air.loss": loss})
    gaps = result.table("series")["value"]
    assert result.sim_time < 120
    assert np.median(np.abs(gaps - 10)) < 0.5
    # The worst gap follows the longest run of losses, which differs from seed to seed.
    assert gaps.min() > 6 and np.quantile(gaps, 0.99) < 14 and gaps.max() < (17 if loss else 14)


def test_the_flock_comes_home_having_met_new_neighbours(run):
    result = run("flock", set={"vehicles.0.count": 30})
    assert result.vehicles[30]["position"] == pytest.approx([150, 120, 20], abs=0.3)
    assert result.vehicles[30]["distance"] == pytest.approx(400, rel=0.03)
    assert max(each["met"] for each in result.results.values()) > 20
