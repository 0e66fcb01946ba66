"""Java's own methods in recordings, judged by programs whose times and paths are known."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import (PROGRAMS, WICK, Scenario, alone, build_with, need, need_root, optimised_only,
                     share_of, slow, wait_until, weight_of)

GAP = "[unknown Java frames]"
# These only make the programs' paths certain. wick needs none of them.
CONTROLLED = ("-Xbatch", "-XX:CompileCommand=quiet",
              "-XX:CompileCommand=exclude,Known*::interpreted*",
              "-XX:CompileCommand=dontinline,Known*::own*")
TIMED = r"main interpretedTimes run lambda\$main\$\d "
CALLS = r"ownCalls( ownArea( ownB( ownC( interpretedD( ownE)?)?)?)?)?"
PATHS = {"Known.interpreted": "interpreted", "Known.ownCalls": CALLS,
         "Known.ownInlines": "ownInlines middle inner", "Known.ownCopies": "ownCopies",
         "Known.ownCompresses": "ownCompresses",
         "Known.ownDeoptimized": "ownDeoptimized assumes ownLoads ownSpin",
         "Known$Initialized.<clinit>": "<clinit> ownSpin",
         "Known.ownRecurses": "(ownRecurses ){101}ownSpin"}


def program(name):
    need("java", "javac")
    return "-cp", build_with(f"runtimes/java/{name}.java", "javac", "--release", "11", "-d",
                             "{}"), name


def path_of(stack):
    return " ".join(frame.split(".")[-1] for frame in stack if frame.startswith("Known"))


def through(stacks, name):
    return {stack: weight for stack, weight in stacks.items() if name in stack}


def is_whole(stack):
    return stack[1] != "[truncated]" and GAP not in stack


def line_of(name, mark):
    lines = (PROGRAMS / f"runtimes/java/{name}.java").read_text().split("\n")
    return f"{name}.java:{next(i for i, line in enumerate(lines, 1) if line.endswith(mark))}"


class JavaScenario(Scenario):
    def lines(self, column):
        rows = json.loads(self.wick("report", "--by", "line", "--json", "--frames", "script",
                                    "profile.wick").stdout)["rows"]
        return {row["name"]: row[column] for row in rows}

    def check_known_paths(self, java, *flags):
        stacks = self.record("-F", 1999, "--", java, *CONTROLLED, *flags, *program("Known"), 100)
        used = json.loads(self.recorded.stdout)
        longer_share = used.pop("longer line")
        own = {name: through(stacks, name) for name in used}
        total = sum(map(weight_of, own.values()))
        for name, time in used.items():
            self.assertAlmostEqual(weight_of(own[name]) / total, time / sum(used.values()),
                                   delta=0.03, msg=name)
            self.assertGreater(share_of(own[name], lambda stack: re.fullmatch(
                TIMED + PATHS[name], path_of(stack))), 0.7, own[name])
        self.assertGreater(share_of(stacks, lambda stack: stack[1] != "[truncated]"), 0.98)
        # The end of an inlined loop, past its safepoint, is still that loop.
        self.assertLess(share_of(own["Known.ownInlines"],
                                 lambda stack: stack[-1] == "Known.ownInlines"), 0.08)

        # However a sample meets these short methods, no caller is missing and none is added.
        for stack in stacks:
            if re.search(r"own(Area|B|C|E)\b|interpretedD", path_of(stack)) and is_whole(stack):
                self.assertRegex(path_of(stack), f"^{TIMED}{CALLS}$")
        self.assertGreater(share_of(own["Known.ownCompresses"], lambda stack: re.search(
            r"Deflater\.deflateBytesBytes;Java_java_util_zip_Deflater_", ";".join(stack))), 0.8)
        initializing = through(own["Known$Initialized.<clinit>"], "Known.main")
        self.assertGreater(share_of(initializing, lambda stack: any(
            not frame.startswith("Known") for frame in stack[stack.index("Known.main"):-2])), 0.9)
        lines = self.lines("self")
        longer, shorter = (lines[line_of("Known", mark)] for mark in ("// longer", "// shorter"))
        self.assertAlmostEqual(longer / (longer + shorter), longer_share, delta=0.17)
        return stacks

    def check_reuse(self, java, count):
        stacks = self.record("-F", 1999, "--", java, "-Xbatch", "-Xmx32m", "-XX:+UseSerialGC",
                             *program("Reuse"), count)
        named = set()
        for stack in stacks:
            for owner in re.findall(r"Reuse\$(T\d+)\.(?:run|spin)", ";".join(stack)):
                self.assertEqual(owner, stack[0], stack)
                named.add(owner)
        # The others have been unloaded before wick read them, and are gaps.
        self.assertTrue(named, stacks)


@optimised_only
class KnownPaths(JavaScenario):
    @alone
    def test_the_distributions_java(self):
        self.check_known_paths("java")
        self.assertIn("Known.inner_[i]", self.wick("export", "--annotate", "profile.wick").stdout)
        self.assertIn("HotSpot ", json.dumps(self.info("profile.wick")))
        mixed, script, native = (self.folded("--frames", frames, "profile.wick")
                                 for frames in ("mixed", "script", "native"))
        self.assertEqual({weight_of(script), weight_of(native)}, {weight_of(mixed)})
        self.assertLess(*(weight_of(through(each, "Known.inner")) for each in (native, mixed)))
        self.assertFalse(through(through(script, "JavaMain"), "Known.main"))
        self.assertTrue(through(native, "Interpreter") and through(native, "Known.ownInlines"))
        self.assertFalse(through(through(mixed, "Known.main"), "Interpreter"))

    def test_classes_that_are_unloaded_never_lend_their_names(self):
        self.check_reuse("java", 30)

    def test_an_exception_is_passed_on_above_its_callers(self):
        stacks = self.record("-F", 1999, "--", "java", "-Xbatch", "-XX:-TieredCompilation",
                             "-XX:CompileCommand=dontinline,Throws::*", *program("Throws"))
        handling = through(stacks, "ExceptionBlob")
        self.assertGreater(weight_of(handling), 30, stacks)
        self.assertGreater(share_of(handling, lambda stack: re.search(
            r";Throws.main;Throws.catches(;Throws.passes)?;ExceptionBlob", ";".join(stack))), 0.7,
            handling)

    @slow
    @alone
    def test_the_first_compiler_with_frame_pointers(self):
        self.check_known_paths("java", "-XX:TieredStopAtLevel=1", "-XX:+PreserveFramePointer",
                               "-XX:C1MaxInlineSize=100")

    @slow
    @alone
    def test_the_oldest_release(self):
        need("conda-java11")
        self.check_known_paths("conda-java11")
        self.check_reuse("conda-java11", 30)

    @slow
    @alone
    def test_the_newest_release_and_its_virtual_threads(self):
        need("conda-java25")
        stacks = self.check_known_paths("conda-java25")
        running = through(stacks, "Known.interpretedVirtual")
        self.assertGreater(share_of(running, lambda stack: stack[1] != "[truncated]" and
                                    "java.lang.VirtualThread.runContinuation" in stack), 0.95)
        # One that has been resumed has either its callers, or a gap in their place.
        for stack in running:
            self.assertIn(stack[stack.index("Known.interpretedVirtual") - 1],
                          ("Known.interpretedFresh", "Known.interpretedResumed", GAP,
                           "[truncated]"))
        self.assertGreater(share_of(running, lambda stack: "Known.interpretedFresh" in stack), 0.2)
        self.check_reuse("conda-java25", 30)

    @slow
    def test_javac_is_named_and_whole(self):
        need("javac")
        stacks = self.record("-F", 499, "--", "javac", "-d", ".",
                             *(PROGRAMS / "runtimes/java").glob("*.java"))
        native = self.folded("--frames", "native", "profile.wick")
        in_java = weight_of(native, lambda stack: "call_stub" in stack or not is_whole(stack))
        whole = weight_of(stacks, lambda stack: is_whole(stack) and any(
            frame.startswith(("java.", "jdk.", "sun.", "com.")) for frame in stack))
        self.assertGreater(whole / in_java, 0.95)


@optimised_only
class ShortLives(JavaScenario):
    def check_last_moment(self, stacks):
        self.assertGreater(weight_of(through(stacks, "Ends.last")), 8, stacks)
        self.assertLess(share_of(stacks, lambda stack: GAP in stack or "[jit]" in stack[-1]), 0.01)

    @alone
    def test_the_last_moment_keeps_its_names_and_the_status(self):
        for way, status in (("returns", 0), ("halts", 7)):
            self.wick("record", "-F", 3999, "--", "sh", "-c", '"$@"; echo $? >status', "sh", "java",
                      *program("Ends"), way)
            self.assertEqual(int((self.dir / "status").read_text()), status)
            self.check_last_moment(self.folded("profile.wick"))

    @alone
    def test_without_root(self):
        self.dir.chmod(0o777)
        shutil.copytree(program("Ends")[1], self.dir / "classes")
        self.wick_unprivileged("record", "-F", 3999, "--", "java", "-XX:-UsePerfData", "-cp",
                               "classes", "Ends", "returns")
        self.check_last_moment(self.folded("profile.wick"))

    def test_a_command_is_stopped_continued_and_ended_as_without_wick(self):
        wick = self.spawn(WICK, "record", "--", "sh", "-c",
                          'sh -c \'echo $$ >pid; exec "$@"\' sh "$@"; echo $? >status', "sh",
                          "java", *program("Ends"), "naps", stderr=subprocess.DEVNULL)
        wait_until((self.dir / "ready").exists, "the JVM")
        pid = int((self.dir / "pid").read_text())
        self.addCleanup(lambda: wick.poll() is None and os.kill(pid, signal.SIGKILL))

        def of_threads(pattern):
            found = set()
            for path in Path(f"/proc/{pid}/task").iterdir():
                with contextlib.suppress(OSError):  # a compiler's thread may end at any time
                    found.add(re.search(pattern, (path / "status").read_text())[1].upper())
            return found

        def states():
            return of_threads(r"State:\t(.)")
        wait_until(lambda: of_threads(r"TracerPid:\t(\d+)") != {"0"}, "a thread to be traced")
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: states() == {"T"}, "all threads to stop")
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: "T" not in states(), "all threads to go on")
        os.kill(pid, signal.SIGTERM)
        wick.wait(60)
        self.assertEqual(int((self.dir / "status").read_text()), 128 + signal.SIGTERM)


class OtherEventsAndTargets(JavaScenario):
    def test_the_line_that_waits_in_a_running_process_of_a_container(self):
        need_root()
        parent = self.spawn("unshare", "--pid", "--mount", "--fork", "--kill-child", "java",
                            "-XX:-UsePerfData", *program("Ends"), "naps")
        wait_until((self.dir / "ready").exists, "the JVM")
        pid = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())

        def naps(backend):
            self.record("--backend", backend, "-e", "wall", "-d", "0.2", "-p", pid)
            return self.lines("total").get(line_of("Ends", "// naps"), 0) > 0.1e9
        for backend in ("bpf", "perf"):
            wait_until(lambda backend=backend: naps(backend), "the main thread's nap", timeout=10)

    @optimised_only
    @alone
    def test_bytes_written_and_allocated(self):
        need_root()
        # Each write of this size has native code allocate a copy.
        for event in ("io", "alloc"):
            stacks = self.record("-e", event, "--", "java", *program("Ends"), "writes")
            self.assertAlmostEqual(weight_of(through(stacks, "Ends.large")), 60e6, delta=1e6)

    @slow
    def test_an_unknown_release_keeps_its_native_frames(self):
        need("java")
        home = Path(shutil.which("java")).resolve().parents[1]
        shutil.copytree(home, self.dir / "jdk", copy_function=os.symlink, symlinks=False,
                        ignore_dangling_symlinks=True, ignore=shutil.ignore_patterns(
                            "libjvm.so", "libjli.so", "java", "jmods", "man", "legal", "docs"))
        for name in ("bin/java", "lib/libjli.so"):
            shutil.copy(home / name, self.dir / "jdk" / name)
        library = (home / "lib/server/libjvm.so").read_bytes()
        self.write("jdk/lib/server/libjvm.so", re.sub(rb"(?<= VM \()\d\d", b"99", library))
        stacks = self.record("--", "jdk/bin/java", "-Xshare:off", *program("Ends"), "returns")
        self.assertFalse(through(stacks, "Ends.main"))
        self.assertIn("can't read HotSpot 99.", json.dumps(self.info("profile.wick")["problems"]))
