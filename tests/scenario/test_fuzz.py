"""Every fuzz target passes on its seeds, and on each input that once made it fail."""

import re
import sys

from harness import ROOT, WICK, Scenario, need

sys.path.insert(0, str(ROOT / "tests/fuzz"))

import seeds  # noqa: E402

# A fuzzer whose seeds are all refused would get no further than the first error.
ACCEPTED = {"any_format": {"folded"}, "ctf": {"ctf"}, "json_profiles": {"speedscope", "cpuprofile"},
            "perf_data": {"perf-data"}, "perf_script": {"perf-script"}, "pprof": {"pprof"},
            "printed_stacks": {"bcc", "bpftrace", "dtrace", "stacks"},
            "backtraces": {"backtraces"}, "wick_file": {"wick"}, "jfr": {"jfr"},
            "trace": {"trace"}, "firefox": {"firefox"}, "split_dwarf": {"seed.dwo", "seed.dwp"},
            "runtime_file": {"CPython 3.9", "CPython 3.11.1", "CPython 3.14.1 free-threaded",
                             "CPython 3.99.1 free-threaded, unread"},
            "v8": {f"{name} (a.js) in {kind}, line {line}"
                   for line, name in enumerate("abcd", 1) for kind in ("old", "new")},
            "hotspot": {f"p.A.run:7 p.A.outer:7 p.A.inner:8 in {release} on {machine}"
                        for release in (11, 17, 21, 25) for machine in (62, 183)},
            "python": {f"f (a.py) in 3.{version}, line 8"
                       for version in (9, 10, 11, 12, 13, "13t", 14, "14t")}}


class Replay(Scenario):
    def replay(self, target):
        if target == "ctf":
            need("perf")
        seeds.write_seeds(target, self.dir)
        inputs = sorted(self.dir.iterdir())
        said = self.command(WICK.with_name("fuzz-replay"), target, *inputs,
                            env={**seeds.environment(target), "WICK_FUZZ_VERBOSE": "1"}).stderr
        self.assertIn(str(inputs[-1]), said)
        self.assertLessEqual(ACCEPTED.get(target, set()), set(re.findall("accepted as (.*)", said)))

    def test_every_kept_input_belongs_to_a_target(self):
        kept = {path.name for path in seeds.FINDINGS.iterdir() if path.is_dir()}
        self.assertLessEqual(kept, set(seeds.SEEDS))


for name in seeds.SEEDS:
    setattr(Replay, f"test_{name}", lambda self, name=name: self.replay(name))
