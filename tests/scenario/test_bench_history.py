"""Bisecting, and incremental builds. Steps are in peak memory, which no load moves."""

import signal
import subprocess

from harness import SANITIZED, WICK, need, optimised_only, slow, wait_until
from repositories import BenchScenario

OPTIONS = ("--no-profile", "--tolerance", "30%")
# Megabytes. A run's peak is at least the size of the wick that forked it.
SMALL, LARGE = 1, 100 if SANITIZED else 12
TOUCH_MEMORY = "dd if=/dev/zero of=/dev/null bs=$(cat size)M count=1"


class Histories(BenchScenario):
    def make_history(self, count, changes, **settings):
        """COUNT commits after a first one. CHANGES gives, by number, the files that one changes."""
        self.log = self.write("builds", "")
        self.repository.commit("Change 0", {
            "size": str(SMALL), "number": "0\n", "check": "",
            "wick.json": {"build": f"cat number >> {self.log} && . ./check", "metric": "memory",
                          "benchmarks": {"work": {"run": f"exec {TOUCH_MEMORY}"}}, **settings}})
        stream = ""
        for number in range(1, count + 1):
            stream += ("commit refs/heads/main\ncommitter test <test@example.com> 0 +0000\n"
                       f"data <<END\nChange {number}\nEND\n" + "from HEAD^0\n" * (number == 1))
            for name, text in {"number": number, **changes.get(number, {})}.items():
                stream += f"M 644 inline {name}\ndata <<END\n{text}\nEND\n"
        self.command("git", "fast-import", stdin=stream, cwd=self.repository.path,
                     env=self.repository.env)

    def built(self):
        return list(map(int, self.log.read_text().split()))

    def bisect(self):
        self.result, = self.results("history", "HEAD", "--bisect", *OPTIONS)
        return [(int(step["subject"].split()[1]), step["verdict"]) for step in self.result["steps"]]

    def numbers_with(self, status):
        return [number for number, row in enumerate(self.result["commits"])
                if row["status"] == status]


@optimised_only
class Bisect(Histories):
    def test_one_step_among_64_commits(self):
        self.make_history(64, {43: {"size": LARGE}})
        self.assertEqual(self.bisect(), [(43, "slower")])
        self.assertLessEqual(len(self.built()), 16)
        self.assertEqual(self.numbers_with("measured"), sorted(self.built()))
        self.assertEqual(len(self.numbers_with("not_built")), 65 - len(self.built()))
        self.assertEqual(self.result["steps"][0]["previous"], self.result["commits"][42]["commit"])
        self.assertEqual(self.result["verdict"], "slower")

    @slow
    def test_two_steps_that_cancel_among_broken_commits(self):
        broken = {19: "false", 21: "true", 63: "false"}
        changes = {number: {"check": check} for number, check in broken.items()}
        self.make_history(64, {**changes, 20: {"size": LARGE}, 37: {"size": SMALL}})
        self.assertEqual(self.bisect(), [(21, "slower"), (37, "faster")])
        self.assertLessEqual(len(self.built()), 24)
        self.assertEqual(self.numbers_with("build_failed"), [19, 20, 63, 64])
        self.assertEqual(self.result["new"], self.result["commits"][62]["commit"])
        text = self.bench("history", "HEAD", "--bisect", *OPTIONS, "-o", self.dir / "a.svg").stdout
        self.assertRegex(text, r"Change 0\n +\.\.\. 7 not built\n.*Change 8\n")
        self.assertRegex(text, r"Change 21\n +or at a commit since")
        self.assertEqual((self.dir / "a.svg").read_text().count("<circle"),
                         len(self.numbers_with("measured")))

    @slow
    def test_a_benchmark_that_is_younger_than_the_range(self):
        self.make_history(64, {1: {"size": "none"}, 29: {"size": SMALL}, 30: {"size": LARGE}})
        self.result, = self.results("history", "HEAD~63..", "--bisect", *OPTIONS)
        self.assertEqual([step["subject"] for step in self.result["steps"]], ["Change 30"])
        self.assertLessEqual(len(self.built()), 16)

    @slow
    def test_an_interrupted_search_goes_on_though_its_builds_are_gone(self):
        waiting = f"test -e {self.dir}/go || {{ touch {self.dir}/waiting; sleep 600; }}"
        self.make_history(64, {8: {"check": "false"}, 9: {"check": ""}, 43: {"size": LARGE,
                               "check": waiting}, 44: {"check": ""}})
        process = self.spawn(WICK, "bench", "history", "HEAD", "--bisect", *OPTIONS,
                             cwd=self.repository.path, stderr=subprocess.DEVNULL,
                             env={"PATH": "/usr/bin:/bin", **self.repository.env})
        wait_until((self.dir / "waiting").exists, "the last build")
        process.send_signal(signal.SIGINT)
        process.wait(60)
        for number in self.cache.glob("*/*/checkout/number"):
            self.command("rm", "-r", number.parents[1])
        self.write("go", "")
        self.log.write_text("")
        done = self.bench("history", "HEAD", "--bisect", *OPTIONS, env={"PATH": "/usr/bin:/bin"})
        self.assertIn("going on where the last run stopped", done.stderr)
        self.assertRegex(done.stdout, r"(?s)does not build +Change 8\n.*Step at .*: Change 43\n")
        self.assertEqual(sorted(self.built()), [0, 42, 43, 44, 64])
        self.assertEqual(list(self.cache.glob("*/*/checkout/points")), [])

    @slow
    @optimised_only
    def test_the_function_is_named(self):
        self.repository.commit_stages("-DPARSE=10 -DEMIT=10")
        for number in range(1, 17):
            flags = f"-DPARSE=10 -DEMIT={100 if number > 12 else 10} -DNUMBER={number}"
            self.repository.commit(f"Change {number}", {"flags": flags})
        result, = self.results("history", "HEAD", "--bisect", "--tolerance", "100%", "--metric",
                               "cpu")
        self.assertEqual([(step["subject"], step["function"]) for step in result["steps"]],
                         [("Change 13", "emit")])


