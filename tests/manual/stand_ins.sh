# What the manual's commands meet in place of a cluster, a network and an hour of time.

# Without the scheduler's options, as two ranks on this machine.
srun() {
    while [[ $1 == -* ]]; do
        if [[ $1 == *=* || $1 == -[a-zA-Z][0-9]* ]]; then shift; else shift 2; fi
    done
    mpirun -n 2 bash -c 'SLURM_PROCID=$PMI_RANK exec "$@"' srun "$@"
}

# tests/jobscripts runs the scripts. Here the one that is submitted must exist, and parse.
sbatch() { grep -q '^#SBATCH' "${@: -1}" && bash -n "${@: -1}"; }
qsub() { grep -q '^#PBS' "${@: -1}" && bash -n "${@: -1}"; }
module() { :; }

# tests/test_packaging.py installs. Here the extras that are asked for must exist.
pip() {
    local extra
    for extra in $(grep -oP '\[\K[^]]+' <<<"$*" | tr , ' '); do
        sed -n '/^\[project.optional-dependencies\]/,/^\[project.scripts\]/p' pyproject.toml | grep -q "^$extra = "
    done
}

# The demo runs. The other targets install, test or time, so make only works out their recipes.
make() {
    if [[ $1 == demo ]]; then command make --old-file=.venv/.run demo; else command make --dry-run "$@"; fi
}

# A benchmark takes minutes and a quiet machine, so it gets as far as reading its options.
benchmark() {
    PYTHONPATH=benchmarks python -c '
import argparse, runpy, sys

parse = argparse.ArgumentParser.parse_args
argparse.ArgumentParser.parse_args = lambda *given: sys.exit(parse(*given) and 0)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")' "$@"
}

# The manual names tests, which must exist. They run in their own right.
pytest() { (cd "$CHECKOUT" && command pytest --collect-only -q "$@"); }
