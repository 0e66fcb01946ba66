"""The static binary needs nothing of the machine that it runs on."""

import re

import guest
from harness import ROOT, Scenario


class StaticFile(Scenario):
    def test_is_one_small_stripped_file(self):
        for architecture in ("x86_64", "aarch64"):
            with self.subTest(architecture):
                path = ROOT / f"build/static-{architecture}/wick"
                self.assertLessEqual(path.stat().st_size, 8_000_000)
                layout = self.command("readelf", "--wide", "--segments", "--sections", path).stdout
                self.assertIn(".text", layout)
                for part in ("INTERP", "DYNAMIC", ".symtab", ".debug_"):
                    self.assertNotIn(part, layout)


@guest.in_guests()
class BareMachine(guest.GuestScenario):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        return [guest.guest_program(cls.architecture, "named_spinner.c", "-DNAME=spin",
                                    name="spinner")]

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
