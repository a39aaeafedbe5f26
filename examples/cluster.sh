# What the examples' scripts share. It starts a cluster in $scratch, and sets $gateway to its URL.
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

# Shows a command, and runs it.
splitbft() {
    echo "\$ splitbft $(printf '%q ' "${@//$root\//}" | sed 's/\\ / /g')" >&2
    "$splitbft" "$@"
}

# Likewise, for one that must be refused.
refused() {
    local code=0
    "$@" || code=$?
    [ $code = 1 ] || { echo "error: that exited $code, and should have been refused" >&2; exit 1; }
}

# Lists the ledger as an outsider, who knows the cluster's id and one address, and has no key.
# It waits until the listing has $1 in it.
audit() {
    mkdir -p auditor && cp cluster/client/client.toml auditor/
    await "a checkpoint covers all that was published" lists "$1" >&2
    splitbft ledger list --cluster auditor
}

lists() {
    [[ $("$splitbft" ledger list --cluster auditor) == *"$1"* ]]
}
