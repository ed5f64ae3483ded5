"""Framing, physics, settings and safety judgements, none of which needs SITL."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from skyshoal import RunFailed, ScenarioError, Vec3
from skyshoal_sim_mavlink.fence import Braking, Fence
from skyshoal_sim_mavlink.freshness import Freshness
from skyshoal_sim_mavlink.link import Link, mav
from skyshoal_sim_mavlink.physics import GRAVITY, HOVER_THRUST, Quadrotors
from skyshoal_sim_mavlink.twins import TwinDetector

NOISE = st.lists(st.sampled_from([0xFD, 0xFE, 0, 1]) | st.integers(0, 255), max_size=30).map(bytes)


@given(noises=st.lists(NOISE, min_size=1, max_size=12), chunk=st.integers(1, 90))
def test_noise_between_frames_loses_none_and_is_counted(recording, noises, chunk):
    frames = [bytes(message.get_msgbuf()) for _, message in recording[2000 : 2030 + len(noises)]]
    stream = b"".join(noise + frame for noise, frame in zip(noises, frames, strict=False))
    stream += b"".join(frames[len(noises) :])
    arrived = []
    link = Link(SimpleNamespace(read=lambda: arrived.pop() if arrived else b""))
    received = []
    for start in range(0, len(stream), chunk):
        arrived.append(stream[start : start + chunk])
        received += [bytes(message.get_msgbuf()) for message in link.receive()]
    assert received == frames
    assert link.garbage == sum(map(len, noises))


def test_real_telemetry_is_in_order_and_a_repeat_of_it_is_not(recording):
    freshness = Freshness()
    flight = [(at, each) for at, each in recording[2000:] if each.get_srcSystem() == 1]
    assert all(freshness.admit(message, at) for at, message in flight)
    repeats = [each for _, each in flight[-200:] if each.get_type() in ("HEARTBEAT", "ATTITUDE")]
    assert len(repeats) > 40 and not any(freshness.admit(each, flight[-1][0]) for each in repeats)


def test_mavlink_1_is_read_too():
    frame = mav.MAVLink_attitude_message(1, 0.5, 0, 0, 0, 0, 0).pack(mav.MAVLink(None), True)
    assert frame[0] == 0xFE
    chunks = iter([frame, b""])
    assert [m.roll for m in Link(SimpleNamespace(read=chunks.__next__)).receive()] == [0.5]


@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from([0, 0, 1, 3])), max_size=300))
def test_loss_and_late_frames_are_not_a_second_autopilot(steps):
    detector, number = TwinDetector(), 0
    for gap, lateness in steps:
        number += gap
        for each in (number, number - lateness):
            detector.see(each % 256)
    assert not detector.found


@given(st.integers(30, 220), st.integers(1, 12))
def test_two_senders_taking_turns_are_found(offset, burst):
    detector = TwinDetector()
    for turn in range(4):
        for start in (0, offset):
            for number in range(turn * burst, (turn + 1) * burst):
                detector.see((start + number) % 256)
    assert detector.found


def test_the_fence_allows_for_braking():
    fence = Fence(radius=100, ceiling=30)
    assert not fence.breach_ahead(Vec3(70, 0, 10), Vec3(10, 0, 0), Braking(2.5, 1), age=0)
    assert "fence_radius" in fence.breach_ahead(
        Vec3(80, 0, 10), Vec3(10, 0, 0), Braking(2.5, 1), age=0
    )
    assert not fence.breach_ahead(Vec3(99, 0, 10), Vec3(-10, 0, 0), Braking(2.5, 1), age=0)
    assert "ceiling" in fence.breach_ahead(Vec3(0, 0, 28), Vec3(0, 0, 2), Braking(2.5, 1), age=0)


def fly(pwm, seconds, height=1000.0, headings=(0.0,)):
    quads = Quadrotors(np.array(headings), np.zeros((3, len(headings))), 0.0025)
    quads.position[2] = -height
    for _ in range(round(seconds / 0.0025)):
        quads.step(np.array([pwm] * len(headings)).T)
    return quads


HOVER = 1150 + 800 * brentq(lambda drive: 0.35 * drive + 0.65 * drive**2 - HOVER_THRUST, 0, 1)


def test_a_fall_follows_the_closed_form_and_ends_at_rest():
    terminal = GRAVITY / 0.4
    assert fly([0] * 4, 3).velocity[2] == pytest.approx(terminal * (1 - math.exp(-1.2)), rel=1e-3)
    landed = fly([0] * 4, 3, height=1)
    assert landed.position[:, 0] == pytest.approx([0, 0, 0], abs=1e-4)
    assert landed.accelerometer[:, 0] == pytest.approx([0, 0, -GRAVITY], abs=1e-3)


@pytest.mark.parametrize(
    ("more", "axis"), [((0, 1, 1, 0), 0), ((1, 0, 1, 0), 1), ((1, 1, 0, 0), 2)]
)
def test_motors_turn_it_as_ardupilots_x_frame_expects(more, axis):
    quads = fly([HOVER + 5 * (2 * each - 1) for each in more], 0.4, headings=(0.0, math.pi / 2))
    start = Rotation.from_euler("z", [[0], [math.pi / 2]])
    turned = (start.inv() * Rotation.from_quat(quads.attitude[[1, 2, 3, 0]].T)).as_rotvec()
    assert (turned[:, axis] > 0.005).all()
    assert np.delete(turned, axis, axis=1) == pytest.approx(0, abs=1e-6)
    # The same manoeuvre facing east ends a quarter turn from where it ends facing north.
    assert start[1].apply(quads.velocity[:, 0].copy()) == pytest.approx(quads.velocity[:, 1])
    if axis < 2:  # rolling right goes east, and pitching up goes south
        assert quads.velocity[1 - axis, 0] * (1, -1)[axis] > 0.05


async def idle(me):
    pass


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "binary: arducopter is not on PATH. Build SITL as https://ardupilot.org"),
        ({"binary": "absent"}, "binary: .*absent is not a program"),
        ({"vehicle": "plane", "physics": "lockstep"}, "physics: lockstep flies only"),
        ({"parameters": {"A\nARMING_CHECK": 0}}, "not a valid parameter"),
        ({"parameters": {"SCHED_LOOP_RATE": 100}}, "use the setting `loop_rate`"),
    ],
)
def test_bad_ardupilot_settings(simulate, monkeypatch, tmp_path, keys, complaint):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ScenarioError, match=complaint):
        simulate(idle, backend="ardupilot", **keys)


@pytest.mark.parametrize("physics", ["lockstep", "sitl"])
def test_a_program_that_exits_at_once_is_quoted(simulate, tmp_path, physics):
    program = tmp_path / "broken"
    program.write_text("#!/bin/sh\necho no such model\nexit 3\n")
    program.chmod(0o755)
    with pytest.raises(RunFailed, match=r"(?s)vehicle 1 exited with 3.*no such model"):
        simulate(idle, backend="ardupilot", binary=str(program), physics=physics)
