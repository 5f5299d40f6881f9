like: slurm
title: the GPU nodes of a Slurm cluster
notes: |
  Not tried on GPUs. It differs from the script for CPUs only in asking for a card for each rank.
  Every rank sees its node's cards, and takes the one with its own number on the node.
  motes asks the MPI library whether it is GPU-aware; Cray's needs MPICH_GPU_SUPPORT_ENABLED=1.
install: |
  module load YOUR_PYTHON YOUR_CUDA_AWARE_MPI
  python -m venv ~/motes-env
  ~/motes-env/bin/pip install '.[cuda12]'
device: cuda
ranks_per_node: 4
directives: [--exclusive, "--gres=gpu:{ranks_per_node}"]
