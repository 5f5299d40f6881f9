like: slurm
title: the GH200 nodes of Alps (CSCS)
notes: |
  Not tried there. It follows CSCS's guide. A node has four GH200, each with 72 Arm cores, and Slurm gives
  each rank its own. Submit from outside a uenv: the job mounts the one that it names.
install: |
  uenv image pull prgenv-gnu/25.6:v2
  uenv start --view=default prgenv-gnu/25.6:v2
  unset PYTHONPATH
  python -m venv ~/motes-env
  MPICC=mpicc ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'
device: cuda
ranks_per_node: 4
cores_per_node: 288
needs_account: true
partition: normal
directives: [--gpus-per-task=1, "--uenv=prgenv-gnu/25.6:v2", --view=default]
setup: |
  unset PYTHONPATH
  export MPICH_GPU_SUPPORT_ENABLED=1
launch: >-
  srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node"
  --cpus-per-task="$cpus_per_rank" --cpu-bind=cores --gpus-per-task=1
