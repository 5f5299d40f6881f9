like: slurm
title: LUMI's CPU partition, LUMI-C (CSC)
notes: |
  Not tried there. It follows LUMI's guide. A node has 128 cores, and each rank gets eight of them.
  LUMI asks that a Python environment be packed into a container before many nodes read it.
install: |
  module load PrgEnv-gnu cray-python
  python -m venv ~/motes-env
  MPICC='cc -shared' ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py .
ranks_per_node: 16
cores_per_node: 128
needs_account: true
partition: standard
directives: [--mem=0]
setup: |
  module load PrgEnv-gnu cray-python
  export MPICH_GPU_SUPPORT_ENABLED=0
launch: >-
  srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node"
  --cpus-per-task="$cpus_per_rank" --cpu-bind=cores
