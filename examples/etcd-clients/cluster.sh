# What both scripts share. It starts a cluster in $scratch, and sets $gateway to its URL.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
splitbft=$(realpath "${1:-$root/target/release/splitbft}")
scratch=$(mktemp -d)
cd "$scratch"

# Stops what the script started, the cluster last.
finish() {
    local code=$? job
    [ $code = 0 ] || tail -n 15 ./*.log >&2
    for job in $(jobs -p | tac); do
        kill "$job" 2>/dev/null && wait "$job" || true
    done
    rm -rf "$scratch"
    exit $code
}
trap finish EXIT

# Repeats a command until it succeeds, and then says what that showed.
await() {
    local what=$1 deadline=$((SECONDS + 180))
    shift
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "error: gave up waiting until $what" >&2; exit 1; }
        sleep 0.5
    done
    echo "ok: $what"
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

export SPLITBFT_CLUSTER=$scratch/cluster
"$splitbft" dev --port 0 >splitbft.log 2>&1 &
await "four replicas run, without hardware protection" grep ^ready splitbft.log
gateway=$(cat cluster/client/gateway.url)
