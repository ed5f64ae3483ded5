"""The flock on ARGoS at its fastest: no threads, recording or delay, one physics step a tick."""

import math
import re
import resource
import shutil
import subprocess
from pathlib import Path

EXPERIMENT = """<argos-configuration>
  <framework>
    <system threads="0"/>
    <experiment length="{duration}" ticks_per_second="10" random_seed="1"/>
  </framework>
  <controllers>
    <flock id="flock" library="{library}">
      <actuators>
        <drone_flight_system implementation="default"/>
        <simple_radios implementation="default"/>
      </actuators>
      <sensors>
        <drone_flight_system implementation="default"/>
        <simple_radios implementation="default"/>
      </sensors>
      <params/>
    </flock>
  </controllers>
  <arena size="{size},{size},10" center="{middle},{middle},4" positional_grid_size="1,1,1">
    {drones}
  </arena>
  <physics_engines><pointmass3d id="air" iterations="1"/></physics_engines>
  <media><simple_radio id="wifi" index="grid" grid_size="{cells},{cells},1"/></media>
</argos-configuration>"""
DRONE = """<drone id="{index}" wifi_medium="wifi">
      <body position="{east},{north},2" orientation="0,0,0"/><controller config="flock"/>
    </drone>"""


def compile_controller(folder):
    prefix = Path(shutil.which("argos3")).resolve().parents[1]
    library, source = Path(folder, "flock.so"), Path(__file__).with_suffix(".cc")
    flags = ["-O3", "-std=c++17", "-shared", "-fPIC", f"-I{prefix}/include"]
    subprocess.run(["g++", *flags, *_lua_flags(), source, "-o", library], check=True)
    return library


def _lua_flags():
    """ARGoS's headers include Lua's, if it was built with that."""
    return [f"-I{folder}" for folder in sorted(Path("/usr/include").glob("lua5*"))[-1:]]


def measure(library, count, duration):
    """The cost of a run of one second is taken off, so that loading the arena does not count."""
    (short, _), (long, deliveries) = (_run(library, count, each) for each in (1, duration + 1))
    return {"cpu": (long - short) / duration, "deliveries": deliveries / (duration + 1)}


def _run(library, count, duration):
    side = math.isqrt(count - 1) + 1
    cells = math.ceil((3 * side + 40) / 10)
    drones = [DRONE.format(index=i, east=i % side * 3, north=i // side * 3) for i in range(count)]
    layout = {"size": 10 * cells, "middle": 1.5 * side, "cells": cells, "drones": "".join(drones)}
    experiment = library.with_name("flock.argos")
    experiment.write_text(EXPERIMENT.format(duration=duration, library=library, **layout))
    before = _children_cpu()
    output = subprocess.check_output(["argos3", "-n", "-c", experiment], text=True)
    return _children_cpu() - before, sum(map(int, re.findall(r"deliveries (\d+)", output)))


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
