"""A run's folder that is cut short or damaged gives what it still holds, or names the file."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skyshoal import Result, ScenarioError
from skyshoal.columns import pack, unpack

STORED = Path(__file__).parent / "format-1"
RECORDING = (STORED / "run.mcap").read_bytes()


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashed")
    shutil.copy(STORED / "scenario.toml", folder)
    return folder


@settings(max_examples=30)
@given(st.integers(0, len(RECORDING)))
def test_a_recording_cut_anywhere_gives_its_beginning(crashed, size):
    (crashed / "run.mcap").write_bytes(RECORDING[:size])
    result = Result(crashed)
    east = result.table("states")["east"]
    assert result.status == "crashed"
    assert (east == Result(STORED).table("states")["east"][: len(east)]).all()


@settings(max_examples=200)
@given(st.integers(0, 200) | st.integers(0, len(RECORDING) - 1), st.integers(1, 255))
def test_a_changed_byte_gives_a_run_or_names_it(crashed, at, flip):
    damaged = bytearray(RECORDING)
    damaged[at] ^= flip
    (crashed / "run.mcap").write_bytes(damaged)
    try:
        assert Result(crashed).status == "crashed"
    except ScenarioError as error:
        assert str(error).startswith(str(crashed))


@pytest.mark.parametrize("name", ["summary.json", "scenario.toml"])
@pytest.mark.parametrize("content", [b"", b"\xff", b"[" * 5_000, b'{"format": 1}'], ids=range(4))
def test_a_damaged_small_file_is_named(tmp_path, name, content):
    folder = shutil.copytree(STORED, tmp_path / "run")
    (folder / name).write_bytes(content)
    with pytest.raises(ScenarioError, match=f"{name} is damaged"):
        Result(folder).table("packets")


NUMBERS = arrays(st.sampled_from(["u1", "u2", "i8", "f4", "f8"]), st.integers(0, 5))
TEXTS = st.lists(st.text()).map(lambda texts: np.array(texts, object))


@given(st.dictionaries(st.text(), NUMBERS | TEXTS, max_size=3))
def test_a_block_reads_back(columns):
    read = unpack(pack(columns))
    np.testing.assert_equal(read, columns)
    assert [each.dtype for each in read.values()] == [each.dtype for each in columns.values()]
