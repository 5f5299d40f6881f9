like: slurm
title: Leonardo's Booster (CINECA)
notes: |
  Not tried there. It follows CINECA's guide, with the modules of users' scripts: check them with `module avail`.
  A node has four A100 cards. The Open MPI that is built with CUDA is GPU-aware as it stands.
install: |
  module load python/3.11.7 openmpi/4.1.6--gcc--12.2.0-cuda-12.2
  python -m venv ~/motes-env
  MPICC=mpicc ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'
device: cuda
ranks_per_node: 4
cores_per_node: 32
needs_account: true
partition: boost_usr_prod
directives: [--exclusive, "--gres=gpu:4", --mem=494000]
setup: module load python/3.11.7 openmpi/4.1.6--gcc--12.2.0-cuda-12.2
launch: >-
  srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node"
  --cpus-per-task="$cpus_per_rank" --cpu-bind=cores
