"""wick bench on real repositories. Planted changes are large, to show on a busy machine."""

import os
import shutil
import signal
import subprocess
import xml.etree.ElementTree as ElementTree

from harness import (FIXTURES, SANITIZED, WICK, has_ended, need_root, optimised_only, slow,
                     wait_until)
from repositories import BenchScenario, Repository

QUICK = ("--no-profile", "--budget", "1ms")
FAST, SLOW = "true\n", "sleep 0.06\n"


def config(run="sh work", build=None, **settings):
    return {**({"build": build} if build else {}), "benchmarks": {"work": {"run": run, **settings}}}


class Compare(BenchScenario):
    def test_a_regression_and_its_function_are_found_and_nothing_is_touched(self):
        repository = self.repository
        repository.commit_stages("-DPARSE=20 -DEMIT=20")
        repository.write({"flags": "stashed"})
        repository.git("stash")
        repository.write({"flags": "-DPARSE=300 -DEMIT=20 -DHASH=50", "staged": "1", "loose": "2"})
        repository.git("add", "staged")
        before = repository.contents()
        result, = self.results("compare", "-o", self.dir / "diff.svg", "-o", self.dir / "pr.md")
        self.assertEqual(repository.contents(), before)
        self.assertEqual(result["verdict"], "slower")
        self.assertTrue(1 < result["interval"][0] <= result["ratio"] <= result["interval"][1])
        wall = result["metrics"]["wall_ns"]
        self.assertAlmostEqual(wall["new"] / wall["old"], result["ratio"], places=3)
        self.assertLessEqual({"wall_ns", "cpu_ns", "memory_bytes"}, set(result["metrics"]))
        parse, new = result["functions"][:2]
        self.assertEqual((parse["name"], parse["significant"]), ("parse", True))
        self.assertEqual((new["name"], new["old"]), ("hash", 0))
        self.assertTrue(0.3 < parse["new"] / result["metrics"]["cpu_ns"]["new"] < 2, result)
        graph = ElementTree.parse(self.dir / "diff.svg").getroot()
        self.assertIn("parse", "".join(graph.itertext()))
        self.assertRegex((self.dir / "pr.md").read_text(),
                         r"(?s)\*\*\d+% slower .*\| `parse` \| .* → .*\| `hash` \| new, ")

    @slow
    @optimised_only
    def test_without_root_or_wick_json_from_a_subfolder(self):
        self.repository.commit_stages("-DPARSE=300 -DEMIT=20")
        self.repository.git("rm", "-q", "wick.json")
        self.repository.commit("Move", {"sub/keep": ""})
        self.repository.write({"flags": "-DPARSE=20 -DEMIT=20"})
        if os.geteuid() == 0:
            self.command("chown", "-R", "65534:65534", self.repository.path)
        done = self.wick_unprivileged(
            "bench", "compare", "--build", "gcc -O1 $(cat ../flags) ../stages.c", "--", "./a.out",
            cwd=self.repository.path / "sub", env=self.repository.env)
        self.assertRegex(done.stdout, r"^\./a\.out: \d+% faster \(99% interval: -\d+% to -")
        if "there is no profile" not in done.stderr:
            self.assertRegex(done.stdout, r"parse  [\d.]+ ms → [\d.]+ .s")

    def test_under_sudo_builds_and_runs_have_the_invokers_groups_and_home(self):
        need_root()
        log = self.write("log", "")
        tell = f"echo $(id -u) $(id -G) $HOME $USER >> {log}"
        self.repository.commit("Start", {"wick.json": config(tell, build=tell)})
        self.command("chown", "-R", "65534:65534", self.dir)
        self.bench("run", *QUICK, env={"SUDO_UID": "65534", "SUDO_GID": "65533"})
        self.assertEqual(set(log.read_text().splitlines()),
                         {"65534 65533 65534 /nonexistent nobody"})

    def test_the_verdict_comes_when_profiling_is_refused(self):
        self.repository.commit("Start", {"wick.json": config(), "work": SLOW})
        self.repository.write({"work": FAST})
        done = self.bench("compare", ".", "HEAD", "-e", "no-such-event")
        self.assertIn("% slower", done.stdout)
        self.assertIn("the times stand, but there is no profile", done.stderr)

    def test_both_sides_run_from_equal_paths_in_both_orders(self):
        log = self.dir / "log"
        uneven = f"pwd >> {log}; sleep 0.0$((1 + $(wc -l < {log}) % 3))"
        self.repository.commit("Start", {"wick.json": config(uneven)})
        self.repository.write({"more": "files"})
        self.results("compare", "--no-profile", "--budget", "1s", "--tolerance", "0.01%")
        paths = log.read_text().splitlines()
        self.assertEqual((len(set(paths)), len(set(map(len, paths)))), (2, 1))

    def test_a_short_budget_is_unsure(self):
        self.repository.commit("Start", {"wick.json": config(), "work": FAST})
        result, = self.results("compare", *QUICK)
        self.assertEqual((result["verdict"], result["confidence"]), ("unsure", None))

    @optimised_only
    def test_peak_memory_can_be_the_metric(self):
        """A process's peak includes what it had before its exec: much, under a sanitizer."""
        self.repository.commit("Start", {"wick.json": config(metric="memory"), "work": FAST})
        self.repository.write({"work": "dd if=/dev/zero of=/dev/null bs=20M count=1"})
        memory = self.results("compare", "--no-profile")[0]["metrics"]["memory_bytes"]
        self.assertGreater(memory["new"], 20 << 20)
        self.assertGreater(memory["interval"][0], 1)

    @optimised_only
    def test_run_times_and_profiles_the_working_tree(self):
        self.repository.commit_stages("-DPARSE=20 -DEMIT=200")
        result, = self.results("run", "--budget", "100ms", "-o", self.dir / "run.wick")
        self.assertEqual(result["functions"][0]["name"], "emit")
        self.assertGreater(self.info("run.wick")["events"][0]["samples"], 0)


