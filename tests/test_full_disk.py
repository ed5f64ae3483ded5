"""A command that cannot finish its files says where, and leaves the earlier ones as they were."""

import contextlib
import resource

import pytest

import skyshoal
from skyshoal.cli import main

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def files_limited_to(size):
    """Python ignores SIGXFSZ, so a write past the limit fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def skyshoal_command(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(map(str, arguments)))
    return exit.value.code


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return skyshoal.run("leader-follower", set={"duration": 10}, out=out).folder


@pytest.mark.parametrize(
    "command",
    [
        "report",
        *(f"export --format {format}" for format in ("csv", "parquet", "kml", "tlog", "rosbag")),
    ],
)
def test_earlier_output_survives(recording, tmp_path, capsys, command):
    arguments = [*command.split(), recording, "--out", tmp_path]
    assert skyshoal_command(*arguments) == 0
    largest = max(path.stat().st_size for path in tmp_path.rglob("*.*"))
    written = {path: path.stat().st_ino for path in tmp_path.rglob("*")}
    earlier = contents(tmp_path)
    with files_limited_to(largest - 1):
        assert skyshoal_command(*arguments) == 2
    assert f"cannot write in {tmp_path}: File too large" in capsys.readouterr().err
    assert contents(tmp_path) == earlier
    assert {path: path.stat().st_ino for path in tmp_path.rglob("*")} == written


@pytest.mark.parametrize("size", [100, 5_000], ids=["in a mission", "in the picture"])
def test_a_plan_leaves_no_part_of_itself(tmp_path, capsys, size):
    (tmp_path / "area").write_text("...\n...\n")
    arguments = ["plan", tmp_path / "area", "--method", "dls", "--out"]
    assert skyshoal_command(*arguments, tmp_path / "whole") == 0
    with files_limited_to(size):
        assert skyshoal_command(*arguments, tmp_path / "cut") == 2
    assert f"cannot write in {tmp_path / 'cut'}: File too large" in capsys.readouterr().err
    assert contents(tmp_path / "cut") == {}


def test_a_replay_names_the_folder_that_it_unpacks_into(recording, capsys):
    with files_limited_to(1_000):
        assert skyshoal_command("view", recording) == 2
    assert "TMPDIR" in capsys.readouterr().err
