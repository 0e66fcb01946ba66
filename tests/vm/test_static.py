"""The static binary needs nothing of the machine that it runs on."""

import re
from pathlib import Path

import guest
from events import under
from harness import ROOT, Scenario, compile_program, run

LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}


class StaticFile(Scenario):
    def test_is_one_small_stripped_file(self):
        for architecture in ("x86_64", "aarch64"):
            with self.subTest(architecture):
                path = ROOT / f"build/static-{architecture}/wick"
                self.assertLessEqual(path.stat().st_size, 9_000_000)
                layout = self.command("readelf", "--wide", "--segments", "--sections", path).stdout
                self.assertIn(".text", layout)
                for part in ("INTERP", "DYNAMIC", ".symtab", ".debug_"):
                    self.assertNotIn(part, layout)


@guest.in_guests()
class BareMachine(guest.GuestScenario):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        compiler = f"{cls.architecture}-linux-gnu-gcc"
        loader = LOADERS[cls.architecture]
        found = {path: run(compiler, f"-print-file-name={Path(path).name}").decode().strip()
                 for path in (loader, "/lib/libc.so.6")}
        return {**found, "/bin/preloaded": compile_program("preloaded.c", compiler=compiler),
                "/bin/spinner": guest.guest_program(cls.architecture, "named_spinner.c",
                                                    "-DNAME=spin", name="spinner")}

    def test_its_library_is_preloaded_without_root(self):
        self.sh("sysctl -w kernel.perf_event_paranoid=2")
        self.sh("wick record -e leaks -o /tmp/heap.wick sh -c true", user="user", status=125)
        self.sh("wick record -e leaks -o /tmp/heap.wick /bin/preloaded guest", user="user")
        stacks = self.guest_folded("/tmp/heap.wick")
        self.assertEqual([under(stacks, *frames, "keep", "malloc") for frames in (
            ["_start", "main", "under_large_frame"], ["in_thread"], ["_start", "as_child"])],
            [2**20, 2 * 2**20, 2 * 2**20 + 2**9 + 2**10])

    def test_every_ebpf_program_loads(self):
        sources = "".join(path.read_text() for path in (ROOT / "src/capture/bpf/kernel").iterdir())
        programs = set(re.findall(r'^SEC\(".*"\)\nint (\w+)', sources, re.M))
        self.assertIn("on_counter", programs)
        pid = self.start("spinner 600000")
        loaded = set()
        for events in (["wall", "lock", "heap", "io"],
                       ["cpu", "tracepoint:sched:sched_switch", "kprobe:do_exit"]):
            symbols = self.sh(f"wick record --backend bpf -F 99 -p {pid} -e {' -e '.join(events)} "
                              "-- sh -c 'sleep 1; tail -n 5000 /proc/kallsyms'").stdout
            loaded.update(re.findall(r"bpf_prog_[0-9a-f]+_(\w+)", symbols))
        self.assertEqual(programs - loaded, set())

    def test_records_and_draws(self):
        self.sh("wick record -o flame.svg -o profile.wick -- "
                "sh -c 'head -c 2000000 /dev/zero | md5sum'")
        info = self.guest_info()
        self.assertEqual((info["backend"], info["architecture"]), ("bpf", self.architecture))
        self.assertIn("md5sum", {stack[0] for stack in self.guest_folded()})
        self.assertIn("md5sum", self.sh("cat flame.svg").stdout)
        self.assertEqual(self.folded(self.fetch("profile.wick")), self.guest_folded())
