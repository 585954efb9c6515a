"""Time the Python API against the fastest comparable library for each task.

python -m benchmarks.api [TASK ...]
"""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import surveypca
from benchmarks.harness import CACHE_DIRECTORY, get_cached_csv, print_table, time_function
from surveypca.stats.decomposition.alignment import get_sign_alignment, match_columns
from tests.simulation.datasets import make_item_names, simulate_survey

NOT_INSTALLED_STATUS = 3  # the exit status of peers.R


def time_in_r(task, path):
    """Return the time and the result of `task` in R, or (None, None) if R or its package is not installed."""
    if not shutil.which("Rscript"):
        return None, None
    process = subprocess.run(
        ["Rscript", Path(__file__).with_name("peers.R"), task, path], cwd=CACHE_DIRECTORY
    )
    if process.returncode == NOT_INSTALLED_STATUS:
        return None, None
    process.check_returncode()
    seconds, *result = np.loadtxt(f"{path}.result")
    return seconds, np.array(result)


def save_csv(name, data):
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    data.to_csv(CACHE_DIRECTORY / name, index=False)
    return CACHE_DIRECTORY / name


def export_r_dataset(name, expression):
    """Export an R package's data set to CSV with columns q1, q2, …; return the path, or None on failure."""
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    script = (
        f"x <- {expression}; write.csv(setNames(x, paste0('q', seq_along(x))), '{name}', row.names = FALSE)"
    )
    is_written = (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", script], cwd=CACHE_DIRECTORY).returncode
    )
    return CACHE_DIRECTORY / name if is_written else None


def format_row(task, elapsed_seconds, peer_name, peer_seconds):
    if not peer_seconds:
        return task, f"{elapsed_seconds:.3g}", f"{peer_name}: not installed", ""
    return (
        task,
        f"{elapsed_seconds:.3g}",
        f"{peer_name}, {peer_seconds:.3g}",
        f"{peer_seconds / elapsed_seconds:,.1f}×",
    )


def benchmark_correlation_pca():
    for dtype in ("float64", "int64"):
        data = simulate_survey(1_000_000, 50)[make_item_names(50)].astype(dtype).copy()
        elapsed_seconds, result = time_function(5, lambda data=data: surveypca.pca(data, components=5))
        peer_seconds = None
        if find_spec("sklearn"):
            from sklearn.decomposition import PCA
            from sklearn.preprocessing import StandardScaler

            peer_seconds, fit = time_function(
                5, lambda data=data: PCA(5).fit(StandardScaler().fit_transform(data))
            )
            assert_allclose(fit.explained_variance_ratio_, result.proportions[:5], atol=1e-9)
        yield format_row(f"Correlation PCA, 1M × 50 {dtype}", elapsed_seconds, "scikit-learn", peer_seconds)


def benchmark_polychoric():
    spi_path = export_r_dataset("spi.csv", "psychTools::spi[11:145]")
    for name, path, n_categories in (
        ("50k × 40", get_cached_csv(50_000, 40), 5),
        ("4,000 × 135 (spi)", spi_path, 6),
    ):
        if path:
            data = pd.read_csv(path).filter(regex="^q")
            settings = {"scale": {"range": [1, n_categories]}, "matrix": "polychoric", "components": 1}
            elapsed_seconds, result = time_function(
                9, lambda data=data, settings=settings: surveypca.pca(data, **settings)
            )
            peer_seconds, matrix = time_in_r("polychoric", path)
            if peer_seconds:
                assert_allclose(result.correlations.to_numpy().ravel(), matrix, atol=1e-3)
            yield format_row(f"Polychoric, {name}", elapsed_seconds, "EFAtools", peer_seconds)


def benchmark_oblimin():
    if not (path := export_r_dataset("spi.csv", "psychTools::spi[11:145]")):
        return
    data = pd.read_csv(path)
    settings = {"scale": {"range": [1, 6]}, "components": 27, "rotation": "oblimin"}
    peer_seconds, loadings = time_in_r("oblimin", path)
    for extraction in ("pca", "minres"):
        elapsed_seconds, result = time_function(
            5, lambda method=extraction: surveypca.pca(data, extraction=method, **settings)
        )
        yield format_row(
            f"spi, 27 columns by {extraction}, oblimin", elapsed_seconds, "EFAtools (ULS)", peer_seconds
        )
    if peer_seconds:
        actual_loadings = result.loadings.to_numpy()
        loadings = loadings.reshape(27, -1).T
        loadings = loadings[:, match_columns(loadings, actual_loadings)]
        assert_allclose(loadings * get_sign_alignment(loadings, actual_loadings), actual_loadings, atol=0.01)


