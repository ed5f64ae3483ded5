"""The tutorial, followed as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from skyshoal import Result
from skyshoal_sweep import load

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_its_commands_give_a_figure_that_agrees_with_theory(tmp_path):
    for name, text in re.findall(r"Save this as\s`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(text, encoding="utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )

    assert Result(tmp_path / "again").digest == Result(tmp_path / "first").digest
    assert Result(tmp_path / "on-wifi").results[10] > 0
    assert (tmp_path / "alarm.pdf").read_bytes().startswith(b"%PDF")
    means = [row for row in load(tmp_path / "study").means if row["metric"] == "mean.result"]
    assert [row["n"] for row in means] == [10] * 8
    for row in means:
        loss, period = row["networks.air.loss"], row["vehicles.0.params.period"]
        # Each hop is a uniform wait, plus a geometric number of periods.
        expected = 9 * period * (0.5 + loss / (1 - loss))
        variance = 9 * period**2 * (1 / 12 + loss / (1 - loss) ** 2)
        assert row["mean"] == pytest.approx(expected, abs=4 * (variance / 10) ** 0.5)
