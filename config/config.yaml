# The studies that `snakemake --cores 4` builds. README.md beside this file describes a study file.
studies:
  - config/studies/oliver-wood.yaml
  - config/studies/plane.yaml
  - config/studies/demo-tracker.yaml
  - config/studies/wealth.yaml
