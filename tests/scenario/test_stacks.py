"""Whole and exact stacks from real processes."""

import shutil

from exact_paths import (ROOMY_RATE, check_hard_places, check_known_shares, check_other_stacks,
                         check_roots, entry_frame, own_paths)
from harness import (PROGRAMS, ROOT, WICK, Scenario, alone, build_with, compile_program, need,
                     need_root, optimised_only, share_of, slow, weight_of)

LLD = "-fuse-ld=lld"
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def spinner(name, *flags):
    return compile_program("named_spinner.c", f"-DNAME={name}", *flags, name=name)


class Stacks(Scenario):
    def stacks_of(self, *command, rate=1999, options=(), annotate=False, **run_options):
        self.wick("record", "-F", rate, *options, "--", *command, **run_options)
        return self.folded("--no-inline", *["--annotate"] * annotate, "profile.wick")

    def stack_problems(self):
        return [problem for problem in self.info("profile.wick")["problems"]
                if "stacks are cut" in problem["what"]]


class ExactPaths(Stacks):
    def hard_places(self, *flags, **build_options):
        need_root()
        program = compile_program("hard_places.c", *flags, **build_options)
        stacks = self.stacks_of(program, 40, rate=ROOMY_RATE)
        check_hard_places(self, stacks)
        return stacks

    @alone
    def test_known_times_show_within_three_points(self):
        need_root()
        check_known_shares(self, self.stacks_of(compile_program("known_shares.c"), 800, rate=2999))

    def test_pie_with_plugins_at_one_address(self):
        need_root()
        plugins = [spinner("first_plugin", "-shared", "-fPIC"),
                   spinner("second_plugin", "-shared", "-fPIC", "-DFRAME_BYTES=120")]
        program = compile_program("hard_places.c", "-pie", "-fPIE", "-DLOADS_PLUGINS")
        check_hard_places(self, self.stacks_of(program, 40, *plugins, rate=ROOMY_RATE),
                          [plugin.name for plugin in plugins])
        self.assertEqual(self.stack_problems(), [])

    @optimised_only
    def test_not_pie(self):
        self.hard_places("-no-pie", "-fno-pie")

    def test_static(self):
        self.hard_places("-static")

    @optimised_only
    def test_clang_and_lld(self):
        self.hard_places(LLD, compiler="clang")

    @optimised_only
    def test_debug_frame_only(self):
        self.hard_places("-g", *NO_TABLES)

    def test_without_root(self):
        program = self.share(compile_program("hard_places.c"))
        self.wick_unprivileged("record", "-F", ROOMY_RATE, "--", program, 80)
        stacks = self.folded("--no-inline", "profile.wick")
        check_hard_places(self, stacks, privileged=False)
        cut = [stack for stack in stacks if "deep" in stack and "spin" in stack]
        self.assertEqual({stack[1] for stack in cut}, {"[truncated]"})
        self.assertIn("--backend bpf", self.stack_problems()[0]["fix"])

    def test_a_pid_that_is_used_again(self):
        need_root()
        programs = [spinner("first_owner", "-no-pie"),
                    spinner("second_owner", "-no-pie", "-DFRAME_BYTES=120")]
        # A new thread of wick's may take the pid first, and keep it.
        script = """run() { echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
                            "$1" 60 & wait; [ $! = $pid ]; }
                    for pid in 500 600 700 800; do run "$1" && run "$2" && break; done"""
        done = self.command("unshare", "--pid", "--fork", "--mount-proc", WICK, "record", "--",
                            "sh", "-c", script, "sh", *programs)
        self.assertEqual(*done.stdout.split()[-2:])
        stacks = self.folded("--no-inline", "profile.wick")
        for name in ("first_owner", "second_owner"):
            own = {stack: weight for stack, weight in stacks.items() if stack[0] == name}
            self.assertGreater(share_of(own, lambda stack: stack[1] == "_start" and
                                        stack[4:6] == ("main", name)), 0.8, own)

    def test_a_program_rewritten_in_place(self):
        programs = [spinner("first_owner", "-Wl,--build-id=none"),
                    spinner("second_owner", "-Wl,--build-id=none", "-DFRAME_BYTES=120")]
        script = 'for program; do cat "$program" > same; chmod +x same; ./same 400; done'
        stacks = self.stacks_of("sh", "-c", script, "sh", *programs, rate=499)
        found = own_paths(self, stacks, [("main", "first_owner"), ("main", "second_owner")])
        self.assertGreater(found.get(("main", "second_owner"), 0), 0.3 * weight_of(stacks))


class CutStacks(Stacks):
    def test_a_backlog_cuts_deep_stacks_and_is_blamed(self):
        need_root()
        script = 'kill -STOP $PPID; "$0" 30; kill -CONT $PPID'
        self.stacks_of("sh", "-c", script, compile_program("hard_places.c"))
        problem, = self.stack_problems()
        self.assertIn("came faster than wick read them", problem["what"])
        self.assertIn("-F", problem["fix"])

    @alone
    def test_frame_pointers_stand_in_for_tables(self):
        need_root()
        program = compile_program("known_shares.c", "-fno-omit-frame-pointer", *NO_TABLES)
        check_known_shares(self, self.stacks_of(program, 400, rate=4999))

    def test_an_absent_page_below_a_short_stack_does_not_cut_it(self):
        need_root()
        # Where the page ends differs with each run.
        stacks = self.stacks_of("sh", "-c", '"$0" && "$0" && "$0"',
                                compile_program("page_edge.c", "-Wl,-z,now"))
        callers = {stack[-2] for stack in stacks if stack[-1] == "at_the_edge"}
        self.assertEqual(callers, {"main"})

    def test_other_stacks_never_give_a_wrong_caller(self):
        check_other_stacks(self, self.stacks_of(compile_program("other_stacks.c"), 50))


