MARKER = (MARKERS / "{study}").as_posix()


checkpoint prepare_inputs:
    input:
        prerequisites=lambda wildcards: targets.list_prerequisites(wildcards.study),
        trigger=targets.get_trigger("inputs"),
    output:
        marker=f"{MARKER}/inputs-{{token}}",
    log:
        f"{LOGS}/prepare_inputs-{{token}}.log",
    localrule: True
    message:
        "Fetching the input files of {wildcards.study}"
    run:
        targets.prepare_inputs(wildcards.study, output.marker, log)


rule withdraw_outdated:
    input:
        trigger=targets.get_trigger("withdrawal"),
    output:
        marker=touch(f"{MARKER}/withdrawal-{{token}}"),
    log:
        f"{LOGS}/withdraw_outdated-{{token}}.log",
    priority: 100  # before any job that may fail
    localrule: True
    run:
        targets.withdraw_outdated(wildcards, log)


rule publish:
    input:
        withdrawal=targets.get_withdrawal_marker,
        files=targets.list_product_files,
    output:
        marker=touch(f"{MARKER}/{{product}}-{{token}}"),
    log:
        f"{LOGS}/publish-{{product}}-{{token}}.log",
    localrule: True
    run:
        targets.publish(wildcards, log)


# Only a run that names the page has it as an output, so `--delete-all-output` cannot delete a user's edits.
rule publish_page:
    input:
        withdrawal=targets.get_withdrawal_marker,
        files=targets.list_product_files,
    output:
        page=update("reports/{study}/report.html"),
    log:
        f"{LOGS}/publish_page.log",
    localrule: True
    run:
        targets.publish(wildcards, log)


rule write_index:
    input:
        targets.list_markers(),
    output:
        marker=touch(f"{MARKERS.as_posix()}/index-{{token}}"),
    log:
        f"{paths.LOGS.as_posix()}/write_index-{{token}}.log",
    localrule: True
    message:
        "Writing reports/index.html"
    run:
        targets.publish_index(wildcards, log)


rule publication:
    input:
        targets.list_markers("publication"),
        targets.get_index_marker,


rule archive:
    input:
        targets.list_markers("publication", "archive"),
        targets.get_index_marker,
