#!/usr/bin/env python3
"""Alternates the agent with baseline.c on a real GPU, and prints how their medians differ.

    overhead.py AGENT quick 12      is the agent visible in its own figures?
    overhead.py AGENT default 5     how long, how large and how steady is a default run?

Needs a C compiler. With a fourth argument, the signed reports are kept in that folder.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
METRICS = ["first_call", "init", "context", "launch", "round_trip"]
# For each profile: the agent's flags, and its count of latency processes.
PROFILES = {"quick": (["--quick"], 1), "default": ([], 3)}
LATENCY_SAMPLES = 300

Medians = dict[str, float]


def run_agent(agent: str, flags: list[str], file: Path) -> tuple[Medians, int, float, int]:
    """Medians, the count of start-ups, seconds, and the parent's peak memory in KiB."""
    start, peak = time.monotonic(), 0
    command = [agent, *flags, "--output", str(file)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            # getrusage would count the children, which hold the driver.
            for line in Path(f"/proc/{run.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak = int(line.split()[1])
            time.sleep(0.02)
    seconds = time.monotonic() - start
    if run.returncode:
        sys.exit(f"the agent ended with status {run.returncode}")
    payload = json.loads(subprocess.check_output([agent, "show", "--json", file]))
    series = {m["metric"]: m.get("samples_ns") for m in payload["measurements"]}
    medians = {metric: statistics.median(series[metric]) for metric in METRICS}
    return medians, len(series["first_call"]), seconds, peak


def run_baseline(program: Path, starts: int, processes: int) -> Medians:
    samples: dict[str, list[int]] = {}
    for count in [0] * starts + [LATENCY_SAMPLES // processes] * processes:
        output = subprocess.check_output(
            [str(program), HERE / "../src/measure/child/kernel.ptx", str(count)]
        )
        for metric, nanos in (line.split() for line in output.decode().splitlines()):
            samples.setdefault(metric, []).append(int(nanos))
    return {metric: statistics.median(values) for metric, values in samples.items()}


def spread(values: list[float]) -> float:
    return statistics.stdev(values) / statistics.mean(values)


def main() -> None:
    if len(sys.argv) not in (4, 5) or sys.argv[2] not in PROFILES:
        sys.exit(__doc__)
    agent, profile, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
    flags, processes = PROFILES[profile]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "baseline")
        subprocess.run(["cc", "-O2", "-o", program, HERE / "baseline.c", "-ldl"], check=True)
        os.environ.update(FIRSTCALL_HOME=scratch, CUDA_CACHE_PATH=f"{scratch}/cache")
        kept = Path(sys.argv[4] if len(sys.argv) == 5 else scratch)
        files = [kept / f"{profile}-{number}.json" for number in range(rounds)]
        run_baseline(program, 1, 1)
        ours, theirs, times, peaks = [], [], [], []
        for file in files:
            medians, starts, seconds, peak = run_agent(agent, flags, file)
            ours.append(medians)
            times.append(seconds)
            peaks.append(peak)
            theirs.append(run_baseline(program, starts, processes))
        pairs = list(itertools.permutations(files, 2))
        statuses = [
            subprocess.run([agent, "compare", *p], check=False, capture_output=True) for p in pairs
        ]

    print(
        f"{'metric':12}{'agent µs':>12}{'C µs':>12}{'ratio':>8}{'agent spread':>14}{'C spread':>10}"
    )
    for metric in METRICS:
        a, c = [run[metric] for run in ours], [run[metric] for run in theirs]
        mid_a, mid_c = statistics.median(a), statistics.median(c)
        print(
            f"{metric:12}{mid_a / 1e3:12.2f}{mid_c / 1e3:12.2f}{mid_a / mid_c:8.3f}"
            f"{spread(a):14.1%}{spread(c):10.1%}"
        )
    print(f"one run: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")
    print(f"parent's peak memory: {max(peaks) / 1024:.1f} MiB")
    alarms = sum(status.returncode != 0 for status in statuses)
    print(f"`compare` raised an alarm for {alarms} of {len(pairs)} ordered pairs")


if __name__ == "__main__":
    main()
