#!/bin/bash -l
#PBS -N motes-run
#PBS -A PROJECT
#PBS -q preemptable
#PBS -l walltime=01:00:00
#PBS -l select=2:system=polaris
#PBS -l place=scatter
#PBS -l filesystems=home:eagle
#PBS -r y
#PBS -j oe

# motes on Polaris (ALCF).
# Submit this once, with qsub. Each job stops with a checkpoint before its limit and queues the next,
# until the run has finished. A failure ends the chain, and so do qdel and a file STOP in the run's directory.
#
# Not tried there. It follows ALCF's guide. A node has four A100 cards, numbered the other way from its cores.
# The queue preemptable takes up to 10 nodes, and prod takes 10 or more. For tests there are debug and debug-scaling.
# A preempted job gets no warning, and starts again from the last checkpoint.
#
# To install motes against this MPI, in a checkout:
#   module use /soft/modulefiles
#   module load conda craype-accel-nvidia80
#   conda activate base
#   python -m venv ~/motes-env
#   MPICC='cc -shared' ~/motes-env/bin/pip install --no-cache-dir --no-binary mpi4py '.[cuda12]'

# shellcheck disable=SC2016,SC2034  # Quoted values are meant as they stand, and a site need not use every count.
python=$HOME/motes-env/bin/python
deck=deck.yaml
directory=run
options=(--device=cuda)

# These repeat the directives above: change both or neither.
limit=3600  # seconds
job_nodes=2
job_ranks_per_node=4
cpus_per_rank=8
export OMP_NUM_THREADS=8

# SIGUSR1 warns of the limit, and goes on to the ranks. SIGTERM means that the job is being cancelled.
launcher='' warned='' cancelled=''
trap 'warned=yes; [[ -z $launcher ]] || kill -USR1 "$launcher"' USR1
trap 'cancelled=yes' TERM

script=$(realpath "$0")
cd "${PBS_O_WORKDIR:-.}" || exit 1

# Modules, and MPI's settings. A command that fails here ends the job.
set -e
module use /soft/modulefiles
module load conda craype-accel-nvidia80
export MPICH_GPU_SUPPORT_ENABLED=1
set +e

# launch NODES RANKS_PER_NODE ARGUMENTS... runs motes on those ranks, and gives the launcher's status.
launch() {
    local nodes=$1 ranks_per_node=$2 ranks=$(($1 * $2)) status
    shift 2
    mpiexec -n "$ranks" --ppn "$ranks_per_node" --depth="$cpus_per_rank" --cpu-bind depth \
        bash -c 'export CUDA_VISIBLE_DEVICES=$((3 - PMI_LOCAL_RANK % 4)); exec "$@"' bind-gpu \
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
launch "$job_nodes" "$job_ranks_per_node" \
    run "$deck" --output="$directory" --continue --walltime="$left" "${options[@]}"
status=$?

# Status 75 is an early stop with a checkpoint. Some launchers kill the last ranks as they leave, and report that,
# and a site's wrapper may report 0 whatever happened.
outcome='' reason=''
[[ $(summary) == "$before" ]] || outcome=$(reported status) reason=$(reported stopped_by)
case $status/$outcome in
    0/ | 0/finished | 137/finished | 143/finished) end_chain 0 "the run has finished." ;;
    75/* | 0/stopped | 137/stopped | 143/stopped) ;;
    0/*) end_chain 1 "the run did not finish, so no further job is queued." ;;
    *) end_chain "$status" "the run ended with status $status, so no further job is queued." ;;
esac
if [[ -n $cancelled || -e $directory/STOP || ! $reason =~ ^(walltime|SIGUSR1|)$ ]]; then
    # The next run removes only a STOP that a run has obeyed.
    [[ $reason == STOP ]] || rm -f -- "$directory/STOP"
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
qsub "$script" || end_chain 75 "the next job could not be submitted. Submit this script again to go on."
