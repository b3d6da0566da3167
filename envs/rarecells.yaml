# For --sdm conda: the dependencies of pyproject.toml, without Snakemake. The jobs take rarecells from beside the rules.
channels:
  - conda-forge
dependencies:
  - python>=3.14
  - anndata>=0.13
  - charset-normalizer>=3.5
  - h5py>=3.16
  - python-igraph>=1.0
  - jinja2>=3.1
  - leidenalg>=0.11
  - llvmlite>=0.47
  - matplotlib-base>=3.11
  - mpi4py>=4.1
  - mpich>=5.0
  - numba>=0.65
  - numpy>=2.4
  - pandas>=3
  - pillow>=12.3
  - pooch>=1.9
  - psutil>=7.2
  - pyarrow>=24
  - pydantic>=2.13
  - pyyaml>=6.0.3
  - rdata>=1.1
  - scanpy>=1.12
  - scipy>=1.18
  - threadpoolctl>=3.7
  - pip
  # conda-forge has no recent build of these for Python 3.14.
  - pip:
      - bioframe>=0.8
      - faiss-cpu>=1.16
      - flowutils>=1.2
      - harmonypy>=2.1
      - python-calamine>=0.12
      - vl-convert-python>=1.9
