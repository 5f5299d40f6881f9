#!/bin/bash
# with_slurm.sh COMMAND... runs a command beside a one-node Slurm of its own. It needs root.
# The daemons listen on every address, so they get a network with nothing but loopback. They also get
# their own process ids, so that they and their jobs end with the command.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
    for program in unshare ip mungekey munged slurmctld slurmd sbatch; do
        command -v "$program" >/dev/null || {
            echo "There is no $program. As root: apt-get install slurmctld slurmd slurm-client munge iproute2" >&2
            exit 1
        }
    done
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    unshare --net --pid --fork --kill-child --mount-proc "$0" --inside "$folder" "$@"
    exit
fi
folder=$2
shift 2

ip link set lo up
# Without a second address, Slurm cannot resolve the first.
ip address add 127.0.0.2/8 dev lo

# MPICH names its shared memory after the job's id, which starts from 1 each time.
mount -t tmpfs tmpfs /dev/shm

chmod 755 "$folder"
mkdir "$folder"/{munge,state,spool}
host=$(hostname -s)
export SLURM_CONF=$folder/slurm.conf MOTES_TEST_SLURM=$folder
cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
SlurmdUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge/socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=30
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF

munge=$folder/munge
mungekey --create --keyfile="$munge/key"
munged --key-file="$munge/key" --socket="$munge/socket" --pid-file="$munge/pid" --log-file="$munge/log" \
    --seed-file="$munge/seed"
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
slurmd -D >"$folder/slurmd.log" 2>&1 &

for _ in {1..60}; do
    if [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; then
        "$@" && exit
        status=$?
        grep -h error "$folder"/*.log | tail -n 30 >&2 || true
        exit "$status"
    fi
    sleep 1
done
echo "Slurm did not start." >&2
tail "$folder"/*.log >&2
exit 1
