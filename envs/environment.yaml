# What the rules' scripts need, for `snakemake --sdm conda`.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - huggingface_hub >=0.23
  - jinja2 >=3.1
  - matplotlib-base >=3.8
  - numpy >=1.26
  - pandas >=2.2
  - pillow >=10.3
  - plotly >=6
  - pydantic >=2.12,<3
  - pylatexenc >=2.10
  - pytorch >=2.5
  - pyyaml >=6
  - safetensors >=0.4
  - scikit-learn >=1.6
  - scipy >=1.13
  - threadpoolctl >=3.1
  - torchvision >=0.20
  - tqdm >=4.66
