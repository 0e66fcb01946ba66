"""The unwinder's exact paths, on each kernel and architecture."""

import shlex
import subprocess
from pathlib import Path

import guest
from bare_paths import (BUSYBOX_WORK, DEEP_THREADS, NO_TABLES, busybox_arguments, check_misled,
                        check_shapes, with_names)
from exact_paths import (check_disarmed_stack, check_hard_places, check_known_shares,
                         check_other_stacks, check_roots, entry_frame, own_paths)
from harness import ROOT, cached_build, compile_program, share_of, weight_of

SIGNED = "-mbranch-protection=standard"
COMPILER = "aarch64-linux-gnu-gcc"
RATE = 499
LEAF_PLACES = [("main", "calls_leaves", "leaf"), ("main", "calls_leaves", "leaf_without_rows"),
               ("main", "waits_for_signal", "interrupted_leaf", "outer_handler", "leaf")]


def stepper():
    """tests/unit/stepping.c for aarch64, linked against the static build's engine."""
    build, sysroot, cmocka = ROOT / "build/static-aarch64", *(guest.CACHE / f"{name}-aarch64/usr"
                                                              for name in ("sysroot", "cmocka"))
    sources = [ROOT / "tests" / name
               for name in ("unit/stepping.c", "support/own_stack.c", "support/unit.c")]
    libraries = sorted(sysroot.glob("lib/aarch64-linux-gnu/lib*.a"))
    command = [COMPILER, "-O1", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/tests",
               f"-I{cmocka}/include",
               "-idirafter", sysroot / "include", *sources, "-Wl,--gc-sections,--start-group",
               build / "libwick-engine.a", *libraries, "-Wl,--end-group", "-lm",
               next(cmocka.rglob("libcmocka.so.0"))]
    key = [command, *(path.read_bytes() for path in (*sources, build / "wick"))]
    return cached_build("stepping", key,
                        lambda output: subprocess.run([*command, "-o", output], check=True))


def arm_libraries():
    """By their paths in the guest."""
    def find(name):
        return Path(subprocess.check_output([COMPILER, f"-print-file-name={name}"],
                                            text=True).strip())
    paths = [*map(find, ("ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6")),
             next((guest.CACHE / "cmocka-aarch64").rglob("libcmocka.so.0"))]
    return {f"/lib/{path.name}": path for path in paths}


class Unwinding(guest.GuestScenario):
    cpus = guest.STEADY
    programs = {"hard_places": ("hard_places.c",), "known_shares": ("known_shares.c",),
                "other_stacks": ("other_stacks.c",), "large_frames": ("large_frames.c",)}

    @classmethod
    def files(cls):
        return [guest.guest_program(cls.architecture, *build, name=name)
                for name, build in cls.programs.items()]

    def stacks_of(self, command, options="", rate=RATE):
        self.sh(f"wick record -F {rate} {options} -- {command}")
        return self.guest_folded("--no-inline profile.wick")

    def test_known_times_show_within_three_points(self):
        # Long, since starting and ending a process take a tenth of a second here.
        check_known_shares(self, self.stacks_of("known_shares 5000"))

    def test_hard_places(self):
        # The emulated CPU takes milliseconds to copy each of the deep stacks.
        check_hard_places(self, self.stacks_of("hard_places 240", rate=113))

    def test_hard_places_with_perf_events(self):
        check_hard_places(self, self.stacks_of("hard_places 80", "--backend perf"),
                          privileged=False)

    def test_other_stacks_never_give_a_wrong_caller(self):
        stacks = self.stacks_of("other_stacks 150")
        check_other_stacks(self, stacks)
        self.assertEqual({stack[1] for stack in stacks if "on_signal_stack" in stack}, {"_start"})

    def test_a_signal_stack_that_disarms_itself(self):
        check_disarmed_stack(self, self.stacks_of("other_stacks 2000 disarm", rate=53))

    def test_no_frame_is_too_large(self):
        stacks = self.stacks_of("large_frames 400", rate=53)
        paths = {stack[-3:] for stack in stacks if stack[-2:] == ("huge", "spin")}
        self.assertEqual(paths, {("main", "huge", "spin"), ("in_thread", "huge", "spin")})

    def test_a_large_stripped_program_from_its_first_instruction_to_its_last(self):
        self.sh("seq 12000 | sed 's/./f&;/g; s/;$/ 1/' >stacks.folded")
        self.stacks_of("wick export stacks.folded -o flame.svg")
        root = entry_frame(ROOT / f"build/static-{self.architecture}/wick")
        check_roots(self, self.guest_folded("--annotate profile.wick"), 0.99, root.__eq__)


@guest.in_guests("6.1-x86_64", "6.12-x86_64")
class X86(Unwinding):
    pass


