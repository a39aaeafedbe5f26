"""Compare Enarx's runtime with our own keep, on this machine and in one run."""

from mixes import compare_variants, parse_options

if __name__ == "__main__":
    compare_variants("--backend", ("wasmtime", "enarx"), {"enarx": 0.25}, parse_options(__doc__))
