#!/usr/bin/env python3
"""Run libFuzzer on each target for its CPU time, and print what each run came to.

What it learns stays in FOLDER/corpus for the next run. An input that fails lands in
FOLDER/findings, and its report in FOLDER/logs; once it is mended, put it in
tests/fixtures/fuzz/TARGET.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import seeds  # noqa: E402
from harness import cpu_seconds  # noqa: E402

LIMITS = ["-timeout=60", "-rss_limit_mb=2048", "-report_slow_units=60"]
# A compressed stream may reserve a window of 2 GiB, which it touches only as it fills it.
LARGEST_ALLOCATION_MB = {"any_format": 2100}


def fuzz_once(command, environment, log, seconds):
    """Gives whether it ended well, its CPU seconds, and its output."""
    with open(log, "ab") as output:
        start = output.tell()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        # libFuzzer's own limit goes by the clock, which says little on a busy machine.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            if cpu_seconds(process.pid) >= seconds:
                os.kill(process.pid, signal.SIGUSR1)
            time.sleep(0.5)
        _, status, usage = os.wait4(process.pid, 0)
    return status == 0, usage.ru_utime + usage.ru_stime, log.read_bytes()[start:]


def fuzz(target, fuzzer, folder, seconds, scratch):
    """A failure ends libFuzzer, so it is started again until the time is used."""
    corpus, findings = folder / "corpus" / target, folder / "findings" / target
    log = folder / "logs" / f"{target}.log"
    for path in (corpus, findings, log.parent):
        path.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    seeds.write_seeds(target, scratch / "seeds")
    # The fuzzer is copied, so that the tree can be built again meanwhile.
    command = [shutil.copy(fuzzer, scratch), corpus, scratch / "seeds", *LIMITS,
               f"-malloc_limit_mb={LARGEST_ALLOCATION_MB.get(target, 512)}",
               f"-artifact_prefix={findings}/", "-print_final_stats=1", "-print_funcs=0"]
    environment = {**seeds.environment(target), "TMPDIR": str(scratch),
                   "UBSAN_OPTIONS": "print_stacktrace=1"}
    started, cpu, executions, failures = time.monotonic(), 0, 0, 0
    while cpu < seconds:
        passed, used, output = fuzz_once(command, environment, log, seconds - cpu)
        cpu += used
        executions += sum(map(int, re.findall(rb"number_of_executed_units: (\d+)", output)))
        failures += not passed
        if b"INITED" not in output:
            break
    print(f"{target:15} {time.monotonic() - started:7.0f} {cpu:7.0f} {executions:11,} {failures:9}",
          flush=True)
    return failures


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--fuzzer", type=Path, default="build/fuzz/fuzzer")
    parser.add_argument("--folder", type=Path, default="build/fuzz")
    parser.add_argument("--seconds", type=int, default=300,
                        help="of CPU time for each target (default 300)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="targets at a time (default: one for each CPU)")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(seeds.SEEDS))
    arguments = parser.parse_args()
    for target in set(arguments.targets) - set(seeds.SEEDS):
        parser.error(f"there is no target '{target}'; choose from {', '.join(seeds.SEEDS)}")
    print(f"{'target':15} {'wall s':>7} {'CPU s':>7} {'executions':>11} {'failures':>9}",
          flush=True)

    def in_scratch(target):
        with tempfile.TemporaryDirectory(prefix="wick-fuzz-") as scratch:
            return fuzz(target, arguments.fuzzer, arguments.folder, arguments.seconds,
                        Path(scratch))

    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = sum(pool.map(in_scratch, arguments.targets or seeds.SEEDS))
    if failures:
        print(f"see {arguments.folder}/logs and {arguments.folder}/findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
