"""Put one backdoor on every seat of the C Execution, in three clusters, and read a balance."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
VALUE = "balance=700"
UNAVAILABLE = 3

# What each cluster of five is, its options, and the replicas whose Execution is C's.
CLUSTERS: list[tuple[str, list[str], list[int]]] = [
    ("All in C", ["--mix=c"], [0, 1, 2, 3, 4]),
    ("Diverse, with C on one replica", ["--module=4:execution=assemblyscript"], [1]),
    ("Diverse, with C on two replicas", [], [1, 4]),
]


def read_back(program: Path, directory: Path, options: list[str]) -> str | None:
    """Start a cluster and store the value. Returns what a client then reads, if anything."""
    start = [str(program), "dev", "--port=0", "--replicas=5", f"--dir={directory}", *options]
    with subprocess.Popen(start, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as dev:
        try:
            if dev.stdout is None or not dev.stdout.readline().startswith("ready"):
                sys.exit(f"error: the cluster did not start\n{dev.communicate()[1]}")
            client = [str(program), f"--cluster={directory}"]
            put = [*client, "put", "account", VALUE, "--timeout=60"]
            subprocess.run(put, stdout=subprocess.DEVNULL, check=True)
            get = [*client, "get", "account", "--raw", "--timeout=5"]
            result = subprocess.run(get, capture_output=True, text=True, check=False)
        finally:
            dev.terminate()
    if result.returncode == UNAVAILABLE:
        return None
    result.check_returncode()
    return result.stdout


def main() -> None:
    """Build the backdoor, and try it on each cluster."""
    parser = argparse.ArgumentParser(description=__doc__)
    default = HERE.parent.parent / "target" / "release" / "splitbft"
    parser.add_argument("--splitbft", type=Path, default=default, help="the binary")
    program = parser.parse_args().splitbft
    with tempfile.TemporaryDirectory() as scratch:
        build = [str(program), "build", str(HERE), f"--output={scratch}", "--json"]
        module = json.loads(subprocess.check_output(build))["modules"][0]["file"]
        print(f"Each cluster has five replicas and no hardware protection, and stores {VALUE}.")
        for index, (name, options, subverted) in enumerate(CLUSTERS):
            seats = [f"--module={replica}:execution={module}" for replica in subverted]
            answer = read_back(program, Path(scratch, str(index)), [*options, *seats])
            verdict = "no answer" if answer is None else "right" if answer == VALUE else "WRONG"
            print(f"{name:<32} reads {answer or 'nothing':<12} => {verdict}", flush=True)


if __name__ == "__main__":
    main()
