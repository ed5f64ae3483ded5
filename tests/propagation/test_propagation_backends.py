"""Every radio honours the same keys, and the same world."""

import asyncio
import math

import pytest

import skyshoal
from skyshoal import ScenarioError, hooks
from skyshoal_propagation import PropagationModel

pytestmark = pytest.mark.slow
needs = pytest.mark.needs
FREE_SPACE_DB = 20 * math.log10(4 * math.pi * 100 * 2.412e9 / 299_792_458)
WALL = {"footprint": [[50, -5], [50.001, -5], [50.001, 5], [50, 5]], "height": 11.25}
"""Its diffraction parameter between the first two radios is 1, which P.526 gives as 13.9 dB."""
POSITIONS = [[0, 0, 10], [100, 0, 10], [0, 100, 10]]
MODEL = """
def uphill(paths):
    return 70 + paths.receiver + 10 * (paths.sender > paths.receiver)

def lossless(paths):
    return 60

def bad_shape(paths):
    return [1, 2, 3, 4, 5]

def not_a_number(paths):
    return paths.distance * float("nan")

def late_fault(paths):
    return 60 + 1 / (3 not in paths.sender)
"""


def radio(backend, marks=(), **keys):
    return pytest.param({"backend": backend, "power_dbm": 20, **keys}, marks=marks, id=backend)


LINK = radio("link", model="path_loss", frequency=2.412e9)
LOCKSTEP = [LINK, radio("wifi"), radio("ns3", needs("ns-3"))]
every_radio = pytest.mark.parametrize(
    "network",
    [
        *LOCKSTEP,
        radio("ns3", needs("ns-3"), standard="802.15.4"),
        radio("usrp", needs("gnuradio-config-info"), frequency=2.412e9, paced=False),
        radio("emane", [needs("emane"), pytest.mark.unpackaged, pytest.mark.wall_clock]),
    ],
)


async def listen(me):
    heard = {}
    me.on_packet(lambda packet: heard.update({str(packet.source): packet.rssi_dbm}))
    await asyncio.sleep(0.1 * me.id)
    me.broadcast(bytes(20))
    await asyncio.sleep(0.7 - me.time)
    return heard


@pytest.fixture
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MODEL)

    def scenario(network, world=None, positions=POSITIONS, **keys):
        group = {"agent": listen, "backend": "static", "positions": positions}
        table = {"networks": {"air": network | keys}, "vehicles": [group], "seed": 1}
        return skyshoal.Scenario(**table, **{"world": world} if world else {})

    return scenario


@pytest.fixture
def losses(run, scenario):
    """The loss in dB from sender to receiver, for those that were heard."""

    def losses(*arguments, options=None, **keys):
        results = run(scenario(*arguments, **keys), **options or {}).results
        return {(int(s), int(r)): 20 - rssi for r in results for s, rssi in results[r].items()}

    return losses


def near(value, network):
    """A simulated USRP measures its signal."""
    return pytest.approx(value, abs=0.5 if network["backend"] == "usrp" else 0.1)


@every_radio
def test_the_world_weakens_a_signal_by_default(losses, network):
    found = losses(network, {"obstacles": [WALL]})
    assert [found[1, 2], found[2, 1]] == near([FREE_SPACE_DB + 13.9] * 2, network)
    assert found[1, 3] == near(FREE_SPACE_DB, network)


@every_radio
def test_a_model_in_a_file_need_not_be_the_same_both_ways(losses, network):
    found = losses(network, propagation="mine.py:uphill")
    expected = {(s, r): 70 + r + 10 * (s > r) for s in (1, 2, 3) for r in (1, 2, 3) if s != r}
    assert found == near(expected, network)


@pytest.mark.parametrize("network", LOCKSTEP)
def test_a_model_may_reach_farther_than_free_space(losses, network):
    far = [[0, 0, 10], [20_000, 0, 10]]
    assert losses(network, None, far, propagation="mine.py:lossless") == near(
        {(1, 2): 60, (2, 1): 60}, network
    )


@pytest.mark.parametrize("network", LOCKSTEP)
def test_thick_walls_silence_a_link_unless_obstruction_is_off(losses, network):
    world = {"obstacles": [WALL | {"height": 200}]}
    assert (1, 2) not in losses(network, world, wall_loss_db=40)
    assert losses(network, world, obstruction=False)[1, 2] == near(FREE_SPACE_DB, network)


