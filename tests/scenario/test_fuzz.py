"""Every fuzz target passes on its seeds, and on each input that once made it fail."""

import sys

from harness import ROOT, WICK, Scenario, need

sys.path.insert(0, str(ROOT / "tests/fuzz"))

import seeds  # noqa: E402


class Replay(Scenario):
    def replay(self, target):
        if target == "ctf":
            need("perf")
        seeds.write_seeds(target, self.dir)
        inputs = sorted(self.dir.iterdir())
        done = self.command(WICK.with_name("fuzz-replay"), target, *inputs,
                            env=seeds.environment(target))
        self.assertIn(str(inputs[-1]), done.stderr)

    def test_every_kept_input_belongs_to_a_target(self):
        kept = {path.name for path in seeds.FINDINGS.iterdir() if path.is_dir()}
        self.assertLessEqual(kept, set(seeds.SEEDS))


for name in seeds.SEEDS:
    setattr(Replay, f"test_{name}", lambda self, name=name: self.replay(name))
