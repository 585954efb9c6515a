import hashlib
import io
import zipfile
from contextlib import chdir

import pandas as pd

import surveypca
from surveypca.analysis.disclosure.control import PublishedResults
from surveypca.archive.pack import ResourceUsage, pack_archive
from surveypca.io.writers.csv import to_csv_bytes
from surveypca.report.outputs import get_published_tables
from tests.helpers import write_study

MINIMAL_ANALYSIS = {"replicates": 50, "draws": 20, "sensitivity": False}
RULE_NAMES = {
    "suitability": "check",
    "fit": "fit",
    "comparison": "compare",
    "model": "freeze",
    "report": "write",
}


def build_archives(directory, levels=("extract",), archive_settings=None, **settings):
    """Pack the tables and the model in process, one archive per disclosure level; return the first path."""
    write_study(directory, **{"analysis": MINIMAL_ANALYSIS} | settings)
    with chdir(directory):
        results = PublishedResults(surveypca.run("study.yaml").results)
        outputs = {"model.json": directory / "out/model.json"}
        results.model.save(outputs["model.json"])
        for name, table in get_published_tables(results).items():
            outputs[f"tables/{name}.csv"] = directory / f"out/{name}.csv"
            outputs[f"tables/{name}.csv"].write_bytes(to_csv_bytes(table))
        for level in levels:
            archive_config = type(results.study.archive).model_validate(
                {"data": level} | (archive_settings or {})
            )
            results.study = results.study.model_copy(update={"archive": archive_config})
            pack_archive(results, outputs, ResourceUsage(3, 200), RULE_NAMES, directory / f"{level}.zip")
    return directory / f"{levels[0]}.zip"


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(content, path):
    """Write `content` as a zip with recomputed checksums, so that only a rerun detects modifications."""
    checksum_lines = [
        f"{hashlib.sha256(data).hexdigest()}  {name}\n"
        for name, data in content.items()
        if name != "SHA256SUMS"
    ]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (content | {"SHA256SUMS": "".join(checksum_lines)}).items():
            archive.writestr(name, data)
    return path


def read_archived_table(content, name):
    return pd.read_csv(io.BytesIO(content[f"results/tables/{name}.csv"]))


def perturb_cell(content, name, row, column, delta):
    table = read_archived_table(content, name)
    table.loc[row, column] += delta
    return content | {f"results/tables/{name}.csv": table.to_csv(index=False).encode()}


def decompress_member(name, content):
    """Return the bytes of a member, decompressed if its format (Parquet, xlsx, docx) would conceal text."""
    if name.endswith(".parquet"):
        return content + pd.read_parquet(io.BytesIO(content)).to_csv().encode()
    return (
        b"".join(read_members(io.BytesIO(content)).values()) if name.endswith((".xlsx", ".docx")) else content
    )
