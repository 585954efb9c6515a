# Each rule hands its step to a warm process, so a second Snakemake for each job would only cost time.
force-use-threads: true
scheduler: greedy
cores: all
# A killed run leaves nothing to clear up: the operating system drops surveypca's own lock,
# and unfinished outputs are made again.
nolock: true
rerun-incomplete: true
quiet: [reason, host]
