# surveypca run STUDY.yaml --workflow-profile slurm
# Add your site's settings as, say, --default-resources slurm_account=… slurm_partition=…
executor: slurm
jobs: 100
latency-wait: 60
force-use-threads: true
scheduler: greedy
nolock: true
rerun-incomplete: true
quiet: [reason, host]
