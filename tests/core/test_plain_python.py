"""Agents' code means what it does in plain Python, and state that they share is noticed."""

import pytest

import skyshoal

PRELUDE = """
import asyncio, collections, enum, functools, itertools, json, operator, random, weakref
import numpy as np
NAMES = {"north", "south", "east", "west", "up", "down"}
class Track:
    count = 0
    def __init__(self, n): self.n = n
class Peers(set): pass
class Store:
    def list(self): pass
    def extend(self, members): return type(members).__name__
    def id(self): pass
"""


@pytest.fixture
def outcome(project, run):
    def outcome(body, top="", count=1):
        lines = "".join(f"    {line}\n" for line in body.split("\n"))
        folder = project({"a.py": f"{PRELUDE}{top}\nasync def main(me):\n{lines}"})
        group = {"agent": f"{folder}/a.py:main", "count": count, "backend": "static"}
        return run(skyshoal.Scenario(vehicles=[group]))

    return outcome


@pytest.mark.parametrize(
    "body",
    [
        "got = list(NAMES)",
        "got = list(NAMES.__iter__())",
        "got = []; got.extend(NAMES)",
        "got = []; got += NAMES",
        "box = Track([]); box.n.extend(NAMES); got = box.n",
        "got = []; got[:] = NAMES",
        "got = list(itertools.chain(NAMES))",
        "got = list(collections.Counter(NAMES))",
        "got = list(dict.fromkeys(NAMES))",
        "got = ' '.join(NAMES).split()",
        "(got,) = map(list, [NAMES])",
        "got = json.loads(json.dumps(NAMES, default=list))",
        "got = [name for name in Peers(NAMES)]",
        "kept = [*map(Track, NAMES)]; got = [t.n for t in weakref.WeakSet(kept)]",
        "got = functools.reduce(lambda a, b: [*a, b], NAMES, [])",
    ],
)
def test_every_way_through_a_set_has_one_order(outcome, body):
    result = outcome(f"{body}\nreturn got")
    assert result.results[1] == ["down", "east", "north", "south", "up", "west"]
    assert result.summary["reproducible"]


@pytest.mark.parametrize(
    "body",
    [
        "return sorted(functools.reduce(operator.or_, [{'c'}], {'a', 'b'}))",
        "return Store().extend(NAMES)",
        "store = Store(); return store.extend(NAMES)",
        "list = lambda s: isinstance(s, set)\nreturn list(NAMES)",
        "many = {str(n) for n in range(999)}; return all(map(operator.eq, iter(many), many))",
        "s = {Track(n) for n in range(9)}; before = list(s)\n"
        "for t in s: t.n = 9 - t.n\nreturn before == list(s)",
        "try:\n for n in NAMES: NAMES.add(n * 2)\nexcept RuntimeError as e: return str(e)",
    ],
)
def test_sets_behave_as_in_plain_python(outcome, body):
    plain = {}
    exec(PRELUDE + "def main():\n" + "".join(f"    {x}\n" for x in body.split("\n")), plain)
    assert outcome(body).results[1] == plain["main"]()


@pytest.mark.parametrize(
    ("top", "body", "name"),
    [
        ("IDS = itertools.count()", "return next(IDS)", "IDS"),
        ("N = 0", "global N; N += 1", "N"),
        ("", "global NEW; NEW = 1", "NEW"),
        ("", "Track.count += 1", "Track"),
        ("RNG = random.Random(1)", "return RNG.random()", "RNG"),
        ("RNG = np.random.default_rng(1)", "return RNG.random()", "RNG"),
        ("MAP = {'a': [Track(np.zeros(3))]}", "MAP['a'][0].n[1] = 1", "MAP"),
        ("def f(seen=[]): seen.append(1)", "f()", "f"),
        ("@functools.cache\ndef f(): return random.random()", "return f()", "f"),
        ("HERE = set()", "HERE.add(me.id); await asyncio.sleep(1); HERE.remove(me.id)", "HERE"),
    ],
)
def test_globals_that_vehicles_change_clear_the_flag(outcome, top, body, name):
    (reason,) = outcome(body, top, count=2).summary["not_reproducible"]
    assert f"`{name}` in" in reason and "a.py" in reason
    assert outcome(body, top, count=1).summary["reproducible"]


def test_constants_and_caches_leave_the_flag(outcome):
    top = (
        "import logging, pathlib, re\nLOG, HERE = logging.getLogger('a'), pathlib.Path('a')\n"
        "GRID, NAN, F = np.full(3, np.nan), float('nan'), enum.Flag('F', 'A B')\n"
        "@functools.cache\ndef square(x): return x * x\n"
    )
    body = "LOG.debug('%s', F.A | F.B); str(HERE); return square(me.id), len(GRID), list(NAMES)"
    assert outcome(body, top, count=2).summary["reproducible"]


def test_numba_compiles_functions_however_they_reach_it(outcome):
    loop = "\n  t = 0.0\n  for x in v: t += x\n  return t\n"
    top = (
        "import numba\nfrom numba import njit as fast\nquick = numba.njit(fastmath=True)\n"
        f"@fast\ndef a(v):{loop}@quick\ndef b(v):{loop}def c(v):{loop}"
        f"@numba.experimental.jitclass([])\nclass D:\n def __init__(s): pass\n def d(s, v):{loop}"
    )
    body = "return [f(np.arange(4)) for f in (a, b, quick(c), D().d, fast(lambda v: [6].pop()))]"
    assert outcome(body, top).results[1] == [6.0] * 5


def test_an_address_in_a_result_clears_the_flag(outcome):
    assert "address" in outcome("return str(Track(1))").summary["not_reproducible"][0]


async def seven(me):
    return 7


def test_agents_that_never_started_are_named(run):
    result = run(skyshoal.Scenario(duration=0.05, vehicles=[{"count": 9, "agent": seven}]))
    late = [vehicle for vehicle, value in result.results.items() if value is None]
    assert late and f"before {len(late)} of the agents" in str(result.summary["warnings"])
    ended = [int(key) for key, entry in result.summary["vehicles"].items() if "ended" in entry]
    assert ended == late


@pytest.mark.parametrize(
    "reading",
    [
        "(resources.files('swarm') / 'data' / 'n.txt').read_text()",
        "resources.files(__package__).joinpath('data', 'n.txt').read_text()",
        "pkgutil.get_data('swarm', 'data/n.txt')",
        "(Path(__file__).with_name('data') / 'n.txt').read_text()",
    ],
)
def test_a_packages_data_is_stored(project, run, reading):
    code = "import pkgutil\nfrom importlib import resources\nfrom pathlib import Path\n"
    folder = project(
        {
            "swarm/__init__.py": "",
            "swarm/a.py": f"{code}async def main(me): return int({reading})",
            "swarm/data/n.txt": "42",
            "s.toml": 'vehicles = [{ agent = "swarm/a.py:main" }]',
        }
    )
    first = run(folder / "s.toml")
    (folder / "swarm/data/n.txt").unlink()
    assert run(first.folder).results[1] == 42