class Mistakes(BenchScenario):
    def test_each_is_told_with_its_cause(self):
        self.assertIn("git repository", self.wick("bench", "run", status=1).stderr)
        self.assertIn("has no wick.json", self.bench("run", status=1).stderr)
        self.repository.commit("Start", {"wick.json": config(reference="v9"), "work": FAST})
        for arguments, status, message in (
                (["compare", "nowhere"], 1, 'no commit "nowhere"'),
                (["compare", "--bench", "other"], 2, "there are: work"),
                (["compare", "-o", "x.txt"], 2, "must end in"),
                (["compare", "-o", "missing/x.svg"], 1, "cannot write"),
                (["history", "HEAD..HEAD"], 1, "holds no commit"),
                (["check"], 1, 'line 5: "reference": there is no commit "v9"'),
                (["run", "--build", "echo a reason >&2; exit 7"], 1, "status 7:\n    a reason")):
            self.assertIn(message, self.bench(*arguments, status=status).stderr)
        self.assertEqual(list(self.cache.iterdir()), [])

    def test_a_failing_benchmark_fails_the_command_but_not_the_others(self):
        self.repository.commit("Start", {"wick.json": {"benchmarks": {
            "bad": {"run": "echo oh; false"}, "good": {"run": "true"}}}})
        bad, good = self.results("compare", *QUICK, status=1)
        self.assertIn("oh", bad["error"])
        self.assertEqual(good["runs"], 1)


