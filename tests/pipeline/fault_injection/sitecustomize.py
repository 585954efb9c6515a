"""Loaded into every process whose PYTHONPATH names this directory. FAULT is "FUNCTION TARGET"."""

import errno
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

FAULT, _, TARGET = os.environ.get("FAULT", "").partition(" ")


def pause_write(event, arguments):
    """Block a write to TARGET while the file `pause` exists."""
    if event == "open" and str(arguments[0]).endswith(TARGET) and "w" in str(arguments[1]):
        Path("paused.new").write_text(str(os.getpid()))
        Path("paused.new").rename("paused")
        while Path("pause").exists():
            time.sleep(0.01)


def lock_file(event, arguments):
    """Fail as Windows does while another program has TARGET open."""
    if event in ("os.rename", "os.remove") and str(arguments[0]).endswith(TARGET):
        raise PermissionError(errno.EACCES, "The file is being used by another process", arguments[0])


def deny_mkdir(event, arguments):
    """Simulate a read-only directory, whose permissions root would ignore."""
    if event == "os.mkdir" and os.path.abspath(arguments[0]).startswith(TARGET + os.sep):  # noqa: PTH100
        raise PermissionError(errno.EACCES, "Permission denied", arguments[0])


def interrupt_import(event, arguments):
    if event == "import" and arguments[0] == TARGET:
        os.killpg(0, signal.SIGINT)


def simulate_out_of_memory(event, arguments):
    """Make the CSV parser fail with its own type of error."""
    if event == "open" and str(arguments[0]).endswith(TARGET) and "pyarrow.csv" in sys.modules:
        import pyarrow.csv

        def raise_bad_alloc(*_, **__):
            raise pyarrow.ArrowException("Unknown error: Failed to launch worker thread: std::bad_alloc")

        pyarrow.csv.read_csv = pyarrow.csv.open_csv = raise_bad_alloc


if FAULT == "default_to_spawn":  # as on macOS and Windows
    del os.fork
    multiprocessing.get_all_start_methods = lambda: ["spawn", "forkserver"]
elif FAULT:
    sys.addaudithook(globals()[FAULT])
