import numpy as np
import pytest

from skyshoal_sim_xplane.estimates import autopilot_lan, most_simulators, simulator_lan

pytestmark = pytest.mark.slow

RING = [[a, b] for a in range(1, 5) for b in range(1, 5) if (a - b) % 2]


@pytest.fixture
def fly(run, formation_error):
    return lambda changes: formation_error(run("formation", set={"events": [], **changes}))


def test_it_follows_the_linear_law_that_linearisation_promises(fly):
    from scipy.linalg import expm

    time, error = fly({"duration": 30})
    heading = np.array([0, 0.5, -0.7, 1])
    ahead = 2 * np.transpose([np.cos(heading), np.sin(heading), 0 * heading])
    from_slots = np.array([(0, 0, 20), (-5, 5, 18), (5, -8, 23), (6, -4, 15)])
    laplacian = np.diag([0, 1, 1, 1]) - np.eye(4, k=-1)
    system = np.block([[np.zeros((4, 4)), np.eye(4)], [-0.25 * laplacian, -laplacian]])
    for row in range(0, len(time), 30):
        points = (expm(system * time[row]) @ np.vstack([from_slots + ahead, ahead]))[:4]
        ideal = np.linalg.norm(points - points[0], axis=1).max()
        assert error[row] == pytest.approx(ideal, abs=0.05, rel=0.15)
    assert time[error > 0.1][-1] == pytest.approx(18.1, abs=0.5)


@pytest.mark.parametrize(
    ("changes", "stable", "unstable"),
    [({}, 0.3, 0.5), ({"networks.link.topology": RING}, 0.1, 0.3)],
    ids=["chain", "ring"],
)
def test_delay_takes_its_stability(fly, changes, stable, unstable):
    changes = {**changes, "duration": 50}
    assert fly({**changes, "networks.link.delay": stable})[1][-150:].max() < 0.1
    assert fly({**changes, "networks.link.delay": unstable})[1][-150:].max() > 1


def test_a_delay_of_neighbours_alone_only_makes_it_trail(fly):
    _, error = fly({"networks.link.delay": 1, "vehicles.*.params.feed": {}, "duration": 50})
    hops, speed = 3, 2
    assert error[-150:] == pytest.approx(hops * speed * 1, abs=0.05)


def test_it_recovers_from_a_change_of_topology(fly):
    change = {"action": "set", "network": "link"}
    events = [
        {**change, "at": 22, "values": {"topology": [[1, 2], [3, 4]]}},
        {**change, "at": 30, "values": {"topology": [[1, 4], [4, 3], [3, 2]]}},
    ]
    time, error = fly({"events": events, "duration": 55, "vehicles.2.params.cruise": [2, -2, 0]})
    assert error[time < 22][-1] < 0.1 and error[time < 30][-1] > 10 and error[-1] < 0.1


def test_followers_report_their_error(run):
    results = run("formation", set={"duration": 0.2}).results
    assert results[1] == {} and results[2]["error"] == pytest.approx(8.2, abs=0.2)


@pytest.mark.needs("X-Plane stand-in")
def test_the_same_agent_forms_up_helicopters(fly):
    keys = {"vehicles.*.backend": "xplane", "vehicles.*.xplane.timeout": 60, "duration": 35}
    _, error = fly(keys)
    assert error[0] > 10 and error[-90:].max() < 0.2


def test_the_bandwidth_estimates(cli):
    assert most_simulators(100e6, rate=30, size=185) == 46
    assert simulator_lan(46) == 95_992_800 and simulator_lan(47) > 100e6
    assert (simulator_lan(4), autopilot_lan(4)) == (888_000, 355_200)
    printed = cli("check", "formation").stdout
    assert "888.0 kbit/s" in printed and "355.2 kbit/s" in printed
    assert "carries 46 simulators, or 40" in printed
    assert "simulator" not in cli("check", "relay").stdout