def benchmark_factors():
    """Time bootstrapped factor analysis. EFAtools runs 100 polychoric replicates, and its time is scaled."""
    if not (path := export_r_dataset("bfi.csv", "na.omit(psych::bfi[1:25])")):
        return
    data = pd.read_csv(path)
    for matrix, suffix, scaling in (("correlation", "", 1), ("polychoric", "_polychoric", 10)):
        for extraction in ("minres", "ml"):
            settings = {"matrix": matrix, "extraction": extraction, "components": 5, "rotation": "oblimin"}

            def fit_factors(settings=settings):
                result = surveypca.pca(data, scale={"range": [1, 6]}, **settings)
                return result.communalities, result.table("loadings")["se"].median()

            elapsed_seconds, (communalities, se) = time_function(3, fit_factors)
            peer_seconds, peer_result = time_in_r(extraction + suffix, path)
            if peer_seconds:
                assert_allclose(communalities, peer_result[:-1], atol=2e-3)
                assert_allclose(se, peer_result[-1], rtol=0.15)
            task = f"bfi, {extraction} of a {matrix} matrix, oblimin, 1,000 replicates"
            yield format_row(task, elapsed_seconds, "EFAtools", peer_seconds and peer_seconds * scaling)


def benchmark_mixed():
    continuous_items = (
        simulate_survey(50_000, 20, n_categories=0)[make_item_names(20)].iloc[:, 1::2].add_prefix("x_")
    )
    data = simulate_survey(50_000, 20)[make_item_names(20)].iloc[:, ::2].join(continuous_items)
    items = {name: {"scale": {"range": [1, 5]}} if name[0] == "q" else {} for name in data}
    elapsed_seconds, result = time_function(
        5, lambda: surveypca.pca(data, items, matrix="polychoric", components=5)
    )
    peer_seconds, matrix = time_in_r("mixed", save_csv("mixed.csv", data))
    if peer_seconds:
        assert_allclose(result.correlations.to_numpy().ravel(), matrix, atol=1e-3)
    yield format_row(
        "Mixed correlations, 50k × (10 ratings + 10 amounts)",
        elapsed_seconds,
        "lavaan's lavCor",
        peer_seconds,
    )


def benchmark_famd():
    continuous_items = (
        simulate_survey(50_000, 20, n_categories=0)[make_item_names(20)].iloc[:, 1::2].add_prefix("x_")
    )
    nominal_items = simulate_survey(50_000, 20)[make_item_names(20)].iloc[:, ::2].add_prefix("n_")
    data = nominal_items.map(" abcde".__getitem__).astype("category").join(continuous_items)
    items = {name: {"scale": {"nominal": True}} if name[0] == "n" else {} for name in data}
    elapsed_seconds, result = time_function(
        5, lambda: surveypca.pca(data, items, matrix="famd", components=5)
    )
    peer_seconds, eigenvalues = time_in_r("famd", save_csv("famd.csv", data))
    if peer_seconds:
        assert_allclose(result.eigenvalues[:5], eigenvalues, atol=1e-6)
    yield format_row("FAMD, 50k × (10 nominal + 10 amounts)", elapsed_seconds, "FactoMineR", peer_seconds)


def benchmark_resampling():
    path = get_cached_csv(50_000, 40)
    data = pd.read_csv(path)
    settings = {"items": make_item_names(40), "scale": {"range": [1, 5]}}
    elapsed_seconds, table = time_function(
        3, lambda: surveypca.pca(data, weight="weight", **settings).table("eigenvalues")
    )
    peer_seconds, se = time_in_r("bootstrap", path)
    if peer_seconds:
        assert_allclose(table["se"][0], se, rtol=0.12)
    yield format_row("1,000 replicates, 50k × 40", elapsed_seconds, "R cov.wt loop", peer_seconds)
    elapsed_seconds, result = time_function(3, lambda: surveypca.pca(data, draws=1000, **settings))
    peer_seconds, peer_result = time_in_r("parallel", path)
    if peer_seconds:
        assert result.retained == peer_result[0]
    task = "Parallel analysis, 50k × 40, 1,000 draws"
    yield format_row(task, elapsed_seconds, "fa.parallel (20 draws × 50)", peer_seconds and 50 * peer_seconds)


TASKS = {
    task.__name__.removeprefix("benchmark_"): task
    for task in (
        benchmark_correlation_pca,
        benchmark_polychoric,
        benchmark_oblimin,
        benchmark_factors,
        benchmark_mixed,
        benchmark_famd,
        benchmark_resampling,
    )
}

if __name__ == "__main__":
    rows = (cells for name in sys.argv[1:] or TASKS for cells in TASKS[name]())
    print_table(["Work", "Seconds", "Peer, seconds", "Ratio"], rows)
