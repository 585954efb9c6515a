rule read_source:
    input:
        data_files=jobs.get_data_files,
    output:
        table=f"{CACHE}/read_source/{{source}}/{{key}}/table.pickle",
    log:
        f"{LOGS}/read_source-{{source}}-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Reading a file that waves of {wildcards.study} share"
    run:
        jobs.run(steps.read_source, wildcards, input, output, log, threads)


checkpoint split_waves:
    input:
        tables=jobs.from_shared_sources(rules.read_source.output.table),
    output:
        names=f"{CACHE}/split_waves/{{key}}/names.json",
        splits=f"{CACHE}/split_waves/{{key}}/splits.pickle",
    log:
        f"{LOGS}/split_waves-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Finding the waves of {wildcards.study}"
    run:
        jobs.run(steps.split_waves, wildcards, input, output, log, threads)


rule clean_wave:
    input:
        data_files=jobs.get_data_files,
        tables=jobs.from_shared_sources(rules.read_source.output.table),
    output:
        rows=f"{CACHE}/clean_wave/{{wave}}/{{key}}/cleaned.parquet",
        clusters=f"{CACHE}/clean_wave/{{wave}}/{{key}}/clusters.parquet",
    log:
        f"{LOGS}/clean_wave-{{wave}}-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Cleaning wave {wildcards.wave} of {wildcards.study}"
    run:
        jobs.run(steps.clean_wave, wildcards, input, output, log, threads)
