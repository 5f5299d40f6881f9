title: the CPU nodes of a PBS cluster
notes: Not tried under PBS, but with a stand-in for qsub. The options are those of PBS Professional and OpenPBS.
install: |
  module load YOUR_PYTHON YOUR_MPI
  python -m venv ~/motes-env
  ~/motes-env/bin/pip install .
scheduler: pbs
ranks_per_node: 2
directives:
  - -l select={nodes}:ncpus={cpus_per_node}:mpiprocs={ranks_per_node}
  - -l place=scatter:excl
setup: |
  # Load the modules that motes was installed with here: PBS does not pass on those of your shell.
  # With the mpich extra, the launcher is beside Python.
  if [[ -x ${python%/*}/mpiexec.hydra ]]; then PATH=${python%/*}:$PATH; fi
launch: mpiexec -n "$ranks" --map-by socket --bind-to socket
