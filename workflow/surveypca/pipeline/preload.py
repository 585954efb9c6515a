"""Imported by the fork server, so that every worker starts with the libraries loaded."""

import gc
import os
import sys
import threading
from importlib import import_module
from pathlib import Path

import __main__

MODULES = (
    "io.sources",
    "preprocessing.clean",
    "preprocessing.wave_store",
    "analysis.stages",
    "report.outputs",
    "report.figures",
    "pipeline.steps",
)

# Steps split their work into fixed blocks, so that the number of cores changes no digit.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[variable] = "1"

# A worker would run the `snakemake` script again, and so import all of Snakemake, unless it finds it loaded.
if not hasattr(__main__, "__file__") and Path(sys.argv[0]).name == "snakemake":
    __main__.__file__ = os.path.normpath(Path(sys.argv[0]).absolute())

gc.disable()  # collections during imports free nothing, and cost a tenth of the time
for module in MODULES:
    import_module(f"surveypca.{module}")
import_module("matplotlib.backends.backend_svg")
import_module("tqdm").tqdm.set_lock(threading.RLock())  # its default lock is a semaphore, which a kill leaks
gc.freeze()  # a collection in a forked worker would copy every page that it visits
gc.enable()
# After freeing a large block, glibc serves smaller ones from its heap, without system calls.
bytes(30 * 2**20)
