#!/bin/bash
# Measures the weak and strong scaling that benchmarks/prediction.py predicts. See docs/scaling.md.
set -euo pipefail

usage="usage: study.sh write FOLDER --site SITE [OPTIONS OF motes job...]
       study.sh submit FOLDER
       study.sh table FOLDER"

# A case is RANKS:SIDE, where a rank has SIDE cells along each axis, or the cube of SIDE in markers.
read -ra cases <<<"${CASES:-8:32 64:32 512:32 4096:32 32768:32 4096:16 32768:8}"
read -ra models <<<"${MODELS:-electromagnetic electrostatic gyrokinetic}"
ranks_per_node=${RANKS_PER_NODE:-128}
steps=${STEPS:-160}
count='[1-9][0-9]{0,5}'

fail() {
    echo "study.sh: $1" >&2
    exit 2
}

# write_case FOLDER MODEL CASE OPTIONS...
write_case() {
    local folder=$1 model=$2 wanted=$3 edge=1 deck=thermal_plasma settings
    shift 3
    [[ $wanted =~ ^($count):($count)$ ]] || fail "a case is RANKS:SIDE, as in 512:32, and not '$wanted'."
    local ranks=${BASH_REMATCH[1]} side=${BASH_REMATCH[2]}
    while ((edge ** 3 < ranks)); do edge=$((edge + 1)); done
    ((edge ** 3 == ranks)) || fail "$ranks ranks are not a cube, so they cannot share a cube of cells evenly."
    local per_node=$((ranks < ranks_per_node ? ranks : ranks_per_node))
    ((ranks % per_node == 0)) || fail "$ranks ranks do not fill nodes of $per_node. Change RANKS_PER_NODE or CASES."

    case $model in
        electromagnetic) settings=("constants.cells=$((edge * side))") ;;
        electrostatic)
            settings=("constants.cells=$((edge * side))" model=electrostatic time.cfl=null)
            settings+=("time.dt=0.1 * debye / sqrt(T / m_e)")
            ;;
        gyrokinetic) deck=cyclone settings=("markers.count=$((ranks * side ** 3))" output.snapshots=null) ;;
        *) fail "a model is electromagnetic, electrostatic or gyrokinetic, and not '$model'." ;;
    esac
    settings+=("time.steps=$steps" "output.history.every=$steps")

    local name=$folder/$model-$ranks-$side script
    [[ ! -e $name ]] || fail "$name holds an earlier run, which a job would only continue. Use another folder."
    [[ -s $folder/$deck.yaml ]] || motes example "$deck" >"$folder/$deck.yaml"
    # As many cores as ranks, for one thread each.
    script=$(motes job "$folder/$deck.yaml" --output="$name" "${settings[@]/#/--set=}" --walltime='20 min' \
        --nodes=$((ranks / per_node)) --ranks-per-node="$per_node" --cores-per-node="$per_node" "$@")
    printf '%s\n' "$script" >"$name.sh"
    echo "$name.sh: $((ranks / per_node)) node(s)"
}

write() {
    [[ $ranks_per_node =~ ^$count$ ]] || fail "RANKS_PER_NODE must be a count, and not '$ranks_per_node'."
    local folder=$1 model wanted
    shift
    mkdir -p -- "$folder"
    for model in "${models[@]}"; do
        for wanted in "${cases[@]}"; do write_case "$folder" "$model" "$wanted" "$@"; done
    done
}

# enter FOLDER goes there, and sets `scripts` to those that `write` left.
enter() {
    cd -- "$1" || fail "there is no folder $1."
    shopt -s nullglob
    mapfile -t scripts < <(printf '%s\n' {electromagnetic,electrostatic,gyrokinetic}-*-*.sh | sort -V)
    [[ -n ${scripts[0]} ]] || fail "$1 holds no job. Start with: study.sh write"
}

submit() {
    local script
    enter "$1"
    for script in "${scripts[@]}"; do
        if grep -q '^#SBATCH' "$script"; then sbatch "$script"; else qsub "$script"; fi
    done
}

table() {
    enter "$1"
    python3 - "${scripts[@]%.sh}" <<'END'
import json, pathlib, sys

print("| Model | Ranks | Side | Set-up (s) | Step (ms) |\n|---|---|---|---|---|")
for name in sys.argv[1:]:
    path = pathlib.Path(name, "summary.json")
    run = json.loads(path.read_text()) if path.exists() else {"status": "not started"}
    model, ranks, side = name.split("-")
    if run["status"] != "finished":
        found = ["", run["status"]]
    elif run["ranks"] != int(ranks):
        found = ["", "ran on %d rank(s)" % run["ranks"]]
    elif run["first_step"]:  # its times are only those of the last job
        found = ["", "took several jobs"]
    else:
        found = ["%.1f" % run["seconds"]["setup"], "%.2f" % (1e3 * run["seconds"]["loop"] / run["step"])]
    print("|", " | ".join([model, ranks, side] + found), "|")
END
}

case ${1:-}/$# in
    write/[01]) fail "$usage" ;;
    write/* | submit/2 | table/2) "$@" ;;
    *) fail "$usage" ;;
esac
