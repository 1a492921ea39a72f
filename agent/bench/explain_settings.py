#!/usr/bin/env python3
"""How good the block of `firstcall explain --experiments` is, on the programs in starts/.

    explain_settings.py AGENT FOLDER SECONDS [PROGRAM...]

It needs a GPU, nvcc, PyTorch, CuPy, flax, transformers, Lightning and sentence-transformers. Each
timed start runs alone, as in a new container: with empty home and temporary folders, and with no
.pyc files for the packages. After each program's trial, its starts with the block, with each
part of it and with settings by hand are repeated in rounds until SECONDS have passed. Each program
gets one round however long that takes. FOLDER/table.md and FOLDER/results.json are kept up to date.
"""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import bootstrap

Settings = dict[str, str]

STARTS = Path(__file__).resolve().parent / "starts"
FOLDERS_BY_HAND = (
    "PYTHONPYCACHEPREFIX",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "CUPY_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "JAX_COMPILATION_CACHE_DIR",
)
VALUES_BY_HAND = {
    "PYTHONDONTWRITEBYTECODE": "",
    "CUDA_CACHE_MAXSIZE": "4294967296",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
}
HEADER = """\
| program | first start | as things are | promised | new container | by hand | first finding: plain, tried | savings | tracing |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |"""


@dataclass
class Program:
    name: str
    command: list[str]
    build: list[str] = field(default_factory=list)
    # Its wait ends when it prints READY, and not when it exits.
    serves: bool = False
    # Further settings by hand, which make it faster still but have a price.
    tuning: Settings = field(default_factory=dict)


def programs(scratch: Path) -> list[Program]:
    def python(name: str, *arguments: str) -> list[str]:
        return [sys.executable, str(STARTS / name), *arguments]

    binary, model = str(scratch / "ptx_only"), str(scratch / "model")
    nvcc = ["nvcc", "-gencode=arch=compute_75,code=compute_75", "-o", binary]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    return [
        Program("ptx", [binary], [*nvcc, str(STARTS / "ptx_only.cu"), "-lcublas", "-lcufft"]),
        Program("load_inline", python("extension.py")),
        Program("cupy", python("many_kernels.py")),
        Program("flax", python("flax_model.py")),
        Program(
            "server",
            python("llama_server.py"),
            serves=True,
            tuning={"TORCH_COMPILE_JOB_ID": "server", "TORCHINDUCTOR_COMPILE_THREADS": "1"},
        ),
        Program("lightning", [*torchrun, str(STARTS / "training.py")]),
        Program(
            "embeddings", python("embeddings.py", model), python("embeddings.py", model, "--create")
        ),
        Program("tiny", python("tiny.py")),
    ]


def first_finding(summary: dict[str, Any]) -> str:
    return next((finding["cause"]["id"] for finding in summary["findings"]), "none")


def pooled_overhead(slowdowns: list[float]) -> str:
    low, high = bootstrap.interval(geometric_mean, slowdowns)
    return (
        f"Tracing added {geometric_mean(slowdowns) - 1:+.1%} in {len(slowdowns)} pairs "
        f"(95% bootstrap interval {low - 1:+.1%} to {high - 1:+.1%})."
    )


def packages_have_bytecode() -> bool:
    torch = importlib.util.find_spec("torch")
    return bool(torch and torch.cached and Path(torch.cached).exists())


