# What the rules' scripts need, for `snakemake --sdm conda`.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - chardet >=7.4.3
  - huggingface_hub >=0.25
  - jinja2 >=3.1
  - kornia >=0.8
  - matplotlib-base >=3.8.4
  - numba >=0.68
  - numpy >=2.4.5
  - pandas >=2.3.3
  - pillow >=10.3
  - plotly >=6
  - pyarrow >=16
  - pydantic >=2.12,<3
  - pytorch >=2.10
  - pyyaml >=6.0.3
  - safetensors >=0.4
  - scikit-learn >=1.6
  - scipy >=1.15
  - tabulate >=0.10
  - threadpoolctl >=3.1
  - torchvision >=0.25
  - tqdm >=4.66
  - pip
  - pip:
      - clevercsv >=0.8.5  # which conda-forge lacks
      - pylatexenc >=2.11  # which conda-forge lacks