@slow
@optimised_only
class EveryInstruction(Scenario):
    """tests/unit/stepping.c compares each step's stack with the calls that were really made."""

    def step_through(self, program):
        self.command(WICK.parent / "unit-stepping", program)

    def test_static(self):
        self.step_through(compile_program("every_edge.c", "-static"))

    def test_loader_and_lld(self):
        self.step_through(compile_program("every_edge.c", LLD))


@optimised_only
class DistributionPrograms(Stacks):
    def check(self, *command, programs=()):
        roots = {entry_frame(shutil.which(program)) for program in (command[0], *programs)}
        check_roots(self, self.stacks_of(*command, annotate=True), 0.99, roots.__contains__)

    def test_xz(self):
        self.write("input", WICK.read_bytes()[:1000000])
        self.check("xz", "-9", "-T2", "--block-size=500000", "input")

    def test_perl(self):
        self.check("perl", "-e", 'for (1..200000) { $h{$_ % 5000} .= sprintf "%x", $_; '
                   '$n += "word $_" =~ /(\\d)\\1/ } @k = sort { $h{$a} cmp $h{$b} } keys %h')

    def test_python(self):
        self.check("/usr/bin/python3", "-c", "import json, re, zlib\n"
                   "for i in range(60): text = json.dumps([{'k': j} for j in range(2000)]);"
                   " json.loads(text); re.findall(r'\\d+', text); zlib.compress(text.encode())")

    def test_compiler(self):
        self.write("a.cc", "#include <map>\n#include <string>\n"
                   "int f(std::map<std::string, int> &m) { return m[\"a\"]++ + m.erase(\"b\"); }\n")
        helpers = [self.command("g++", f"-print-prog-name={name}").stdout.strip()
                   for name in ("cc1plus", "as")]
        self.check("g++", "-O2", "-c", "a.cc", programs=helpers)
        labels = {
            frame
            for stack in self.folded("--group", "tree", "profile.wick") for frame in stack[:2]
        }
        self.assertTrue(any(label.replace("_", " ").startswith("cc1plus a.cc") for label in labels),
                        labels)


@slow
@optimised_only
class Runtimes(Stacks):
    def test_node(self):
        need("node")
        self.wick("record", "-F", 1999, "--", "node", PROGRAMS / "runtimes/mixed.js")
        stacks = self.folded("--no-inline", "--annotate", "profile.wick")
        check_roots(self, stacks, 0.97, entry_frame(shutil.which("node")).__eq__)
        self.assertGreater(share_of(stacks, lambda stack: any("fibonacci" in f for f in stack)),
                           0.02)

    def test_java(self):
        need("java", "javac")
        classes = build_with("runtimes/Mixed.java", "javac", "-d", "{}")
        stacks = self.stacks_of("java", "-cp", classes, "Mixed", rate=999, annotate=True)
        check_roots(self, stacks, 0.97, entry_frame(shutil.which("java")).__eq__)

    def test_rust(self):
        need("rustc")
        program = build_with("runtimes/mixed.rs", "rustc", "-O", "-o", "{}")
        check_roots(self, self.stacks_of(program, annotate=True), 0.99)

    def test_a_debug_build_of_zig_at_every_instruction(self):
        need("zig")
        cache = ROOT / "build/cache/zig"
        program = build_with("runtimes/mixed.zig", "zig", "build-exe", "-femit-bin={}",
                             "--cache-dir", cache, "--global-cache-dir", cache)
        self.command(WICK.parent / "unit-stepping", program)

    def go(self, *flags, options=(), cgo=False):
        need("go")
        program = build_with("runtimes/mixed.go", "go", "build", *flags, "-o", "{}",
                             env={"CGO_ENABLED": str(int(cgo)), "CC": "gcc"})
        stacks = self.stacks_of(program, annotate=True, options=options)
        if int(self.command("go", "env", "GOVERSION").stdout.split(".")[1]) < 21:
            # These keep no frame there, so they can have no caller but a wrong one.
            frameless = {"runtime.systemstack", "runtime.asmcgocall"}
            for stack in [stack for stack in stacks if frameless & set(stack[:-1])]:
                self.assertTrue(stack[1] == "[truncated]" and stack[2] in frameless, stack)
                del stacks[stack]
        roots = {f"runtime.{name}" for name in ("goexit", "mstart", "rt0_go", "mcall", "morestack")}
        check_roots(self, stacks, 0.99, lambda frame: frame.removesuffix(".abi0") in roots)
        callers = {stack[stack.index("main.leaf") - 1] for stack in stacks if "main.leaf" in stack}
        self.assertEqual(callers - {"[truncated]"}, {"main.middle"})

    def test_go(self):
        self.go()

    def test_go_as_a_pie_from_an_external_linker(self):
        self.go("-buildmode=pie", "-ldflags=-s -w -linkmode=external -extldflags=-fuse-ld=lld",
                cgo=True)

    def test_stripped_go_with_perf_events(self):
        self.go("-ldflags=-s -w", options=("--backend", "perf"))