@dataclass
class Bench:
    agent: str
    scratch: Path
    program: Program
    by_hand: Settings = field(default_factory=dict)
    block: Settings = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    # The summary of a first start without --experiments.
    plain: dict[str, Any] = field(default_factory=dict)
    rounds: list[dict[str, float]] = field(default_factory=list)

    def new_container(self, settings: Settings) -> Settings:
        """The environment of one start."""
        home, temporary = (tempfile.mkdtemp(dir=self.scratch) for _ in range(2))
        ours = {*FOLDERS_BY_HAND, *VALUES_BY_HAND, "XDG_CACHE_HOME"}
        env = {name: value for name, value in os.environ.items() if name not in ours}
        env |= {"HOME": home, "TMPDIR": temporary, "PYTHONDONTWRITEBYTECODE": "1"}
        if packages_have_bytecode():
            env["PYTHONPYCACHEPREFIX"] = f"{temporary}/no-bytecode"
        return env | settings

    def start(self, settings: Settings) -> float:
        """The seconds of a start without the agent."""
        command, env = self.program.command, self.new_container(settings)
        with tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            with subprocess.Popen(
                command, env=env, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
            ) as child:
                is_ready = b"READY\n" in (child.stdout or ())
                worked = is_ready or child.wait() == 0
                seconds = time.perf_counter() - began
                if is_ready:
                    os.killpg(child.pid, signal.SIGKILL)
            if not worked:
                errors.seek(0)
                raise RuntimeError(errors.read()[-2000:])
        return seconds

    def explain(self, settings: Settings, *options: str) -> dict[str, Any]:
        env = self.new_container(settings)
        summary = Path(env["HOME"], "summary.json")
        until = ["--until-line", "^READY"] if self.program.serves else []
        line = [self.agent, "explain", "--json", "-o", str(summary), *until, *options]
        ran = subprocess.run(
            [*line, "--", *self.program.command], env=env, capture_output=True, check=False
        )
        if ran.returncode != 0:
            raise RuntimeError(ran.stderr[-2000:].decode(errors="replace"))
        return dict(json.loads(summary.read_text()))

    def prepare(self) -> None:
        """Builds the program, and fills the caches of the best settings by hand."""
        if self.program.build:
            subprocess.run(self.program.build, env=self.new_container({}), check=True)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        folders = {name: str(folder / name) for name in FOLDERS_BY_HAND}
        self.by_hand = folders | VALUES_BY_HAND | self.program.tuning
        # With a job's id, the second start compiles for what the first has learnt.
        for _ in range(2 if self.program.tuning else 1):
            self.start(self.by_hand)

    def trial(self) -> None:
        """Has the agent find the block."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        options = ["--cache-dir", str(folder / "caches"), "--env-file", str(folder / "env")]
        self.summary = self.explain({}, "--experiments", *options)
        lines = (line.partition("=") for line in (folder / "env").read_text().splitlines())
        self.block = {name: value for name, equals, value in lines if equals}
        self.plain = self.explain({})

    def fixes(self) -> dict[str, Settings]:
        """The parts of the block. They save some of the same time, so each is timed alone."""
        bytecode = {name: value for name, value in self.block.items() if "PYTHON" in name}
        caches = {name: value for name, value in self.block.items() if name not in bytecode}
        return {fix: part for fix, part in (("bytecode", bytecode), ("caches", caches)) if part}

    def figures(self) -> tuple[float, float, float]:
        """The agent's first start, next start as things are, and next start with the block."""
        block = self.summary["block"]
        unchanged, promised = median(block["unchanged_ns"]), median(block["with_block_ns"])
        return block["first_start_ns"] / 1e9, unchanged / 1e9, promised / 1e9

    def add_round(self) -> None:
        starts: list[tuple[str, Callable[[], float]]] = [
            ("by_hand", lambda: self.start(self.by_hand)),
            ("block", lambda: self.start(self.block)),
            ("traced", lambda: self.explain(self.block)["wait_ns"] / 1e9),
        ]
        starts += [
            (fix, partial(self.start, settings))
            for fix, settings in self.fixes().items()
            if settings != self.block
        ]
        # Every other round goes backwards, so that no start always follows the same one.
        if len(self.rounds) % 2:
            starts.reverse()
        self.rounds.append({name: start() for name, start in starts})

    def seconds_of_round(self) -> float:
        return sum(self.rounds[-1].values())

    def slowdowns(self) -> list[float]:
        return [one["traced"] / one["block"] for one in self.rounds]

    def row(self) -> str:
        first, unchanged, promised = self.figures()
        medians = {name: median(one[name] for one in self.rounds) for name in self.rounds[0]}
        fresh, by_hand = medians["block"], medians["by_hand"]
        overhead = geometric_mean(self.slowdowns()) - 1
        runs = 2 + sum(
            len(self.summary["block"][kind]) for kind in ("unchanged_ns", "with_block_ns")
        )
        cells = [
            f"{self.program.name} ({runs} runs)",
            f"{first:.2f}",
            f"{unchanged:.2f}",
            f"{promised:.2f} ({promised / fresh - 1:+.0%})",
            f"{fresh:.2f} ({fresh / by_hand - 1:+.0%})",
            f"{by_hand:.2f}",
            f"{first_finding(self.plain)}, {first_finding(self.summary)}",
            ", ".join(f"{fix} {first - medians.get(fix, fresh):.1f}" for fix in self.fixes()),
            f"{overhead:+.1%} ({len(self.rounds)} rounds)",
        ]
        return f"| {' | '.join(cells)} |"


def save(benches: list[Bench], folder: Path) -> None:
    (folder / "table.md").write_text("\n".join([HEADER, *map(Bench.row, benches), ""]))
    results = {
        bench.program.name: {"rounds": bench.rounds, "summary": bench.summary, "plain": bench.plain}
        for bench in benches
    }
    (folder / "results.json").write_text(json.dumps(results))


def measure(benches: list[Bench], folder: Path, deadline: float) -> list[Bench]:
    """Gives those that worked."""
    # Nothing is timed yet. This also brings the packages into the page cache.
    with ThreadPoolExecutor(len(benches)) as pool:
        preparations = [pool.submit(bench.prepare) for bench in benches]
    done = []
    for bench, preparation in zip(benches, preparations):
        try:
            preparation.result()
            bench.trial()
            bench.add_round()
        except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
            print(f"{bench.program.name} failed: {error}", file=sys.stderr, flush=True)
            continue
        done.append(bench)
        save(done, folder)
    while fitting := [one for one in done if time.monotonic() + one.seconds_of_round() < deadline]:
        # A short start is noisier and cheaper, so it gets more rounds.
        min(fitting, key=lambda one: len(one.rounds) ** 2 * one.seconds_of_round()).add_round()
        save(done, folder)
    return done


def main() -> None:
    if len(sys.argv) < 4 or not sys.argv[3].isdigit():
        sys.exit(__doc__)
    agent, folder, names = os.path.abspath(sys.argv[1]), Path(sys.argv[2]), sys.argv[4:]
    deadline = time.monotonic() + int(sys.argv[3])
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        known = {program.name: program for program in programs(Path(scratch))}
        if not set(names) <= set(known):
            sys.exit(f"The programs are: {' '.join(known)}")
        benches = [Bench(agent, Path(scratch), known[name]) for name in names or known]
        done = measure(benches, folder, deadline)
    print(HEADER, *map(Bench.row, done), sep="\n")
    if done:
        print(pooled_overhead([ratio for bench in done for ratio in bench.slowdowns()]))
    sys.exit(len(done) < len(benches))


if __name__ == "__main__":
    main()
