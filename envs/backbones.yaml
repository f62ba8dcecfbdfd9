# What a job with a pretrained model needs, for `snakemake --sdm conda`. No other waits for it.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - chardet >=7.4.3
  - huggingface_hub >=0.25
  - kornia >=0.8
  - numba >=0.68
  - numpy >=2.4.5
  - pandas >=2.3.3
  - peft >=0.18
  - pillow >=10.3
  - pyarrow >=16
  - pydantic >=2.12,<3
  - pytorch >=2.10
  - pyyaml >=6.0.3
  - scikit-learn >=1.6
  - timm >=1.0.26
  - torchmetrics >=1.6
  - torchvision >=0.25
  - transformers >=5
  - pip
  - pip:
      - clevercsv >=0.8.5  # which conda-forge lacks
      - sentence-transformers >=6