class Sources(BenchScenario):
    def built(self, command, *revision):
        """What COMMAND prints in the revision's checkout."""
        self.bench("run", *revision, *QUICK, "--rebuild", "--build",
                   f"({command}) > {self.dir}/seen", "--", "true")
        return (self.dir / "seen").read_text().split()

    def test_each_side_has_its_own_files(self):
        repository = self.repository
        repository.commit("Start", {"a": "old\n", "lost": "", "b": "1\n", ".gitignore": "ignored"})
        repository.git("tag", "v1")
        repository.write({"a": "staged\n"})
        repository.git("add", "a")
        repository.git("update-index", "--assume-unchanged", "b")
        repository.write({"a": "edited\n", "b": "22\n", "loose": "", "ignored": "",
                          "out/CMakeCache.txt": "", "out/Makefile": ""})
        (repository.path / "lost").unlink()
        look = "cat a b; ls; git describe --tags"
        self.assertEqual(self.built(look, "HEAD"), ["old", "1", "a", "b", "lost", "v1"])
        self.assertEqual(self.built(look, ":staged"), ["staged", "1", "a", "b", "lost", "v1"])
        self.assertEqual(self.built(look), ["edited", "22", "a", "b", "loose", "v1"])

    def test_a_stale_untracked_product_is_built_again(self):
        self.repository.commit("Start", {"Makefile": "product: input\n\tcp input product\n",
                                         "input": "fresh"})
        self.repository.write({"product": "stale"})
        self.assertEqual(self.built("make -s; cat product"), ["fresh"])

    def test_submodules_come_from_the_user_s_clones(self):
        inner, outer = (Repository(self.dir / name, self.dir) for name in ("inner", "outer"))
        inner.commit("Start", {"deep": "nested\n"})
        outer.git("submodule", "add", inner.path, "inner")
        outer.commit("Start", {"version": "one\n"})
        repository = self.repository
        repository.git("submodule", "add", "--name", "library", outer.path, "lib/outer")
        repository.git("submodule", "update", "--init", "--recursive")
        first = repository.commit("Start")
        shutil.rmtree(inner.path)
        shutil.rmtree(outer.path)
        repository.write({"lib/outer/version": "edited\n"})
        before = repository.contents()
        look = "cat lib/outer/version lib/outer/inner/deep"
        self.assertEqual(self.built(look, "HEAD"), ["one", "nested"])
        self.assertEqual(self.built(look), ["edited", "nested"])
        self.assertEqual(repository.contents(), before)
        repository.git("rm", "-qf", "lib/outer")
        repository.commit("Drop the library")
        self.assertEqual(self.built(look, first), ["one", "nested"])

    def test_discovered_tests_become_benchmarks(self):
        settings = {"discover": "cat tests", "run_test": f"echo {{name}} >> {self.dir}/ran"}
        self.repository.commit("Start", {"wick.json": settings, "tests": "unit\nbench:a $(b)\n"})
        self.repository.write({"tests": "unit\nbench:a $(b)\n  Test #3: bench:new\n"})
        old, new = self.results("compare", *QUICK)
        self.assertEqual((old["name"], old["runs"]), ("bench:a $(b)", 1))
        self.assertIn("is new", new["skipped"])
        self.assertEqual(set((self.dir / "ran").read_text().splitlines()),
                         {"bench:a $(b)", "bench:new"})
        self.assertEqual(len(self.results("run", "--bench", "new", *QUICK)), 1)


class Cache(BenchScenario):
    def setUp(self):
        super().setUp()
        self.log = self.write("log", "")
        self.repository.commit("Start", {"wick.json": config("true", f"echo >> {self.log}")})

    def builds_made(self, *arguments, **options):
        self.log.write_text("")
        self.bench(*arguments, *QUICK, **options)
        return len(self.log.read_text())

    def test_a_build_is_reused_until_its_inputs_change(self):
        self.assertEqual(self.builds_made("compare"), 1)
        self.assertEqual(self.builds_made("compare"), 0)
        self.assertEqual(self.builds_made("compare", "--rebuild"), 1)
        self.assertEqual(self.builds_made("run", env={"CFLAGS": "-O0 -DOTHER"}), 1)
        self.repository.write({"new": ""})
        self.assertEqual(self.builds_made("compare"), 1)
        self.assertEqual(self.cache.stat().st_mode & 0o777, 0o700)
        self.builds_made("run", "--cache-size", "0")
        self.assertEqual(self.builds(), [])

    def test_the_oldest_builds_of_any_repository_go_first(self):
        old = self.cache / ("0" * 16) / ("0" * 32)
        self.builds_made("run")
        own = self.builds()
        old.mkdir(parents=True)
        os.utime(shutil.copy(FIXTURES / "bench/built-1", old / "built"), (1, 1))
        self.builds_made("run", "--cache-size", "6GB")
        self.assertEqual(self.builds(), [old, *own])
        self.builds_made("run")
        self.assertEqual(self.builds(), own)

    def test_a_cache_that_others_can_write_is_not_used(self):
        self.cache.mkdir(parents=True)
        self.cache.chmod(0o777)
        done = self.bench("run", *QUICK, env={"TMPDIR": str(self.dir)})
        self.assertIn("not private", done.stderr)
        self.assertEqual(self.builds(), [])


