# From the repository's root: conda env create -f environment.yml
# The solver picks a CUDA build of pytorch where it finds a driver, and a CPU build elsewhere.
name: lmexplainer
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - accelerate>=1.10,<2
  - cachetools>=5.3
  - charset-normalizer>=3.4,<4
  - filelock>=3.15
  - huggingface_hub>=1,<3
  - ipykernel>=6.29
  - ipywidgets>=8.1,<9
  - jupyterlab>=4.2,<5
  - matplotlib-base>=3.9,<4
  - mypy>=1.15
  - nbval>=0.11
  - networkx>=3.3
  - numba>=0.61
  - numpy>=2,<3
  - openai>=2,<4
  - openpyxl>=3.1,<4
  - pandas>=2.2,<4
  - papermill>=2.6,<3
  - platformdirs>=4
  - pooch>=1.8,<2
  - pyarrow>=17
  - pydantic>=2.9,<3
  - pytest>=8
  - pytest-xdist>=3.6
  - pytorch>=2.11,<3
  - regex>=2024.4
  - requests>=2.31
  - ruff>=0.12
  - safetensors>=0.5
  - scipy>=1.13,<2
  - seaborn>=0.13,<1
  - tabulate>=0.9
  - tensorboard>=2.18
  - tqdm>=4.66
  - transformers>=5.27,<6
  - typer>=0.35
  - pip
  - pip:
      - peft>=0.22,<1
      - playwright>=1.50
      - simplemma>=2,<3
      - torch-geometric>=2.8.0,<3
      - --editable .
