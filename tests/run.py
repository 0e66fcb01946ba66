#!/usr/bin/env python3
"""Run the unit and scenario tests against one or more builds, and count them.

Usage: run.py --build DIR [--build DIR] [--folder scenario] [--jobs N] [--speed quick|slow]
              [WORD...]
Only tests whose name holds one of the words are run. With no word, --speed chooses by the mark
@slow. Classes run side by side: N at once, or else one for each core and more while cores are idle.
"""

import argparse
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
import unittest
from collections import namedtuple
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path[:0] = [str(TESTS / "support")]

import harness  # noqa: E402

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "exitcode=99:detect_stack_use_after_return=0",
    "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:exitcode=99",
}

# A core must have been idle for this share of so many seconds before a further class is started.
IDLE_SHARE, IDLE_SECONDS = 0.7, 0.25

Job = namedtuple("Job", "name run test_count alone real_time", defaults=[0, False, False])


def cases_of(suite):
    for item in suite:
        yield from cases_of(item) if isinstance(item, unittest.TestSuite) else [item]


def is_marked(case, mark):
    """Whether the test or its class has the harness's decorator of that name."""
    return hasattr(case, mark) or hasattr(getattr(case, case._testMethodName), mark)


def run_worker(folder, names, results):
    """In a process of its own: run one class's tests, and write [name, outcome, detail] rows."""
    sys.path.insert(0, str(TESTS / folder))
    suite = unittest.defaultTestLoader.loadTestsFromNames(names)
    result = unittest.TextTestRunner(stream=io.StringIO()).run(suite)
    rows = {name: [name, "passed", ""] for name in names}
    faults = result.errors + result.failures
    for outcome, found in (("skipped", result.skipped), ("failed", faults)):
        for case, detail in found:
            name = getattr(case, "test_case", case).id()
            # An outcome of the class's own set-up is that of all its tests.
            for each in [name] if name in rows else names:
                earlier = rows[each][2] if rows[each][1] == outcome == "failed" else ""
                heading = f"{case}\n" if outcome == "failed" else ""
                rows[each] = [each, outcome, earlier + heading + detail]
    Path(results).write_text(json.dumps(list(rows.values())))


