configfile: "config/config.yaml"


IS_MODULE = False


include: "workflow/surveypca/rules/common.smk"


rule all:
    default_target: True
    input:
        targets.list_markers(),
        targets.get_index_marker,
