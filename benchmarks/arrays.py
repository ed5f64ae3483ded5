"""The flock as an array agent, beside ARGoS where `argos3` is on PATH, and beside gradysim."""

import shutil
import tempfile

import peer_argos
from measure import in_process, row, skyshoal_run


def flock(count, duration=20, **changes):
    return skyshoal_run(agent="array_flock", count=count, duration=duration, **changes)


def race(peer, count, target, ours, theirs):
    ratio = theirs["cpu"] / ours["cpu"]
    measured = f"{ratio:.1f}x ({ours['cpu']:.2g} against {theirs['cpu']:.2g})"
    if "deliveries" in theirs:
        measured += f", with {ours['deliveries'] / theirs['deliveries']:.0%} of its deliveries"
    workload = f"Array flock, {count:,}: CPU s a simulated s, beside {peer}"
    row(workload, f"{target}x", measured, ratio >= target)


seconds = {10: 80, 100: 80, 1000: 20, 10_000: 10}
ours = {count: flock(count, duration) for count, duration in seconds.items()}
if shutil.which("argos3"):
    with tempfile.TemporaryDirectory() as folder:
        library = peer_argos.compile_controller(folder)
        for count, target in ((100, 2), (1000, 4), (10_000, 4)):
            theirs = peer_argos.measure(library, count, seconds[count])
            race("ARGoS", count, target, ours[count], theirs)
for count, duration, target in ((10, 80, 3), (100, 20, 110), (1000, 1, 400)):
    theirs = in_process("peer_gradysim.py", agent="flock", count=count, duration=duration)
    race("gradysim", count, target, ours[count], theirs)

large = flock(30_000, 10)
row(
    "Array flock, 30,000: CPU s a simulated s, and peak memory",
    "under 1, and 2 GB",
    f"{large['cpu']:.2f}, {large['megabytes']:,.0f} MB",
    large["cpu"] < 1 and large["megabytes"] < 2000,
)
for name, network, target in [
    ("loss, jitter and path loss", {"loss": 0.1, "jitter": 0.01, "model": "path_loss"}, 2),
    ("`wifi`", {"backend": "wifi", "delay": 0}, 3),
]:
    ratio = flock(1000, network=network)["cpu"] / ours[1000]["cpu"]
    workload = f"Array flock, 1,000, with {name}, against the ideal link"
    row(workload, f"under {target}x", f"{ratio:.1f}x", ratio < target)