def run_scenarios(folder, names, build, environment):
    results = build / f"results-{os.getpid()}-{names[0]}.json"
    done = subprocess.run([sys.executable, __file__, "--worker", str(results), "--folder", folder,
                           *names], env=environment, stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if not results.exists():
        return [[name, "failed", done.stdout] for name in names]
    rows = json.loads(results.read_text())
    results.unlink()
    return rows


def run_unit(program, environment):
    done = subprocess.run(["timeout", str(harness.TIMEOUT), program], env=environment, cwd=TESTS,
                          stdin=subprocess.DEVNULL, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, errors="replace")
    rows = [[f"{program.name}.{name}", "passed", ""]
            for name in re.findall(r"^\[ +OK \] (.*)$", done.stdout, re.M)]
    # cmocka names each skipped test twice.
    rows += [[f"{program.name}.{name}", "skipped", "needs root, or a feature of the kernel"]
             for name in sorted(set(re.findall(r"^\[ +SKIPPED \] (\w+)$", done.stdout, re.M)))]
    if done.returncode != 0 or not rows:
        rows.append([program.name, "failed", re.sub(r"(?m)^\[ +OK \].*\n", "", done.stdout)])
    return rows


def plan(folder, build, words, speed, left_out):
    """Yield a Job for each class and each unit program. LEFT_OUT gets the slow tests that wait."""
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    sanitized = any(o["name"] == "b_sanitize" and o["value"] != "none" for o in options)
    environment = {**os.environ, **SANITIZER_OPTIONS, "WICK": str(build / "wick"),
                   "WICK_SANITIZED": str(int(sanitized))}
    for name in ("SUDO_UID", "SUDO_GID", "DEBUGINFOD_URLS", "NO_COLOR", "TMUX"):
        environment.pop(name, None)
    label = f" ({build.name})" if sanitized else ""

    def wanted(name):
        return not words or any(word in name for word in words)

    classes = {}
    loader = unittest.TestLoader()
    for case in cases_of(loader.discover(str(TESTS / folder))):
        if not wanted(case.id()) or (sanitized and is_marked(case, "optimised_only")):
            continue
        if speed in (None, "slow" if is_marked(case, "slow") else "quick"):
            key = (case.id().rsplit(".", 1)[0], is_marked(case, "alone"),
                   getattr(case, "in_real_time", False))
            classes.setdefault(key, []).append(case.id())
        elif speed == "quick":
            left_out.append(case.id())
    if loader.errors:
        yield Job("import", lambda: [["import", "failed", error] for error in loader.errors])
    for (group, alone, real_time), names in classes.items():
        yield Job(group + " alone" * alone + label,
                  partial(run_scenarios, folder, names, build, environment), len(names), alone,
                  real_time)
    for source in sorted((TESTS / "unit").glob("*.c")):
        program = build / f"unit-{source.stem}"
        if folder == "scenario" and speed != "slow" and wanted(program.name):
            yield Job(program.name + label, partial(run_unit, program, environment))


def timed(job):
    started = time.monotonic()
    return job, job.run(), time.monotonic() - started


def idle_seconds():
    """Of the cores that this process may use, added up."""
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    return sum(int(row[4]) for row in rows if row[0] in cores) / os.sysconf("SC_CLK_TCK")


def run_jobs(jobs, least, most):
    """Yield (job, rows, seconds) as each ends. Those that must be alone come last.

    Between LEAST and MOST run at once: classes that sleep or wait leave room for further ones.
    Guests in real time get at most half of LEAST, since their clocks run on while they wait.
    """
    waiting, running, room = [job for job in jobs if not job.alone], {}, least
    with ThreadPoolExecutor(most) as pool:
        while waiting or running:
            for job in list(waiting):
                crowded = sum(other.real_time for other in running.values()) >= (least + 1) // 2
                if len(running) < room and not (job.real_time and crowded):
                    waiting.remove(job)
                    running[pool.submit(timed, job)] = job
            before = idle_seconds()
            ended = wait(running, IDLE_SECONDS, FIRST_COMPLETED).done
            running = {future: job for future, job in running.items() if future not in ended}
            idle = idle_seconds() - before > IDLE_SHARE * IDLE_SECONDS
            room = max(least, min(most, len(running) + idle))
            yield from (future.result() for future in ended)
    yield from (timed(job) for job in jobs if job.alone)


def run_longest_first(jobs, at_once, record):
    """The file RECORD keeps each job's time for the next run. With none, a test is a second."""
    try:
        times = json.loads(record.read_text())
    except (OSError, ValueError):
        times = {}

    def key(job):
        return f"{job.name} {job.test_count}"

    jobs = sorted(jobs,
                  key=lambda job: (not job.real_time, -times.get(key(job), job.test_count)))
    cores = len(os.sched_getaffinity(0))
    for job, rows, seconds in run_jobs(jobs, at_once or cores, at_once or 2 * cores):
        times[key(job)] = round(seconds, 1)
        yield job, rows, seconds
    record.write_text(json.dumps(times))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--build", action="append", type=Path, default=[])
    parser.add_argument("--folder", default="scenario")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--speed", choices=("quick", "slow"))
    parser.add_argument("--worker")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    if arguments.worker:
        return run_worker(arguments.folder, arguments.words, arguments.worker)

    # nohup and a shell's & leave these ignored, which every program under test would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    speed, left_out = None if arguments.words else arguments.speed, []
    jobs = [job for build in arguments.build
            for job in plan(arguments.folder, build.resolve(), arguments.words, speed, left_out)]
    for job, rows, seconds in run_longest_first(jobs, arguments.jobs,
                                                arguments.build[0] / "test-times.json"):
        for name, outcome, detail in rows:
            if outcome == "skipped" and os.environ.get("WICK_NO_SKIP"):
                outcome = "skipped" if detail == harness.NO_CORPUS else "failed"
            counts[outcome] += 1
            if outcome != "passed":
                print(f"{outcome.upper()} {name}: {detail}")
        passed = sum(outcome == "passed" for _, outcome, _ in rows)
        print(f"{seconds:5.1f} s  {passed}/{len(rows)}  {job.name}", flush=True)
    if left_out:
        print(f"{len(left_out)} slow tests were left out; `./dev test-slow` runs them")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
