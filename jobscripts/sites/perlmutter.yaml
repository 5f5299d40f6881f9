like: slurm
title: Perlmutter's GPU nodes (NERSC)
notes: |
  Not tried there. It follows WarpX's scripts for the machine, whose GPU accounts end in _g.
  A node has four A100 cards, numbered the other way from its cores. Slurm is not asked to bind them,
  which would keep the ranks of a node from reaching each other's cards.
install: |
  module load PrgEnv-gnu cudatoolkit craype-accel-nvidia80 cray-python
  python -m venv ~/motes-env
  MPICC='cc -target-accel=nvidia80 -shared' ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'
device: cuda
ranks_per_node: 4
cores_per_node: 64
cpus_per_core: 2
needs_account: true
directives: [--constraint=gpu, --qos=regular, --exclusive, --gpus-per-node=4, --gpu-bind=none]
setup: |
  module load PrgEnv-gnu cudatoolkit craype-accel-nvidia80 cray-python
  export MPICH_GPU_SUPPORT_ENABLED=1 MPICH_OFI_NIC_POLICY=GPU
launch: >-
  srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node"
  --cpus-per-task="$cpus_per_rank" --cpu-bind=cores
gpu: 3 - SLURM_LOCALID % 4
