#!/bin/bash
# Plays a scheduler's commands, or motes, by the name under which it is called. Each call is noted in $CALLS.
name=${0##*/}
note() { (IFS=$'\t' && echo "$name$IFS$*") >>"$CALLS"; }

case $name in
    srun | mpiexec)
        note "$@"
        while [[ $1 != bash && $# -gt 0 && $1 != */python* ]]; do shift; done
        SLURM_LOCALID=1 PMI_LOCAL_RANK=1 exec "$@"
        ;;
    python)
        if [[ $2 == mpi4py ]]; then
            echo "${LIBRARY:-}"
            exit
        fi
        shift 3
        note "$@" "gpu=${CUDA_VISIBLE_DEVICES:-}" "threads=${OMP_NUM_THREADS:-}" "mpi=${SLURM_MPI_TYPE:-}"
        # stop REASON FIRST_STEP STEP, as a run would write it.
        stop() {
            printf '{\n  "status": "stopped",\n  "step": %s,\n  "first_step": %s,\n  "stopped_by": "%s"\n}\n' \
                "$3" "$2" "$1" >"$RUN/summary.json"
            date +%N >>"$RUN/summary.json"
        }
        if [[ $1 == warm ]]; then
            eval "${ON_WARM:-}"
        else
            mkdir -p "$RUN/checkpoints"
            eval "${ON_RUN:-}"
        fi
        ;;
    *)
        note "$@"
        [[ $name != "${REFUSING:-}" ]]
        ;;
esac