@guest.in_guests("6.1-aarch64")
class Arm(Unwinding):
    programs = {**Unwinding.programs,
                "signed": ("hard_places.c", SIGNED),
                "signed_leaves": ("hard_places.c", "-mbranch-protection=pac-ret+leaf+b-key"),
                "signed_records": ("known_shares.c", SIGNED, "-fno-omit-frame-pointer",
                                   "-mno-omit-leaf-frame-pointer", *NO_TABLES),
                "link_register": ("link_register.c", SIGNED),
                "every_edge": ("every_edge.c", SIGNED)}

    @classmethod
    def files(cls):
        dynamic = [compile_program(*build, compiler=COMPILER, name=name) for name, build in {
            "with_plugins": ("hard_places.c", "-DLOADS_PLUGINS"),
            "plugin": ("named_spinner.c", "-DNAME=plugin", "-shared", "-fPIC")}.items()]
        programs = [*super().files(), *dynamic, stepper()]
        return {**{f"/bin/{path.name}": path for path in programs}, **arm_libraries()}

    def test_every_instruction(self):
        for command in ("", "every_edge"):
            with self.subTest(command):
                self.assertRegex(self.sh(f"timeout 200 stepping {command}").stdout,
                                 r"\d+ steps, 0 wrong")

    def test_shared_libraries_and_a_plugin(self):
        stacks = self.stacks_of("with_plugins 80 /bin/plugin")
        # This C library is stripped, so the frame in which a thread starts has no name.
        root, = {stack[1] for stack in stacks if stack[3:4] == ("in_thread",)}
        self.assertRegex(root, r"^libc\.so\.6\+")
        named = {tuple("thread_start" if frame == root else frame for frame in stack): weight
                 for stack, weight in stacks.items()}
        check_hard_places(self, named, ["plugin"])

    def test_signed_return_addresses(self):
        self.assertIn("paca", self.sh("cat /proc/cpuinfo").stdout)
        check_hard_places(self, self.stacks_of("signed 80"))
        check_hard_places(self, self.stacks_of("signed_leaves 80", "--backend perf"),
                          privileged=False)

    def test_signed_frame_records_stand_in_for_tables(self):
        check_known_shares(self, self.stacks_of("signed_records 5000"))

    def test_a_caller_that_is_only_in_the_link_register(self):
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.stacks_of("link_register 300", f"--backend {backend}")
                found = own_paths(self, stacks, LEAF_PLACES)
                for path in LEAF_PLACES:
                    self.assertGreater(found.get(path, 0), 0.1 * weight_of(stacks), found)
                self.assertLess(share_of(stacks, lambda stack: "[truncated]" in stack), 0.01,
                                stacks)

    def test_cycles(self):
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.stacks_of("known_shares 5000", f"-e cycles --backend {backend}")
                event, = self.guest_info()["events"]
                self.assertEqual(event["name"], "cycles")
                # QEMU counts a cycle each nanosecond.
                self.assertAlmostEqual(event["weight"] / 5e9, 1, delta=0.1)
                check_known_shares(self, stacks)


del Unwinding


def with_musl(source, name, *flags):
    """For aarch64, and without tables."""
    musl = guest.CACHE / "musl-aarch64/usr"
    libraries = musl / "lib/aarch64-linux-musl"
    start = libraries / ("crt1.o" if "-static" in flags else "Scrt1.o")
    return compile_program(source, *NO_TABLES, DEEP_THREADS, "-nostdinc", "-nostdlib",
                           f"-I{musl}/include/aarch64-linux-musl", f"-L{libraries}", start, *flags,
                           "-Wl,--dynamic-linker=/lib/ld-musl-aarch64.so.1", "-Wl,--start-group",
                           "-lc", "-lgcc", "-Wl,--end-group", compiler=COMPILER, name=name)


@guest.in_guests("6.1-aarch64")
class ArmWithoutTables(guest.GuestScenario):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        programs = [with_musl("hard_places.c", "hard_places", "-static"),
                    with_musl("bare_shapes.c", "stripped", "-s"),
                    with_musl("bare_shapes.c", "bare_shapes", "-static")]
        loader = next((guest.CACHE / "musl-aarch64").rglob("libc.so"))
        return {**{f"/bin/{path.name}": path for path in programs},
                "/lib/ld-musl-aarch64.so.1": loader, "/lib/libc.so": loader}

    def stacks_of(self, command, options="", rate=RATE):
        self.sh(f"wick record -F {rate} {options} -- {command}")
        return self.guest_folded("--no-inline profile.wick")

    def test_static_musl(self):
        # A process's first frame is the one that musl's entry point jumps to.
        root = "libc_start_main_stage2"
        stacks = {tuple("_start" if frame == root else frame for frame in stack): weight
                  for stack, weight in self.stacks_of("hard_places 240", rate=113).items()}
        check_hard_places(self, stacks)

    def test_dynamic_musl_stripped(self):
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.stacks_of("stripped 150", f"--backend {backend}")
                named = with_musl("bare_shapes.c", "named")
                check_shapes(self, with_names(stacks, "stripped", named))

    def test_a_wrong_row_cuts_the_stack(self):
        check_misled(self, self.stacks_of("bare_shapes 400 direct"))

    def test_busybox(self):
        root = entry_frame(next((guest.CACHE / "busybox-aarch64").rglob("bin/busybox")))
        for applet in BUSYBOX_WORK:
            with self.subTest(applet):
                self.stacks_of(shlex.join(["busybox", *busybox_arguments(applet, 6000)]))
                check_roots(self, self.guest_folded("--annotate profile.wick"), 0.99, root.__eq__)
