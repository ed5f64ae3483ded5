"""What users are told when something is missing, wrong, dead or slow."""

import os
import sys

import pytest

from skyshoal import RunFailed, ScenarioError
from skyshoal_net_usrp import install

pytestmark = pytest.mark.slow

needs_gnuradio = pytest.mark.needs("gnuradio-config-info")
SCRIPT = [(0.05 * n, 1, 2, b"%d" % n) for n in range(6)]
UHD = {"frontend": "uhd", "paced": True, "python": "/nonexistent/python"}
ARGS = {vehicle: {"args": f"addr=127.0.0.{vehicle}"} for vehicle in (1, 2)}

MISBEHAVING = """
import os, signal, time
from worker.gmsk import receiver, transmitter
from worker.modem import Modem

def modulate(modem, frame, modulate=Modem.modulate):
    if frame.body.endswith(b"2"):
        {}
    return modulate(modem, frame)

Modem.modulate = modulate
"""


@pytest.fixture
def flowgraph(tmp_path):
    def flowgraph(text):
        (tmp_path / "mine.py").write_text(text)
        return str(tmp_path / "mine.py")

    return flowgraph


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**UHD, "radios": ARGS}, r"sdr\.frequency: real radios have no default"),
        ({**UHD, "frequency": 915e6}, r"sdr\.radios\.1\.args: must name"),
        ({**UHD, "frequency": 915e6, "radios": {1: ARGS[1], 2: ARGS[1]}}, "the same USRP"),
        ({**UHD, "paced": False}, r"sdr\.paced"),
        ({"radios": {3: {}}}, r"radios\.3: is not a vehicle"),
        ({"flowgraph": "absent.py"}, r"sdr\.flowgraph: there is no file"),
        ({"options": {"only": [1]}}, "simulated air cannot reach"),
        (
            {**UHD, "frequency": 915e6, "radios": ARGS, "options": {"unattended": True}},
            "cannot be swept",
        ),
    ],
)
def test_bad_settings_are_refused_before_a_worker_starts(exchange, settings, message):
    with pytest.raises(ScenarioError, match=message):
        exchange(SCRIPT, **settings)


@pytest.fixture
def bare_python(tmp_path):
    python = tmp_path / "python3"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    python.chmod(0o755)
    return str(python)


def test_no_gnuradio_names_the_remedy(exchange, bare_python, monkeypatch):
    with pytest.raises(RunFailed, match=r"GNU Radio does not load in .*apt install gnuradio"):
        exchange(SCRIPT, python=bare_python)
    monkeypatch.setenv("PATH", os.path.dirname(bare_python))
    monkeypatch.setattr(sys, "executable", bare_python)
    finding = install.check_gnuradio()
    assert not finding.ok
    assert "apt install gnuradio" in finding.remedy


@needs_gnuradio
def test_doctor_finds_gnuradio():
    finding = install.check_gnuradio()
    assert finding.ok
    assert finding.detail.startswith("3.")


def test_doctor_looks_for_a_device(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "_USB_DEVICES", tmp_path)
    monkeypatch.setattr(install, "_ROUTES", tmp_path / "route")
    assert not install.check_device().ok
    (tmp_path / "route").write_text("Iface\tDestination\tGateway\neth1\t000AA8C0\t00000000\n")
    assert "eth1" in install.check_device().detail
    (tmp_path / "2-1").mkdir()
    (tmp_path / "2-1/idVendor").write_text("2500\n")
    assert "USB port 2-1" in install.check_device().detail


@needs_gnuradio
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from worker.gmsk import receiver", r"mine\.py must define transmitter"),
        ("1 / 0", r"(?s)exited with 1.*ZeroDivisionError.*Check .*mine\.py"),
        (
            "from worker.gmsk import transmitter, receiver as r\n"
            "receiver = lambda rate, bitrate: r(rate, bitrate / 2)",
            "did not recover a frame",
        ),
        (MISBEHAVING.format("os.kill(os.getpid(), 9)"), "worker was killed by signal 9"),
    ],
    ids=["incomplete", "crashing", "deaf", "killed"],
)
def test_a_worker_that_fails_says_why(exchange, flowgraph, text, message):
    with pytest.raises(RunFailed, match=message):
        exchange(SCRIPT, flowgraph=flowgraph(text))


@needs_gnuradio
def test_a_worker_that_hangs_fails_the_run(exchange, flowgraph):
    with pytest.raises(RunFailed, match=r"has not answered for 1 s.*patience"):
        exchange(SCRIPT, flowgraph=flowgraph(MISBEHAVING.format("time.sleep(600)")), patience=1)


@needs_gnuradio
def test_a_starved_worker_is_lag_and_never_loss(exchange, flowgraph):
    # With nobody listening, sends that bunched up behind the stall would collide.
    script = SCRIPT + [(at + 0.025, 2, 1, b"back") for at, *_ in SCRIPT]
    slow = flowgraph(MISBEHAVING.format("time.sleep(0.6)"))
    result = exchange(script, flowgraph=slow, paced=True, listen=False, drain=0.1)
    net = result.networks["sdr"]
    assert net["delivered"] == 12
    assert net["worker_lag"] >= 0.6
    assert any("GNU Radio worker fell" in warning for warning in result.summary["warnings"])
