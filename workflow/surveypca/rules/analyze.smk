rule check_assumptions:
    input:
        rows=jobs.from_wave(rules.clean_wave.output.rows),
        clusters=jobs.from_wave(rules.clean_wave.output.clusters),
        saved_model=jobs.get_saved_model,
    output:
        result=f"{CACHE}/check_assumptions/{{wave}}/{{key}}/checks.pickle",
    log:
        f"{LOGS}/check_assumptions-{{wave}}-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Checking wave {wildcards.wave} of {wildcards.study}"
    run:
        jobs.run(steps.check_assumptions, wildcards, input, output, log, threads)


rule freeze_baseline:
    input:
        rows=jobs.from_waves(rules.clean_wave.output.rows, StudyPlan.list_baseline_waves),
        clusters=jobs.from_waves(rules.clean_wave.output.clusters, StudyPlan.list_baseline_waves),
        saved_model=jobs.get_saved_model,
    output:
        model=f"{CACHE}/freeze_baseline/{{key}}/baseline.json",
    log:
        f"{LOGS}/freeze_baseline-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Fitting the baseline of {wildcards.study}"
    run:
        jobs.run(steps.freeze_baseline, wildcards, input, output, log, threads)


rule fit_pca:
    input:
        rows=jobs.from_wave(rules.clean_wave.output.rows),
        clusters=jobs.from_wave(rules.clean_wave.output.clusters),
        model=jobs.from_study(rules.freeze_baseline.output.model),
    output:
        result=f"{CACHE}/fit_pca/{{wave}}/{{key}}/fit.pickle",
        summary=f"{CACHE}/fit_pca/{{wave}}/{{key}}/summary.pickle",
        scores=f"{CACHE}/fit_pca/{{wave}}/{{key}}/scores.parquet",
    log:
        f"{LOGS}/fit_pca-{{wave}}-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Fitting and scoring wave {wildcards.wave} of {wildcards.study}"
    run:
        jobs.run(steps.fit_pca, wildcards, input, output, log, threads)


rule compare_waves:
    input:
        summaries=jobs.from_waves(rules.fit_pca.output.summary),
        model=jobs.from_study(rules.freeze_baseline.output.model),
    output:
        result=f"{CACHE}/compare_waves/{{key}}/comparison.pickle",
    log:
        f"{LOGS}/compare_waves-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Comparing the waves and groups of {wildcards.study}"
    run:
        jobs.run(steps.compare_waves, wildcards, input, output, log, threads)


rule run_postestimation:
    input:
        summaries=jobs.from_waves(rules.fit_pca.output.summary),
        rows=jobs.from_waves(rules.clean_wave.output.rows, StudyPlan.list_reference_wave),
        clusters=jobs.from_waves(rules.clean_wave.output.clusters, StudyPlan.list_reference_wave),
        model=jobs.from_study(rules.freeze_baseline.output.model),
    output:
        result=f"{CACHE}/run_postestimation/{{key}}/postestimation.pickle",
    log:
        f"{LOGS}/run_postestimation-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Running the postestimation analyses of {wildcards.study}"
    run:
        jobs.run(steps.run_postestimation, wildcards, input, output, log, threads)


rule fit_confirmatory_models:
    input:
        rows=jobs.from_waves(rules.clean_wave.output.rows),
        clusters=jobs.from_waves(rules.clean_wave.output.clusters),
        model=jobs.from_study(rules.freeze_baseline.output.model),
    output:
        result=f"{CACHE}/fit_confirmatory_models/{{key}}/confirmatory.pickle",
        analysed_rows=f"{CACHE}/fit_confirmatory_models/{{key}}/confirmatory.csv",
    log:
        f"{LOGS}/fit_confirmatory_models-{{key}}.log",
    threads: 1
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Fitting the confirmatory models of {wildcards.study}"
    run:
        jobs.run(steps.fit_confirmatory_models, wildcards, input, output, log, threads)


rule export_scores:
    input:
        scores=jobs.from_waves(rules.fit_pca.output.scores),
        model=jobs.from_study(rules.freeze_baseline.output.model),
        postestimation=jobs.from_study(
            rules.run_postestimation.output.result, lambda plan: plan.has_postestimation
        ),
        splits=jobs.from_study(rules.split_waves.output.splits, lambda plan: plan.unsplit_specs),
    output:
        directory=directory(f"{CACHE}/export_scores/{{key}}/scores"),
    log:
        f"{LOGS}/export_scores-{{key}}.log",
    threads: jobs.get_threads
    resources:
        mem_mb=jobs.get_memory,
        runtime=jobs.get_runtime,
    message:
        "Exporting the scores of {wildcards.study}"
    run:
        jobs.run(steps.export_scores, wildcards, input, output, log, threads)
