"""How soon the program answers."""

from benchmarks.harness import Figure, seconds_to_run


def measure(bench):
    seconds = bench.medians({"--help": lambda: seconds_to_run("--help")})["--help"]
    return [Figure(name="`--help`, whole process", value=seconds, unit="s")]
