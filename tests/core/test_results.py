"""What agents return and log, on its way to the summary, `Result` and the terminal."""

import math
import tracemalloc

import attrs
import msgspec
import numpy as np
import pytest

from skyshoal import Result, Scenario, ScenarioError
from skyshoal.console import run_and_show, show


@attrs.frozen
class Wait:
    seconds: float


def test_infinity_and_nan_survive_in_valid_json(simulate):
    async def never(me):
        return [math.inf, np.array([-np.inf]), Wait(math.inf), "inf", None, np.float32("nan")]

    fresh = simulate(never)
    msgspec.json.decode((fresh.folder / "summary.json").read_bytes())  # a strict parser
    for result in (fresh, Result(fresh.folder)):
        *rest, nan = result.results[1]
        assert rest == [math.inf, [-math.inf], {"seconds": math.inf}, "inf", None]
        assert math.isnan(nan)


def test_escape_sequences_never_reach_the_terminal(tmp_path, capsys):
    async def shout(me):
        me.log.warning("\x1b]0;title\x07\x9b2J\rnaïve")
        return "\x1b[31mred"

    run_and_show(Scenario(vehicles=[{"agent": shout}]), out=tmp_path)
    out, err = capsys.readouterr()
    assert not set(out + err) & set("\x1b\x07\x9b\r")
    assert r"\x1b[31mred" in out and r"\x1b]0;title\x07\x9b2J\rnaïve" in err


def test_nor_do_they_in_an_agents_error(cli, tmp_path):
    (tmp_path / "ag.py").write_text("async def main(me): raise ValueError(chr(27) + '[2J')")
    (tmp_path / "s.toml").write_text('[[vehicles]]\nagent = "ag.py:main"')
    done = cli("run", "s.toml")
    assert r"ValueError: \x1b[2J" in done.stderr and "\x1b" not in done.stdout + done.stderr


def test_unknown_energy_is_not_shown_as_none_used(simulate, capsys):
    result = simulate("idle", duration=1, count=20)
    for vehicle, entry in result.vehicles.items():
        entry["energy"] = 5000 if vehicle == 1 else None
    show(result)
    assert "5.0 kJ" in capsys.readouterr().out


def test_a_table_takes_little_more_memory_than_its_columns(run):
    result = run("flock", set={"duration": 40, "vehicles.0.count": 30})
    tracemalloc.start()
    packets = result.table("packets")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = [column.nbytes for column in packets.values()]
    # With numpy 2.5, tracemalloc counts a column twice while it is being resized.
    assert peak < 1.4 * sum(sizes) + max(sizes)
    parts = list(result.table_parts("packets"))
    for name, column in packets.items():
        np.testing.assert_array_equal(column, np.concatenate([part[name] for part in parts]))
    assert list(result.table("packets", ["time", "outcome"])) == ["time", "outcome"]
    with pytest.raises(ScenarioError, match="Did you mean 'outcome'"):
        result.table("packets", ["outcom"])