class Endings(BenchScenario):
    def start(self, *arguments):
        return self.spawn(WICK, "bench", *arguments, cwd=self.repository.path, text=True,
                          env={**os.environ, **self.repository.env}, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def test_nothing_outlives_a_signal(self):
        self.repository.commit("Start")
        pids = self.dir / "pids"
        stubborn = f"setsid sleep 600 & echo $! $$ > {pids}.new; mv {pids}.new {pids}; sleep 600"
        before = self.repository.contents()
        for number, arguments in ((signal.SIGINT, ["--build", stubborn, "--", "true"]),
                                  (signal.SIGTERM, ["--cache-size", "0", "--", stubborn]),
                                  (signal.SIGKILL, ["--build", stubborn, "--", "true"])):
            process = self.start("compare", *arguments)
            wait_until(pids.exists, "the command")
            process.send_signal(number)
            self.assertEqual(process.wait(), -number)
            if number == signal.SIGKILL:
                wait_until(lambda: all(map(has_ended, pids.read_text().split())), "their end")
                self.bench("run", *QUICK, "--cache-size", "0", "--", "true")
            self.assertTrue(all(map(has_ended, pids.read_text().split())))
            self.assertEqual(list(self.cache.iterdir()), [])
            pids.unlink()
        self.assertEqual(self.repository.contents(), before)

    def test_a_second_wick_waits_for_the_first(self):
        build = f"echo >> {self.dir}/log; until [ -e {self.dir}/go ]; do sleep 0.02; done"
        self.repository.commit("Start", {"wick.json": config("true", build)})
        first = self.start("run", *QUICK)
        wait_until((self.dir / "log").exists, "the build")
        second = self.start("run", *QUICK)
        self.assertIn("waiting for another", second.stderr.readline())
        self.write("go", "")
        self.assertEqual((first.wait(), second.wait()), (0, 0))
        self.assertEqual((self.dir / "log").read_text(), "\n")


class Check(BenchScenario):
    def test_it_fails_only_when_the_interval_is_past_the_limit(self):
        repository = self.repository
        repository.commit("Start", {"work": FAST})
        repository.git("tag", "v1")
        repository.commit("Slow", {"wick.json": config(reference="v1", max_increase="10%"),
                                   "work": SLOW})
        result, = self.results("check", "--no-profile", status=3)
        self.assertEqual((result["verdict"], result["limit"]), ("slower", "past"))
        self.assertIn("undecided", self.bench("check", *QUICK).stdout)
        self.assertRegex(self.bench("check", "--reference", "HEAD", *QUICK).stderr,
                         r"HEAD \(\w+\) and the working tree have the same files")
        repository.write({"wick.json": config(reference="v1", max_increase="100000%")})
        self.assertIn("within its limit", self.bench("check", "--no-profile").stdout)

    def test_a_benchmark_that_its_reference_lacks_is_passed_over(self):
        self.repository.commit("Start", {"wick.json": {"benchmarks": {"other": {"run": "true"}}}})
        self.repository.write({"wick.json": config(), "work": FAST})
        self.assertIn("not compared: it is new", self.bench("check").stdout)


class Hook(BenchScenario):
    def hook(self, name, text):
        self.repository.write({name: text})
        (self.repository.path / name).chmod(0o755)
        return self.repository.path / name

    @slow
    @optimised_only
    def test_it_checks_what_is_staged(self):
        repository = self.repository
        self.bench("hook", "install")
        repository.write({"work": FAST, "wick.json": config(
            build="touch junk; git add junk", max_increase="200%")})
        repository.git("add", "-A")
        repository.git("commit", "-m", "The first has no reference")
        repository.write({"work": "sleep 0.15\n", "harmless": ""})
        repository.git("add", "harmless")
        repository.git("commit", "-m", "The slow change is not staged")
        refused = repository.git("commit", "-am", "Now it is", check=False)
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("PAST its limit", refused.stderr)
        self.assertEqual(repository.git("ls-files").split(), ["harmless", "wick.json", "work"])
        self.assertEqual(repository.git("status", "--short"), "M work")

    def test_an_existing_hook_in_hooks_path_is_kept(self):
        self.repository.git("config", "core.hooksPath", "hooks")
        script = '#!/bin/sh -e\necho "ran as $(basename "$0")"\ntest -e allowed\n'
        hook = self.hook("hooks/pre-commit", script)
        self.bench("hook", "install", cwd="hooks")
        self.bench("hook", "install")
        commit = ("commit", "--allow-empty", "-m", "Try")
        refused = self.repository.git(*commit, check=False)
        self.assertEqual((refused.returncode, refused.stderr), (1, "ran as pre-commit\n"))
        self.repository.write({"allowed": ""})
        self.repository.git(*commit)
        for _ in range(2):
            self.bench("hook", "remove")
            self.assertEqual([(path, path.read_text()) for path in hook.parent.iterdir()],
                             [(hook, script)])

    def test_a_hook_of_the_first_format_is_recognised(self):
        hook = self.hook(".git/hooks/pre-commit", (FIXTURES / "bench/pre-commit-1").read_text())
        self.bench("hook", "remove")
        self.assertFalse(hook.exists())


class History(BenchScenario):
    @slow
    @optimised_only
    def test_the_step_its_function_and_a_broken_commit_are_named(self):
        repository = self.repository
        repository.commit_stages("-DPARSE=10 -DEMIT=10")
        broken = repository.commit("Break it", {"flags": "--no-such-flag"})
        repository.commit("Mend it", {"flags": "-DPARSE=10 -DEMIT=10 -g"})
        planted = repository.commit("Emit <more>", {"flags": "-DPARSE=10 -DEMIT=300"})
        repository.commit("Add notes", {"notes": ""})
        before = repository.contents()
        result, = self.results("history", "HEAD~4..HEAD", "--tolerance", "100%", "-o",
                               self.dir / "chart.svg")
        self.assertEqual(repository.contents(), before)
        step, = result["steps"]
        self.assertEqual((step["commit"], step["subject"], step["function"]),
                         (planted, "Emit <more>", "emit"))
        self.assertGreater(step["ratio"], 2)
        self.assertEqual([row["commit"] for row in result["commits"]
                          if row["status"] == "build_failed"], [broken])
        self.assertEqual(result["verdict"], "slower")
        words = "".join(ElementTree.parse(self.dir / "chart.svg").getroot().itertext())
        self.assertRegex(words, r"(?s)does not build.*slower: Emit <more>\s*emit: ")

    @slow
    def test_a_step_between_two_stretches_of_a_long_range_is_found(self):
        self.repository.commit("Start", {"wick.json": config(metric="memory"), "work": FAST})
        # A run's peak is at least the size of the wick that forked it.
        grown = f"dd if=/dev/zero of=/dev/null bs={200 if SANITIZED else 60}M count=1"
        for number in range(1, 26):
            work = {23: "false", 24: grown}.get(number)
            self.repository.commit(f"Change {number}", {"work": work} if work else {})
        text = self.bench("history", "HEAD", "--no-profile", "--tolerance", "50%").stdout
        self.assertRegex(text, r"fails +Change 23\n.* █+ +\+\d+%  Change 24\n")
        self.assertEqual(text.count("Step at"), 1)
        self.assertRegex(text, r"more memory .*: Change 24\n +or at a commit since")

    @slow
    @optimised_only
    def test_most_rounds_go_to_what_looks_like_a_step(self):
        log = self.write("log", "")

        def work(name, unsteady_runs, sizes, steady_size):
            """Its memory goes through SIZES, in megabytes, before it settles."""
            return {"work": f"echo {name} >> {log}; run=$(grep -c {name} {log}); set -- {sizes}\n"
                            f"shift $((run % $#))\n"
                            f"[ $run -lt {unsteady_runs} ] || set {steady_size}\n"
                            "dd if=/dev/zero of=/dev/null bs=$1M count=1"}

        self.repository.commit("Start", {"wick.json": config(metric="memory"),
                                         **work("level", 24, "8 3 14", 8)})
        self.repository.commit("Steady", work("steady", 0, "8", 8))
        self.repository.commit("Grow", work("step", 45, "14 3 14 14", 14))
        result, = self.results("history", "HEAD", "--no-profile", "--tolerance", "25%",
                               "--budget", "200s")
        self.assertEqual([step["subject"] for step in result["steps"]], ["Grow"])
        runs = log.read_text().split()
        fortieth = [index for index, name in enumerate(runs) if name == "step"][39]
        self.assertLess(runs[:fortieth].count("level"), 25)
