title: the CPU nodes of a Slurm cluster
notes: Tried under Slurm 22.05 on one node, with MPICH and with Open MPI.
install: |
  module load YOUR_PYTHON YOUR_MPI
  python -m venv ~/motes-env
  ~/motes-env/bin/pip install .
scheduler: slurm
ranks_per_node: 2
directives: [--exclusive]
setup: |
  # Load the modules that motes was installed with here, or before you submit.
  # srun must speak the protocol of the MPI library.
  case $("$python" -m mpi4py --mpi-lib-version 2>/dev/null | tr -d '\0') in
      "Open MPI"* | "MPICH Version"*pmix*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} ;;
      "MPICH Version"*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} ;;
  esac
launch: >-
  srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node"
  --cpus-per-task="$cpus_per_rank"