@pytest.mark.parametrize("network", LOCKSTEP)
@pytest.mark.parametrize(
    "keys",
    [
        {"propagation": "log_distance", "exponent": 2.3},
        {"propagation": "three_log_distance"},
        {"propagation": "two_ray"},
        {"propagation": "3gpp_uma_av"},
        {"correlated_shadowing": {"deviation_db": 3}},
    ],
)
def test_a_key_means_the_same_on_each(losses, network, keys):
    world, positions = (
        {"obstacles": [WALL | {"height": 0.1}]},
        [[0, 0, 0], [100, 0, 2], [0, 90, 40]],
    )
    found = losses(network, world, positions, **keys)
    assert len(found) == 6 and found == near(
        losses(LINK.values[0], world, positions, **keys), network
    )


def test_the_disk_drops_what_is_blocked(run, scenario):
    air = run(scenario({"range": 120}, {"obstacles": [WALL]})).networks["air"]
    assert (air["delivered"], air["dropped"]) == (2, {"blocked": 2})
    air = run(scenario({"range": 120}, {"obstacles": [WALL]}, obstruction=False)).networks["air"]
    assert (air["delivered"], air["dropped"]) == (4, {})


def test_a_building_shields_from_an_interferer(losses):
    world = {"obstacles": [{"center": [150, 0], "radius": 20, "height": 90}]}
    keys = {"interferers": [{"position": [200, 0, 10]}]}
    assert (1, 2) not in losses(LINK.values[0], None, **keys)
    assert (1, 2) in losses(LINK.values[0], world, **keys)


@pytest.mark.parametrize("network", [radio("link", range=120), *LOCKSTEP])
def test_the_oracle_routes_round_a_building(run, network):
    network = {key: value for key, value in network.items() if key != "power_dbm"}
    table = {
        "duration": 1,
        "world": {"obstacles": [WALL | {"height": 200}]},
        "networks": {"air": network | {"routing": "oracle", "wall_loss_db": 40}},
        "vehicles": [
            {"agent": "idle", "backend": "static", "positions": [*POSITIONS[:2], [50, 60, 10]]}
        ],
        "flows": [{"source": 1, "destination": 2, "rate": 5, "stop": 0.8}],
    }
    (flow,) = run(skyshoal.Scenario(**table)).summary["flows"]
    assert flow["delivered"] == flow["sent"] > 0 and flow["hops"]["mean"] == 2


def test_a_plugin_may_offer_a_model(losses):
    class Plugin:
        @hooks.hookimpl
        def skyshoal_propagation_models(self):
            return [PropagationModel("flat", "The same everywhere.", lambda paths: 77.0)]

    found = losses(LINK.values[0], propagation="flat", options={"plugins": [Plugin()]})
    assert set(found.values()) == {77}


def test_a_stored_run_repeats_without_the_original_model(run, tmp_path):
    (tmp_path / "mine.py").write_text(MODEL)
    (tmp_path / "s.toml").write_text(
        'duration = 1\n[networks.air]\nmodel = "path_loss"\npropagation = "mine.py:uphill"\n'
        '[[vehicles]]\nagent = "idle"\ncount = 2\n'
        "[[flows]]\nsource = 1\ndestination = 2\nrate = 5\n"
    )
    first = run(tmp_path / "s.toml")
    (tmp_path / "mine.py").unlink()
    assert run(first.folder / "scenario.toml").digest == first.digest


@pytest.mark.parametrize("network", LOCKSTEP)
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"propagation": "tworay"}, "propagation: no model 'tworay'.*two_ray"),
        ({"propagation": "absent.py:f"}, "propagation: no file .*absent.py"),
        ({"propagation": "mine.py:uphil"}, "propagation: mine.py has no 'uphil'.*uphill"),
        ({"propagation": "mine.py:bad_shape"}, "propagation: .*a loss in dB for each path"),
        ({"propagation": "mine.py:not_a_number"}, "propagation: .*returned nan for a path of"),
        ({"propagation": "two_ray", "exponent": 3}, "exponent: has no effect"),
        ({"correlated_shadowing": {}}, "correlated_shadowing.deviation_db: is required"),
    ],
)
def test_bad_keys_are_refused_before_the_run(run, scenario, network, keys, message):
    with pytest.raises(ScenarioError, match=f"networks.air.{message}"):
        run(scenario(network, **keys))


@pytest.mark.parametrize("network", LOCKSTEP)
def test_a_model_that_fails_later_names_its_line(run, scenario, network):
    with pytest.raises(skyshoal.RunFailed, match=r"(?s)mine.py.*line 15.*ZeroDivisionError"):
        run(scenario(network, propagation="mine.py:late_fault"))
