"""The installed helpers, each on its example project, with the real build tool."""

import json
import os
import shutil
import xml.etree.ElementTree as ElementTree

from harness import ROOT, WICK, need, optimised_only, share_of, slow
from repositories import BenchScenario

BRIEFLY = ("--no-profile", "--budget", "1ms")


class Example(BenchScenario):
    """A copy of examples/NAME in a git repository, and wick installed under a path with a space."""

    name = ""

    def setUp(self):
        super().setUp()
        need(self.name)
        self.command("meson", "install", "-C", WICK.parent, "--no-rebuild", "--tags", "helpers",
                     "--destdir", self.dir / "my root")
        self.helpers = next((self.dir / "my root").rglob("share/wick"))
        self.prefix = self.helpers.parents[1]
        (self.prefix / "bin").mkdir()
        (self.prefix / "bin/wick").symlink_to(WICK)
        self.env = {"PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}"}
        self.project = self.repository.path
        example = ROOT / "examples" / self.name
        shutil.copytree(example, self.project, dirs_exist_ok=True, ignore=shutil.ignore_patterns(
            "wick", "build", "target", ".zig-cache", "zig-out"))
        if (example / "wick").is_symlink():
            shutil.copytree(self.helpers / self.name, self.project / "wick")
        self.repository.commit("Start")

    def build(self, *command, env=None, **options):
        return self.command(*command, cwd=self.project, env={**self.env, **(env or {})}, **options)

    def assert_mostly(self, function, path, *options):
        stacks = self.folded(self.project / path, *options)
        self.assertGreater(share_of(stacks, lambda stack: function in stack), 0.5)

    def tasks(self, *options):
        stacks = self.folded(self.project / "profile.wick", *options)
        return {stack[0] for stack in stacks} - {"[lost]"}

    def words_of(self, picture):
        return "".join(ElementTree.parse(self.project / picture).getroot().itertext())

    def append(self, name, text):
        self.repository.write({name: (self.project / name).read_text() + text})


@optimised_only
class Make(Example):
    name = "make"

    def make(self, *arguments, **options):
        return self.build("make", "-I", self.prefix / "include", *arguments, **options)

    def test_the_target_builds_and_profiles_and_is_not_the_default(self):
        self.assertRegex(self.make("profile").stdout, r"(?s)73712 ways\n.*place_queens")
        (self.project / "profile.wick").unlink()
        self.make()
        self.make("profile", "WICK_OUTPUT=it's one.svg", "WICK_FLAGS=--title Royal")
        self.assertRegex(self.words_of("it's one.svg"), r"(?s)Royal.*place_queens")
        self.assertFalse((self.project / "profile.wick").exists())
        self.assertIn("set WICK_COMMAND", self.make("profile", "WICK_COMMAND=", status=2).stderr)

    def test_a_build_s_own_processes_can_be_left_out(self):
        self.build(WICK, "record", "--", "sh", "-c", "make && ./queens 13")
        self.assertIn("cc1", self.tasks())
        self.assertEqual(self.tasks("--no-build-tools") - {"sh"}, {"queens"})


@optimised_only
class Meson(Example):
    name = "meson"

    def test_the_targets_build_and_profile(self):
        self.build("meson", "setup", "build")
        self.build("meson", "compile", "-C", "build", "flame")
        self.assertRegex(self.words_of("build/flame.svg"), r"(?s)Collatz chains.*chain_length")
        self.assertIn("chain_length", self.build("ninja", "-C", "build", "profile").stdout)
        self.assert_mostly("chain_length", "build/profile.wick")
        script = (self.project / "meson.build").read_text()
        self.repository.write({"meson.build": script.replace("'output'", "'outpt'")})
        self.assertIn('"flame" has "outpt"', self.build("ninja", "-C", "build", status=1).stdout)


