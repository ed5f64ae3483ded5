"""On `PYTHONPATH`, this holds Python on Linux to Windows' limits, in child processes too."""

import errno
import os
import re
import select
import selectors
import signal
import socket
import stat
import subprocess
import sys
import warnings
from contextlib import suppress

ABSENT = {
    signal: "SIGHUP SIGURG SIGKILL SIGALRM SIGCHLD SIGUSR1 SIGPIPE SIGSTOP SIGCONT pthread_kill "
    "pthread_sigmask alarm setitimer pause",
    os: "killpg fork setsid getpgid getuid sched_getaffinity mkfifo uname nice pread pwrite",
    select: "poll epoll POLLIN POLLOUT POLLHUP",
    socket: "AF_UNIX MSG_DONTWAIT SO_REUSEPORT",
}
FORBIDDEN_NAME = re.compile(r'[<>:"|?*]|[ .]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def absolute(path, folder_fd):
    base = os.getcwd() if folder_fd in (None, -1) else os.readlink(f"/proc/self/fd/{folder_fd}")
    return os.path.normpath(os.path.join(base, os.fsdecode(path)))


def check_name(path):
    if FORBIDDEN_NAME.search(os.path.basename(os.path.abspath(os.fsdecode(path)))):
        raise OSError(errno.EINVAL, "Windows allows no such name", path)


def check_unused(path):
    """Windows cannot move, replace or delete an open file, or a folder that is in use."""
    used = [os.getcwd()]
    for number in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(int(number)).st_mode):
                used.append(os.readlink(f"/proc/self/fd/{number}"))
    if any(f"{each}/".startswith(f"{path}/") for each in used):
        raise PermissionError(errno.EACCES, "Windows has it in use", path)


def audit(event, arguments):
    match event, arguments:
        case "open", (str() as path, _, flags) if flags & os.O_CREAT:
            check_name(path)
        case "os.mkdir", (path, *_):
            check_name(path)
        case "os.rename", (source, target, source_fd, target_fd):
            check_name(target)
            check_unused(absolute(source, source_fd))
            check_unused(absolute(target, target_fd))
        case (("os.remove" | "os.rmdir"), (path, folder_fd)):
            check_unused(absolute(path, folder_fd))
        case "os.symlink", _:
            raise PermissionError(errno.EPERM, "Windows keeps symbolic links for administrators")


def select_sockets(*arguments, real=select.select):
    files = [file for files in arguments[:3] for file in files]
    numbers = [file if isinstance(file, int) else file.fileno() for file in files]
    if not numbers or not all(stat.S_ISSOCK(os.fstat(number).st_mode) for number in numbers):
        raise OSError(errno.ENOTSOCK, "Windows waits only on sockets, and on at least one")
    return real(*arguments)


class SocketSelector(selectors.SelectSelector):
    _select = staticmethod(select_sockets)


def start_process(*arguments, real=subprocess.Popen.__init__, **options):
    for name in ("pass_fds", "preexec_fn", "start_new_session", "process_group"):
        if options.get(name):
            raise ValueError(f"Windows has no {name}")
    real(*arguments, **options)


for module, names in ABSENT.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
subprocess._PopenSelector = selectors.SelectSelector  # on Windows, it reads pipes in threads
selectors.DefaultSelector = SocketSelector
select.select, subprocess.Popen.__init__ = select_sockets, start_process
sys.addaudithook(audit)
os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"  # or numpy, built for Linux, would call `os.uname`
# With PYTHONWARNDEFAULTENCODING: a text file with no stated encoding would be in cp1252.
warnings.filterwarnings("ignore", category=EncodingWarning)
warnings.filterwarnings("error", category=EncodingWarning, module="skyshoal")
# filelock has a branch of its own for Windows. Here it has neither that nor `fcntl`.
warnings.filterwarnings("ignore", "only soft file lock")

from skyshoal import posix  # noqa: E402

posix.SYSTEM = "Windows"
