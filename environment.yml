# conda env create --file environment.yml && conda activate surveypca
name: surveypca
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.15
  - c-compiler  # for immutables, a dependency of Snakemake that has no wheel for this Python
  - pip
  - pip:  # Snakemake is not on conda-forge
      - --constraint requirements.lock
      - --editable .
