"""Times Inquest and BARO on the same case files, whole process, in turn, and prints the ratios.

Run it with a Python that has requirements.txt installed. RCAEval loads BARO on 3.10, 3.12 and 3.14.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BARO = Path(__file__).with_name("baro.py")
# BARO was published for metrics alone, which is also where it has least to read.
FILES = {"every file": "*.otlp.jsonl.gz", "metrics only": "metrics.otlp.jsonl.gz"}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: list[str | Path]) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        assert child.stderr is not None
        complaint = child.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{complaint}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def run_both(inquest: Path, case: Path, fault_time: str, pattern: str) -> tuple[Cost, Cost]:
    files = sorted(case.glob(pattern))
    otlp = [f"--otlp={file}" for file in files]
    ours = measure([inquest, "investigate", "--json", "--alert", case / "alert.json", *otlp])
    return ours, measure([sys.executable, BARO, fault_time, *files])


def print_row(name: str, files: str, pairs: list[tuple[Cost, Cost]]) -> None:
    """Medians over the cases. Each ratio is taken within a case first."""
    cells = [name, files, str(len(pairs))]
    for field, digits in [("seconds", 3), ("cpu_seconds", 3), ("megabytes", 0)]:
        values = [(getattr(ours, field), getattr(theirs, field)) for ours, theirs in pairs]
        ours, theirs = (statistics.median(side) for side in zip(*values, strict=True))
        ratio = statistics.median(theirs / ours for ours, theirs in values)
        cells.append(f"{ours:.{digits}f} / {theirs:.{digits}f} ({ratio:.1f}x)")
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inquest", type=Path, help="a release build")
    parser.add_argument("cases", type=Path, help="a set of cases, or a folder of sets")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run only every Nth case")
    args = parser.parse_args()
    truths = sorted([*args.cases.glob("truth.json"), *args.cases.glob("*/truth.json")])
    if not truths:
        parser.error(f"no truth.json in {args.cases} or just below")

    print("| Set | Given | Cases | Seconds, ours / BARO | CPU seconds | Peak MB |\n|---|---|--:|--:|--:|--:|")
    for files, pattern in FILES.items():
        everything = []
        for truth in truths:
            cases = sorted(json.loads(truth.read_text()).items())[:: args.every]
            pairs = [
                run_both(args.inquest, truth.parent / case, of["reference_time"], pattern)
                for case, of in cases
            ]
            print_row(truth.parent.name, files, pairs)
            everything += pairs
        print_row("all", files, everything)


if __name__ == "__main__":
    main()
