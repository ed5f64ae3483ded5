"""Finding ns-3, and compiling the bridge once."""

import subprocess
import sys

import pytest

from skyshoal import BackendError, RunFailed
from skyshoal_net_ns3 import build

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]

ASK = "from skyshoal_net_ns3 import build; print(build.bridge().read_text(), end='')"
# Writes its output in two parts, and notes each time that it runs.
SLOW_COMPILER = """
for output; do :; done
echo run >> "$0.log"; printf half > "$output"; sleep 1; echo ' and half' >> "$output"
"""


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CXX", f"sh {tmp_path / 'compiler'}")
    return tmp_path / "compiler"


def test_concurrent_first_uses_compile_once_and_see_the_whole_program(compiler):
    compiler.write_text(SLOW_COMPILER)
    command = [sys.executable, "-c", ASK]
    users = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [user.communicate()[0] for user in users] == ["half and half\n"] * 3
    assert compiler.with_suffix(".log").read_text() == "run\n"


def test_a_failed_compilation_says_why_and_is_not_cached(compiler):
    compiler.write_text("echo 'wifi.h:1: error: no such member' >&2; exit 1")
    with pytest.raises(BackendError, match=r"(?s)against the ns-3\.\d+ in /usr.*no such member"):
        build.bridge()
    compiler.write_text(SLOW_COMPILER)
    assert build.bridge().read_text() == "half and half\n"


def test_without_a_compiler_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(BackendError, match="apt install g"):
        build.bridge()
    assert build.diagnose() == (
        False,
        "ns-3 needs a C++ compiler, and no-such-compiler is missing",
        build.INSTALL,
    )


def test_without_ns3_a_run_gives_the_install_command(monkeypatch, tmp_path, talk):
    assert build.diagnose().ok
    monkeypatch.setattr(build, "_PREFIXES", (tmp_path,))
    with pytest.raises(RunFailed, match=r"ns-3 is not installed: sudo apt install .*libns3-dev"):
        talk([0, 10])
    assert not build.diagnose().ok


def test_a_tree_of_ones_own_is_compiled_against(tmp_path, monkeypatch, fates):
    """The system's ns-3, laid out and named as `./ns3 build` leaves it."""
    system, tree = build.find(), tmp_path / "my ns-3"
    (tree / "build/lib").mkdir(parents=True)
    (tree / "build/include").mkdir()
    (tree / "build/include/ns3").symlink_to(system.include / "ns3")
    for library in system.libraries:
        module = library.stem.partition("-")[2]
        (tree / f"build/lib/libns3.{system.release}-{module}-default.so").symlink_to(library)
    assert {library.parent for library in build.find(tree).libraries} == {tree / "build/lib"}
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert fates([0, 10], ns3_dir=str(tree)) == {"delivered": 10}


@pytest.mark.parametrize(
    ("library", "release", "standard"),
    [
        ("libns3-core.so.37", 37, 17),
        ("libns3.40-core-default.so", 40, 17),
        ("libns3.41-core-optimized.so", 41, 20),
        ("libns3.46.1-core.so", 46, 23),
        ("libns3-dev-core-default.so", build.NEWEST, 23),
    ],
)
def test_each_release_gets_its_standard(tmp_path, library, release, standard):
    command = build.Installation(tmp_path, [tmp_path / library]).command(tmp_path)
    assert {f"-std=c++{standard}", f"-DNS3_RELEASE={release}"} <= set(command)


def test_an_old_release_is_refused_by_name(tmp_path):
    with pytest.raises(BackendError, match=r"ns-3\.35 .* is too old: build a release from 3\.37"):
        build.Installation(tmp_path, [tmp_path / "libns3.35-core.so"]).command(tmp_path)
