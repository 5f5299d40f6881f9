#!/bin/bash
#SBATCH --job-name=motes-run
#SBATCH --time=01:00:00
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out

# motes on the CPU nodes of a Slurm cluster.
# Submit this once, with sbatch. Each job stops with a checkpoint before its limit and queues the next,
# until the run has finished. A failure ends the chain, and so do scancel and a file STOP in the run's directory.
#
# Tried under Slurm 22.05 on one node, with MPICH and with Open MPI.
#
# To install motes against this MPI, in a checkout:
#   module load YOUR_PYTHON YOUR_MPI
#   python -m venv ~/motes-env
#   ~/motes-env/bin/pip install .

# shellcheck disable=SC2016,SC2034  # Quoted values are meant as they stand, and a site need not use every count.
python=$HOME/motes-env/bin/python
deck=deck.yaml
directory=run
options=(--device=cpu)

# These repeat the directives above: change both or neither.
limit=3600  # seconds
job_ranks_per_node=2
cpus_per_rank=$((${SLURM_CPUS_ON_NODE:-$job_ranks_per_node} / job_ranks_per_node))
unset OMP_NUM_THREADS  # so that each rank's threads fill its share of the cores

# SIGUSR1 warns of the limit, and goes on to the ranks. SIGTERM means that the job is being cancelled.
launcher='' warned='' cancelled=''
trap 'warned=yes; [[ -z $launcher ]] || kill -USR1 "$launcher"' USR1
trap 'cancelled=yes' TERM

# Modules, and MPI's settings. A command that fails here ends the job.
set -e
# Load the modules that motes was installed with here, or before you submit.
# srun must speak the protocol of the MPI library.
case $("$python" -m mpi4py --mpi-lib-version 2>/dev/null | tr -d '\0') in
    "Open MPI"* | "MPICH Version"*pmix*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} ;;
    "MPICH Version"*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} ;;
esac
set +e

# Status 75 is no reason to kill the ranks that are still leaving. But if one dies, the rest get only a minute.
export SLURM_KILL_BAD_EXIT=0 SLURM_WAIT=60

# launch NODES RANKS_PER_NODE ARGUMENTS... runs motes on those ranks, and gives the launcher's status.
launch() {
    local nodes=$1 ranks_per_node=$2 ranks=$(($1 * $2)) status
    shift 2
    srun --nodes="$nodes" --ntasks="$ranks" --ntasks-per-node="$ranks_per_node" --cpus-per-task="$cpus_per_rank" \
        "$python" -P -m motes "$@" &
    launcher=$!
    # A signal ends a wait early, and the last wait gives the true status.
    while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
    wait "$launcher"
    status=$? launcher=''
    return "$status"
}

summary() {
    cat -- "$directory/summary.json" 2>/dev/null
}

# The value of a key of the summary.
reported() {
    summary | sed -n "s/^  \"$1\": \"\{0,1\}\([^\",]*\).*/\1/p"
}

end_chain() {
    echo "motes job: $2"
    exit "$1"
}

# Compile on two ranks first, so that the others need not queue for the cache's locks.
# Whatever this leaves out is compiled by the run. MOTES_CACHE_DIR moves the cache, which all nodes should see.
if [[ ! -d $directory/checkpoints ]]; then
    launch 1 $((job_ranks_per_node < 2 ? 1 : 2)) warm "$deck" "${options[@]}" ||
        echo "motes job: the compiler cache was not warmed, so the run compiles what it needs."
fi
[[ -z $cancelled ]] || end_chain 143 "cancelled before the run began."

# The run watches the clock too, in case no signal comes. However little time it has, it takes one step.
left=$((limit - SECONDS - 60))
[[ -z $warned && $left -gt 0 ]] || left=1
before=$(summary)
launch "${SLURM_JOB_NUM_NODES:-2}" "$job_ranks_per_node" \
    run "$deck" --output="$directory" --continue --walltime="$left" "${options[@]}"
status=$?

# Status 75 is an early stop with a checkpoint. Some launchers kill the last ranks as they leave, and report that.
outcome='' reason=''
[[ $(summary) == "$before" ]] || outcome=$(reported status) reason=$(reported stopped_by)
case $status/$outcome in
    0/* | 137/finished | 143/finished) end_chain 0 "the run has finished." ;;
    75/* | 137/stopped | 143/stopped) ;;
    *) end_chain "$status" "the run ended with status $status, so no further job is queued." ;;
esac
if [[ -n $cancelled || -e $directory/STOP || ! $reason =~ ^(walltime|SIGUSR1|)$ ]]; then
    end_chain 75 "the run was told to stop, and has a checkpoint. Submit this script again to go on."
fi

# Jobs that are over before their first step must not follow each other for ever.
if [[ -z $reason || $(reported step) != "$(reported first_step)" ]]; then
    rm -f -- "$directory/.idle"
elif [[ -e $directory/.idle ]]; then
    end_chain 75 "two jobs in a row took no step. Submit a script with a longer limit."
else
    touch -- "$directory/.idle"
fi

echo "motes job: the run has a checkpoint, and goes on in the next job."
# Slurm answers with SIGTERM, which may reach scontrol itself.
scontrol requeue "$SLURM_JOB_ID" || [[ -n $cancelled ]] ||
    end_chain 75 "the job could not be requeued. Submit this script again to go on."
