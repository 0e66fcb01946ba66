"""Files that a released wick wrote still open whole. The samples are never written again."""

from harness import FIXTURES, Scenario, parse_folded


class FirstVersion(Scenario):
    """`sh -c './stages; sleep 0.02'`, with three events."""

    PATH = FIXTURES / "wick/version-1.wick"

    def test_its_events_and_problems(self):
        info = self.info(self.PATH)
        self.assertEqual((info["backend"], info["duration_ns"], info["truncated"]),
                         ("bpf", 196901025, False))
        self.assertEqual(
            [(event["name"], event["unit"], event["samples"], event["weight"], event["complete"])
             for event in info["events"]],
            [("cpu", "nanoseconds", 31, 31031031, 31),
             ("off-cpu", "nanoseconds", 32, 339138952, 32),
             ("page-faults", "events", 177, 177, 177)])
        self.assertIn("dash", info["problems"][0]["what"])

    def test_its_stacks_and_processes(self):
        for event in ("cpu", "off-cpu"):
            self.assertEqual(
                self.folded(self.PATH, "--event", event, "--group", "tree", "--weight", "value",
                            "--annotate"),
                parse_folded(self.PATH.with_suffix(f".{event}.folded").read_text()))

    def test_with_the_reasons_for_waiting_hidden_no_share_of_waiting_is_claimed(self):
        report = ("report", self.PATH, "--event", "off-cpu")
        self.assertIn("of the waiting is", self.wick(*report).stdout)
        self.assertNotIn("of the waiting is", self.wick(*report, "--hide", r"^\[sleeping").stdout)

    def test_its_times_threads_and_cpus(self):
        stages = (self.PATH, "--focus", "^(parse|emit)$", "--hide", "^_|main")
        self.assertEqual(self.folded(*stages, "--to", "100ms", "--group", "thread"),
                         {("stages-30195/30195", "parse"): 13})
        self.assertEqual(self.folded(*stages, "--group", "cpu"),
                         {("cpu-1", "parse"): 18, ("cpu-1", "emit"): 9})
