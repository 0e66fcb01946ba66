"""What scenario tests share: the program under test, scratch folders, programs to record."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from decimal import Decimal
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
FIXTURES = ROOT / "tests/fixtures"
CORPUS = Path(os.environ.get("WICK_CORPUS", ROOT.parent / "shared/corpus"))
WICK = Path(os.environ.get("WICK", ROOT / "build/wick"))
SANITIZED = os.environ.get("WICK_SANITIZED") == "1"
NO_CORPUS = "the corpus is absent"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TIMEOUT = 240


def optimised_only(test):
    """For a test or class that the sanitizers would distort, or make far too slow."""
    test.optimised_only = True
    return test


def slow(test):
    """For a test or class that takes many seconds, or a heavy extra: `./dev test-slow` runs it."""
    test.slow = True
    return test


def alone(test):
    """For a test that judges samples by a CPU clock: no other test runs beside it.

    A thread's clock leaves out the work of preempting it, which samples do see. Beside a test that
    wakes tasks thousands of times a second, that work is a tenth of its time.
    """
    test.alone = True
    return test


def need(*programs):
    """Skip, visibly, unless these heavy extras are installed."""
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"needs {program}")


def need_root():
    if os.geteuid() != 0:
        raise unittest.SkipTest("needs root")


def need_corpus():
    if not CORPUS.is_dir():
        raise unittest.SkipTest(NO_CORPUS)


def run(*command, stdin=b"", **options):
    """The bytes that a tool prints. Its messages are shown only if it fails."""
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True,
                          **options)
    if done.returncode:
        raise RuntimeError(f"{done.args} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def cached_build(name, key, make, under="test-programs"):
    """The path that make(path) fills, made once for each key, and safe between parallel tests."""
    folder = ROOT / "build" / under / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            make(folder / name)
            (folder / "done").touch()
    return folder / name


def compile_program(source, *flags, compiler=None, name=None):
    """Build tests/programs/SOURCE as distributions do, without frame pointers, plus FLAGS."""
    path = PROGRAMS / source
    compiler = compiler or ("g++" if path.suffix == ".cc" else "gcc")
    command = [compiler, "-O2", "-D_GNU_SOURCE", "-fomit-frame-pointer", "-pthread", str(path),
               *map(str, flags)]
    headers = [header.read_bytes() for header in sorted(PROGRAMS.glob("*.h"))]
    return cached_build(name or path.stem, (command, name, path.read_bytes(), headers),
                        lambda output: subprocess.run([*command, "-o", output], check=True))


def build_with(source, *command, env=None):
    """tests/programs/SOURCE, built by COMMAND, which has {} for the output and gets SOURCE last."""
    path = PROGRAMS / source
    key = (shutil.which(command[0]), command, env, path.read_bytes())
    return cached_build(path.stem, key, lambda made: subprocess.run(
        [str(word).replace("{}", str(made)) for word in command] + [path], check=True,
        cwd=made.parent, env={**os.environ, **(env or {})}))


def spinner(function="spin", *flags):
    """A program that computes in FUNCTION for some milliseconds, and then prints its pid."""
    return compile_program("named_spinner.c", f"-DNAME={function}", *flags,
                           name=f"spinner-{function}")


def cpu_seconds(pid):
    """Of all of a process's threads, by the clock that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def parse_folded(text):
    """{(root, ..., leaf): weight}"""
    stacks = {}
    for line in text.split("\n"):
        if line:
            stack, weight = line.rsplit(" ", 1)
            frames = tuple(stack.split(";"))
            stacks[frames] = stacks.get(frames, 0) + (Decimal if "." in weight else int)(weight)
    return stacks


def weight_of(stacks, matches=lambda stack: True):
    return sum(weight for stack, weight in stacks.items() if matches(stack))


def share_of(stacks, matches):
    return weight_of(stacks, matches) / weight_of(stacks)


def wait_until(condition, what, timeout=60):
    """Poll until condition() is true, and give its value. WHAT may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Scenario(unittest.TestCase):
    """A test with a scratch folder, self.dir, in which commands run."""

    maxDiff = None

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="wick-test-"))
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def command(self, *command, status=0, stdin=None, env=None, cwd=None, binary=False):
        """Run to the end and check the exit status, unless that is None. STDIN is text or bytes."""
        done = subprocess.run(
            [str(word) for word in command], cwd=cwd or self.dir, env={**os.environ, **(env or {})},
            input=(stdin.encode() if isinstance(stdin, str) else stdin) or b"",
            capture_output=True, timeout=TIMEOUT)
        done.stderr = done.stderr.decode(errors="surrogateescape")
        if not binary:
            done.stdout = done.stdout.decode(errors="surrogateescape")
        for report in ("Sanitizer", "runtime error:"):
            self.assertNotIn(report, done.stderr)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{command}\n{done.stderr}")
        return done

    def spawn(self, *command, **options):
        """Start a process that is killed when the test ends."""
        process = subprocess.Popen([str(word) for word in command], **{"cwd": self.dir, **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def wick(self, *arguments, **options):
        return self.command(WICK, *arguments, **options)

    def share(self, program):
        """A copy of PROGRAM that NOBODY can run, in a scratch folder that NOBODY can write."""
        self.dir.chmod(0o777)
        copy = self.dir / Path(program).name
        return copy if copy.exists() else Path(shutil.copy(program, copy))

    def wick_unprivileged(self, *arguments, **options):
        prefix = NOBODY if os.geteuid() == 0 else []
        return self.command(*prefix, self.share(WICK), *arguments, **options)

    def record(self, *arguments, **options):
        """`wick record` into profile.wick; gives its folded stacks."""
        self.recorded = self.wick("record", *arguments, **options)
        return self.folded("profile.wick")

    def folded(self, *arguments, **options):
        return parse_folded(self.wick("export", "-f", "folded", *arguments, **options).stdout)

    def info(self, *arguments, **options):
        return json.loads(self.wick("info", "--json", *arguments, **options).stdout)
