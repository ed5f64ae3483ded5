"""A run with built-in vehicles and `link` needs nothing that only POSIX has."""

import os

import skyshoal

WITHOUT_POSIX = """
    import os, select, signal, socket, subprocess, sys
    for module, names in {
        signal: "SIGHUP SIGURG SIGKILL SIGALRM SIGCHLD SIGUSR1 pthread_kill pthread_sigmask alarm",
        os: "killpg fork setsid getpgid getuid sched_getaffinity mkfifo",
        select: "poll epoll POLLIN POLLOUT POLLHUP",
        socket: "AF_UNIX",
    }.items():
        for name in names.split():
            delattr(module, name)
    sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
"""


def test_the_command_runs_without_posix(project, cli, run, tmp_path):
    folder = project(
        {
            "sitecustomize.py": WITHOUT_POSIX,
            "a.py": "async def main(me):\n    while True: pass",
            "s.toml": 'clock.patience = 0.2\nvehicles = [{ agent = "a.py:main" }]',
        }
    )
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "random"}
    done = cli("run", "relay", "--out", "out", env=environment)
    assert (done.returncode, done.stderr.count("Error")) == (0, 0), done.stderr
    assert skyshoal.Result(tmp_path / "out").digest == run("relay").digest
    done = cli("run", folder / "s.toml", env=environment)
    assert done.returncode == 1 and "blocks the loop" in done.stderr
