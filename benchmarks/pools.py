"""Synthetic and real respondent pools for the Monte Carlo studies."""

from functools import cache

import surveypca
from tests.simulation.datasets import SHARED_DIRECTORY
from tests.simulation.pools import SYNTHETIC_POOLS, RespondentPool

GSS_ITEM_SUFFIXES = "finan bus clerg educ fed labor press medic tv judge sci legis army"
REAL_POOLS = {
    "Rosenberg's self-esteem scale": ("rse.csv", [f"Q{n}" for n in range(1, 11)], (1, 4), [0]),
    "Big Five, 25 items": ("bfi.csv", [f"{scale}{n}" for scale in "ACENO" for n in range(1, 6)], (1, 6), []),
    "PHQ-9 in NHANES": ("DPQ_J.XPT", [f"DPQ0{n}0" for n in range(1, 10)], (0, 3), [7, 9]),
    "GSS confidence": ("gss_2012_2014.csv", [f"con{name}" for name in GSS_ITEM_SUFFIXES.split()], (1, 3), []),
}


def list_pool_names():
    return [*SYNTHETIC_POOLS, *(REAL_POOLS if (SHARED_DIRECTORY / "data").is_dir() else ())]


@cache
def load_pool(name):
    if name in SYNTHETIC_POOLS:
        return SYNTHETIC_POOLS[name]()
    file_name, items, bounds, missing_codes = REAL_POOLS[name]
    study = {
        "items": items,
        "scale": {"range": bounds, "missing": missing_codes},
        "waves": {"all": {"source": str(SHARED_DIRECTORY / "data" / file_name)}},
        "analysis": {"missing": "listwise"},
    }
    return RespondentPool(surveypca.run(study).results.waves["all"].sample.responses, bounds)
