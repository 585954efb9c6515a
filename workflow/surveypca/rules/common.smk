import re

from surveypca import paths
from surveypca.pipeline import pool

if not IS_MODULE:
    pool.start_fork_server()  # first, so that it loads the libraries while Snakemake builds the DAG

from surveypca.pipeline import hooks, steps
from surveypca.pipeline.jobs import Jobs
from surveypca.pipeline.plan import StudyPlan
from surveypca.pipeline.targets import MARKERS, Targets

project = hooks.open_project(config, IS_MODULE)
jobs = Jobs(project, checkpoints)
targets = Targets(project, jobs, checkpoints, IS_MODULE, config.get("skip_optional", True))

CACHE = paths.get_cache_directory("{study}").as_posix()
LOGS = (paths.LOGS / "{study}").as_posix()


wildcard_constraints:
    study="|".join(map(re.escape, project.study_paths)),
    wave=r"[\w-]+",
    source=r"\w+",
    key=r"\w+",
    token=r"\w+",
    product="report|scores|publication|archive",


onstart:
    hooks.start_run()


onsuccess:
    hooks.finish_run()


onerror:
    hooks.finish_run()


include: "preprocess.smk"
include: "analyze.smk"
include: "report.smk"
include: "publish.smk"
