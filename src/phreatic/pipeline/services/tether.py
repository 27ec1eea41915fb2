"""Run a command until standard input closes, so that a server ends with its owner even after kill -9."""

import contextlib
import os
import subprocess
import sys
import threading

import psutil


def _end_with_owner() -> None:
    os.read(0, 1)
    family = psutil.Process().children(recursive=True)
    for signal in psutil.Process.terminate, psutil.Process.kill:
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                signal(process)
        family = psutil.wait_procs(family, timeout=5)[1]


if __name__ == "__main__":
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_end_with_owner, daemon=True).start()
    sys.exit(server.wait())
