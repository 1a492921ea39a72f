#!/usr/bin/env python3
"""What `firstcall explain` adds, from runs with and without it in turn, on a real GPU.

    explain_overhead.py AGENT launch 20     to one kernel launch (needs a C compiler)
    explain_overhead.py AGENT pytorch 20    to a whole PyTorch start-up, the agent's own work too

The number is the count of pairs.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bootstrap

PYTORCH = "import torch; x = torch.ones(64, 64, device='cuda'); print((x @ x).sum().item())"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def printed_ns(command: list[str]) -> float:
    return float(output_of(command))


def wall_ms(command: list[str]) -> float:
    start = time.perf_counter()
    output_of(command)
    return (time.perf_counter() - start) * 1e3


def compare(
    measure: Callable[[list[str]], float], unit: str, agent: str, command: list[str], pairs: int
) -> None:
    arms = [command, [agent, "explain", "--", *command]]
    measure(arms[1])
    plain: list[float] = []
    traced: list[float] = []
    for pair in range(pairs):
        # Each goes first in every other pair.
        for arm in (pair % 2, 1 - pair % 2):
            (plain, traced)[arm].append(measure(arms[arm]))
    added = [after - before for before, after in zip(plain, traced)]
    low, high = bootstrap.interval(statistics.median, added)
    base, middle = statistics.median(plain), statistics.median(added)
    print(f"medians: untraced {base:.1f} {unit}, traced {statistics.median(traced):.1f} {unit}")
    print(
        f"median difference of {pairs} pairs: {middle:+.1f} {unit} ({middle / base:+.2%}), "
        f"95% bootstrap interval {low:+.1f} to {high:+.1f} {unit}"
    )


def main() -> None:
    if len(sys.argv) != 4 or sys.argv[2] not in ("launch", "pytorch"):
        sys.exit(__doc__)
    agent, pairs = sys.argv[1], int(sys.argv[3])
    if sys.argv[2] == "pytorch":
        compare(wall_ms, "ms", agent, [sys.executable, "-c", PYTORCH], pairs)
        return
    with tempfile.TemporaryDirectory() as scratch:
        program, source = f"{scratch}/launch", Path(__file__).with_name("explain_launch.c")
        subprocess.run(["cc", "-O2", "-std=gnu11", "-o", program, source, "-ldl"], check=True)
        compare(printed_ns, "ns", agent, [program], pairs)


if __name__ == "__main__":
    main()
