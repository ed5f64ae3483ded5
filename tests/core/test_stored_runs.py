"""A folder of every released format opens whole. Never regenerate one: add another."""

from pathlib import Path

import pytest

from skyshoal import Result
from skyshoal.testing import assert_conserved


def test_format_1():
    result = Result(Path(__file__).parent / "format-1")
    assert (result.status, result.sim_time) == ("ok", 16)
    assert_conserved(result)
    states = result.table("states")
    last = [states[axis][-2] for axis in ("east", "north", "up")]
    assert last == pytest.approx(result.vehicles[1]["position"], abs=1e-4)
    assert len(result.table("sends")["packet"]) == result.networks["air"]["sent"] > 50
    assert result.table("packets")["rssi_dbm"].max() < -30
    assert result.table("sensors/baro")["pressure"][0] == pytest.approx(99_181, abs=5)
    assert set(result.table("series")["name"]) == {"gap"}
    assert result.table("logs")["text"].tolist() == ["agent stopped: killed"]
    assert result.table("events")["time"].tolist() == [14]


def test_empty_tables_have_the_same_columns(simulate):
    full, empty = Result(Path(__file__).parent / "format-1"), simulate("idle", duration=1)
    for name in ("packets", "sends", "logs", "series", "events"):
        assert list(empty.table(name)) == list(full.table(name))
        assert not any(map(len, empty.table(name).values()))