@slow
@optimised_only
class CMake(Example):
    name = "cmake"

    def test_the_targets_build_and_profile(self):
        self.append("CMakeLists.txt", """
            wick_add_profile_target(early COMMAND later 1000000 OUTPUT "my file.wick")
            add_executable(later primes.c)
            wick_add_profile_target(other COMMAND sh -c "echo 'a  b'; pwd" WORKING_DIRECTORY ..)
            """)
        self.build("cmake", "-B", "build")
        self.build("cmake", "--build", "build", "-t", "flame", "early")
        self.assertRegex(self.words_of("build/flame.svg"), r"(?s)Counting primes.*is_prime")
        self.assert_mostly("is_prime", "build/my file.wick")
        self.assertIn(f"a  b\n{self.project}\n",
                      self.build("cmake", "--build", "build", "-t", "other").stdout)

    def test_a_program_links_with_the_library(self):
        self.command("meson", "install", "-C", WICK.parent, "--no-rebuild", "--destdir",
                     self.dir / "whole")
        prefix = next((self.dir / "whole").rglob("share/wick")).parents[1]
        self.append("CMakeLists.txt", "add_executable(user user.c)\n"
                                      "target_link_libraries(user wick::library)\n")
        self.repository.write({"user.c": "#include <stdio.h>\n#include <wick.h>\n"
                                         "int main(void) { return puts(wick_version()) < 0; }\n"})
        self.build("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.build("cmake", "--build", "build", "-t", "user")
        self.assertEqual("wick " + self.build("build/user").stdout, self.wick("--version").stdout)

    def test_a_version_that_is_too_new_is_not_found(self):
        self.repository.write({"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\n"
                               "project(none NONE)\nfind_package(wick 999 REQUIRED)\n"})
        version = self.wick("--version").stdout.split()[1]
        self.assertIn(f"version: {version}", self.build("cmake", "-B", "build", status=1).stderr)

    def test_ctest_s_tests_are_benchmarks(self):
        result, = self.results("run", "--budget", "1ms", env=self.env)
        self.assertEqual(result["name"], "bench:count")
        self.assertEqual(result["functions"][0]["name"], "is_prime")


@slow
@optimised_only
class Cargo(Example):
    name = "cargo"
    FUNCTION = "distance::edit_distance"

    def cargo(self, *arguments, env=None, **options):
        # Without wick on PATH: the runner finds the one that it was installed with.
        return self.command("cargo", "--config", self.helpers / "cargo/config.toml", "--offline",
                            *arguments, cwd=self.project, env={
                                "CARGO_TARGET_DIR": str(self.project / "target"), **(env or {})},
                            **options)

    def test_run_and_bench_have_names_although_the_project_strips(self):
        self.assertRegex(self.cargo("run", "--release").stdout, f"(?s)5001 edits.*{self.FUNCTION}")
        self.cargo("run", "--release", env={"WICK_OUTPUT": "a b.svg", "WICK_FLAGS": "--title Far"})
        self.assertRegex(self.words_of("a b.svg"), f"(?s)Far.*{self.FUNCTION}")
        self.cargo("bench", "--bench", "long")
        profile, = self.project.glob("target/release/deps/long-*.wick")
        self.assert_mostly(self.FUNCTION, profile)

    def test_each_test_program_has_a_profile_and_a_failure_still_fails(self):
        self.append("src/main.rs", "#[test]\nfn fails() { panic!() }\n")
        done = self.cargo("test", "--no-fail-fast", status=101, env={"RUST_BACKTRACE": "0"})
        self.assertEqual(done.stdout.count("1 passed"), 2)
        profiles = list(self.project.glob("target/debug/deps/*.wick"))
        self.assertEqual(len(profiles), 2)
        self.assert_mostly(self.FUNCTION, max(
            profiles, key=lambda path: self.info(path)["events"][0]["samples"]))


@slow
@optimised_only
class Zig(Example):
    """One test, since Zig takes seconds to compile the build script of each new copy."""

    name = "zig"

    def test_the_profile_step_a_plain_build_and_benchmarks(self):
        self.env["ZIG_GLOBAL_CACHE_DIR"] = str(ROOT / "build/cache/zig")
        self.env["ZIG_LOCAL_CACHE_DIR"] = str(self.dir / "zig-cache")
        done = self.build("zig", "build", "profile", "--", "5000")
        self.assertIn("median of 5000", done.stderr)
        self.assertIn("main.insertionSort", done.stdout)
        self.build("zig", "build", "profile-test", "-Dwick-output=a b.svg",
                   "-Dwick-flags=--title Sorted")
        self.assertRegex(self.words_of("a b.svg"), r"(?s)Sorted.*bench:median")

        for step, program in (("run", "sorting"), ("test", "test")):
            self.append("src/main.zig", "// Compiled again.\n")
            done = self.build(WICK, "--no-build-tools", "--", "zig", "build", step)
            self.assertRegex(done.stdout, r"function\n.*main\.insertionSort")
            self.assertEqual(self.tasks("--no-build-tools"), {program})
            self.assertLessEqual({"build", program}, self.tasks())

        # An optimised build would take far longer than all the rest.
        settings = json.loads((self.project / "wick.json").read_text())
        result, = self.results("run", *BRIEFLY, "--build", settings["build"].split(" -D")[0],
                               env=self.env)
        self.assertEqual((result["name"], result["runs"]), ("bench:median", 1))
        self.assertGreater(result["metrics"]["cpu_ns"]["new"], 10e6)