MAIN = """#include <stdlib.h>
#include <string.h>
int megabytes(void);
int main(void) { size_t size = (size_t)megabytes() << 20; return !memset(malloc(size), 1, size); }
"""
# The program finds its library by the absolute path at which it was built, as CMake's do.
MAKEFILE = """program: main.o libsize.so
\tcc -o $@ main.o -L. -lsize -Wl,-rpath,$(CURDIR)
%.o: %.c
\techo $< >> {log}; cc -fPIC -fno-builtin -c $<
libsize.so: size.o
\tcc -shared -o $@ $^
"""


def size_source(megabytes):
    return {"size.c": f"int megabytes(void) {{ return {megabytes}; }}\n"}


class Incremental(BenchScenario):
    def start(self, build="make", run="./program", **files):
        self.log = self.write("compiled", "")
        self.repository.commit("Start", {
            "main.c": MAIN, "Makefile": MAKEFILE.format(log=self.log), **size_source(SMALL),
            "wick.json": {"build": build, "incremental": True, "metric": "memory",
                          "benchmarks": {"work": {"run": run}}}, **files})

    def steps(self, *options):
        result, = self.results("history", "HEAD", *OPTIONS, *options)
        self.statuses = [row["status"] for row in result["commits"]]
        return [(step["subject"], step["verdict"]) for step in result["steps"]]

    def test_only_what_changed_is_built_and_each_commit_runs_its_own_library(self):
        self.start()
        self.repository.commit("Grow", size_source(LARGE))
        self.repository.commit("Add notes", {"notes": ""})
        self.repository.commit("Shrink", size_source(SMALL))
        for _ in ("built", "from the cache"):
            self.assertEqual(self.steps(), [("Grow", "slower"), ("Shrink", "faster")])
            # The newest is built first, and has the same size.c as the oldest.
            self.assertEqual(self.log.read_text().split(), ["main.c", "size.c", "size.c"])

    @slow
    def test_what_the_last_build_left_breaks_no_commit(self):
        self.start("mkdir made && make")
        self.repository.commit("Break", {"size.c": "broken"})
        self.repository.commit("Grow", size_source(LARGE))
        self.assertEqual(self.steps(), [("Grow", "slower")])
        self.assertEqual(self.statuses, ["measured", "build_failed", "measured"])

    @slow
    def test_an_interrupted_build_is_not_built_on(self):
        self.start(f"test -e {self.dir}/go || {{ echo half > main.o; touch {self.dir}/waiting; "
                   "sleep 600; }; make")
        process = self.spawn(WICK, "bench", "run", "HEAD", cwd=self.repository.path,
                             stderr=subprocess.DEVNULL,
                             env={"PATH": "/usr/bin:/bin", **self.repository.env})
        wait_until((self.dir / "waiting").exists, "the build")
        process.kill()
        process.wait()
        self.write("go", "")
        said = self.bench("run", "HEAD", "--no-profile", env={"PATH": "/usr/bin:/bin"}).stderr
        self.assertNotIn("does not build", said)

    @slow
    def test_a_change_in_an_untracked_source_is_seen(self):
        self.start()
        self.repository.git("rm", "-q", "--cached", "size.c")
        for megabytes in (LARGE, 3 * LARGE):
            self.repository.write(size_source(megabytes))
            result, = self.results("compare", *OPTIONS)
            self.assertGreater(result["metrics"]["memory_bytes"]["new"], megabytes << 20)

    @slow
    @optimised_only
    def test_cmake_and_ninja(self):
        need("cmake", "ninja")
        self.start(f"cmake -G Ninja -B out && ninja -C out >> {self.dir}/ninja.log",
                   "out/program", **{"CMakeLists.txt": (
                       "cmake_minimum_required(VERSION 3.10)\nproject(p C)\n"
                       "add_library(size SHARED size.c)\nadd_executable(program main.c)\n"
                       "target_link_libraries(program size)\n")})
        self.repository.commit("Grow", size_source(LARGE))
        self.assertEqual(self.steps("--bisect"), [("Grow", "slower")])
        log = (self.dir / "ninja.log").read_text()
        self.assertEqual((log.count("main.c.o"), log.count("size.c.o")), (1, 2))
