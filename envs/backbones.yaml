# What a backbone's job needs, for `snakemake --sdm conda`. No other job waits for it to install.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - huggingface_hub >=0.25
  - pandas >=2.2
  - pydantic >=2.12,<3
  - pyyaml >=6
  - scikit-learn >=1.6
  - timm >=1.0.17
  - pip
  - pip:
      - sentence-transformers >=6
