like: slurm
title: JUWELS Booster (JSC)
notes: |
  Not tried there. It follows JSC's guide, with the modules of users' scripts: check them with `module avail`.
  A node has four A100 cards. The site's own binding is kept, and MPI-settings/CUDA makes MPI GPU-aware.
install: |
  module load GCC OpenMPI CUDA MPI-settings/CUDA Python
  python -m venv ~/motes-env
  MPICC=mpicc ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'
device: cuda
ranks_per_node: 4
cores_per_node: 48
needs_account: true
partition: booster
directives: ["--gres=gpu:4", --threads-per-core=1]
setup: module load GCC OpenMPI CUDA MPI-settings/CUDA Python
