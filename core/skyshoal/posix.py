"""Every call of the core's that only POSIX has, each with what other systems do in its place."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

READABLE: int = getattr(select, "POLLIN", 1)
WAKE_SIGNAL: int | None = (
    getattr(signal, "SIGURG", None) if hasattr(signal, "pthread_kill") else None
)
"""A signal that is harmless by default, with which to end a thread's blocking call."""
SYSTEM = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform)
_PR_SET_PDEATHSIG = 1


def wrong_system(systems: tuple[str, ...]) -> str:
    """Why something that runs only on these systems cannot run here, or nothing."""
    if not systems or SYSTEM in systems:
        return ""
    instead = "WSL 2" if SYSTEM == "Windows" else "a virtual machine"
    return f"needs {' or '.join(systems)}, and this is {SYSTEM}. Run Skyshoal in {instead}."


def wake(thread: int) -> None:
    assert WAKE_SIGNAL is not None
    signal.pthread_kill(thread, WAKE_SIGNAL)


def interrupt_main_thread() -> None:
    """As Ctrl-C does. Only a real signal also ends a blocking call."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)


def hangup_signals() -> list[int]:
    """What a dropped ssh session sends, unless `nohup` has it ignored."""
    hangup = getattr(signal, "SIGHUP", None)
    return [] if hangup is None or signal.getsignal(hangup) == signal.SIG_IGN else [hangup]


def replace_process(command: list[str]) -> NoReturn:
    if hasattr(os, "fork"):  # elsewhere `execv` returns to the shell before the program ends
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # the console sends it to the child as well
    sys.exit(subprocess.call(command))


def child_options() -> dict[str, Any]:
    """For `Popen`: a child that Ctrl-C does not reach, and that on Linux dies with its parent."""
    if not hasattr(os, "killpg"):
        return {"creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}
    if sys.platform != "linux":
        return {"start_new_session": True}
    import ctypes  # slow, and the command line imports this module before it restarts

    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)

    return {"start_new_session": True, "preexec_fn": die_with_parent}


def end_process(process: "subprocess.Popen[bytes]", force: bool) -> None:
    """Ends a child and, where there are process groups, everything that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
        else:
            process.terminate()


def activity(pid: int) -> tuple[bytes, list[bytes]]:
    """A process's state and its processor time so far, where the system tells."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return fields[0], fields[11:13]
    except (OSError, IndexError):
        return b"R", []


def wait_for_file(file: Any, event: int, seconds: float) -> bool:
    """Whether the event, one of `select.poll`'s, came in time."""
    if not hasattr(select, "poll"):
        reading, writing = ([file], []) if event == READABLE else ([], [file])
        return any(select.select(reading, writing, [], seconds))
    poller = select.poll()
    poller.register(file, event)
    return bool(poller.poll(seconds * 1000))
