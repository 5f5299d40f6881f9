title: Polaris (ALCF)
notes: |
  Not tried there. It follows ALCF's guide. A node has four A100 cards, numbered the other way from its cores.
  The queue preemptable takes up to 10 nodes, and prod takes 10 or more. For tests there are debug and debug-scaling.
  A preempted job gets no warning, and starts again from the last checkpoint.
install: |
  module use /soft/modulefiles
  module load conda craype-accel-nvidia80
  conda activate base
  python -m venv ~/motes-env
  MPICC='cc -shared' ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'
scheduler: pbs
device: cuda
ranks_per_node: 4
cores_per_node: 32
needs_account: true
partition: preemptable
directives:
  - -l select={nodes}:system=polaris
  - -l place=scatter
  - -l filesystems=home:eagle
setup: |
  module use /soft/modulefiles
  module load conda craype-accel-nvidia80
  export MPICH_GPU_SUPPORT_ENABLED=1
launch: mpiexec -n "$ranks" --ppn "$ranks_per_node" --depth="$cpus_per_rank" --cpu-bind depth
gpu: 3 - PMI_LOCAL_RANK % 4
