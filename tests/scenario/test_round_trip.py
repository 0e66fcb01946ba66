"""Every unit and every name survives every export, and its way back."""

import json
import random
from decimal import Decimal

from harness import Scenario

NANOSECONDS = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
UNITS = [*NANOSECONDS, "bytes", "samples", "events", "count", "cycles", "µJ"]
PIECES = ["main", "#", "# ", "a b", "f(int, char)", "<T>", "&amp;", "\"", "'", "\\", "描", "🔥",
          "_Z3foov",
          "7", "0x1f", "%s", "@plt", "->", "[", ":", "\t", ".", "é", "`", "{", "-",
          "::h0123456789abcdef"]
ROUNDS = 25


def make_name(generator):
    return "".join(generator.choices(PIECES, k=generator.randrange(1, 4))).strip() or "f"


def make_profile(generator, units):
    """{(event, unit, task, stack): weight}"""
    samples = {}
    for number, unit in enumerate(units):
        event, decimals = f"{make_name(generator)} {number}", generator.choice([0, 0, 3])
        for _ in range(generator.randrange(1, 8)):
            task = generator.choice(["", make_name(generator)])
            stack = tuple(make_name(generator) for _ in range(generator.randrange(1, 5)))
            samples[event, unit, task,
                    stack] = Decimal(generator.randrange(1, 10**6)) / 10**decimals
    return samples


def as_speedscope(samples):
    names = sorted({name for *_, stack in samples for name in stack})
    profiles = [{"type": "sampled", "unit": "none", "weights": [float(weight)],
                 "samples": [[names.index(name) for name in stack]],
                 "wick": {"event": event, "unit": unit, "thread": task, "tid": 7 if task else 0}}
                for (event, unit, task, stack), weight in samples.items()]
    return json.dumps({"shared": {"frames": [{"name": name} for name in names]},
                       "profiles": profiles})


def from_speedscope(text):
    document, samples = json.loads(text, parse_float=Decimal), {}
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        own = profile["wick"]
        for stack, weight in zip(profile["samples"], profile["weights"]):
            key = own["event"], own["unit"], own["thread"], tuple(names[index] for index in stack)
            samples[key] = samples.get(key, 0) + weight
    return samples


def in_nanoseconds(samples):
    """A time may come back in another unit, but never as another amount."""
    return {(event, "time" if unit in NANOSECONDS else unit, task, stack):
            weight * NANOSECONDS.get(unit, 1) for (event, unit, task, stack),
            weight in samples.items()}


class RoundTrip(Scenario):
    def export(self, content, to):
        return self.wick("export", "-", "-f", to, stdin=content, binary=True).stdout

    def test_formats_that_hold_events(self):
        for seed in range(ROUNDS):
            generator = random.Random(seed)
            samples = make_profile(generator, generator.sample(UNITS, 3))
            for to in ("wick", "pprof", "speedscope", "firefox"):
                with self.subTest(seed=seed, to=to):
                    back = self.export(self.export(as_speedscope(samples), to), "speedscope")
                    self.assertEqual(in_nanoseconds(from_speedscope(back)), in_nanoseconds(samples))

    def test_folded_stacks(self):
        for seed in range(ROUNDS):
            samples = make_profile(random.Random(seed), ["samples"])
            expected = {}
            for (_, _, task, stack), weight in samples.items():
                path = (task.replace(" ", "_"), *stack) if task else stack
                path = tuple(name.replace(";", ":") for name in path)
                expected["samples", "samples", "", path] = weight
            with self.subTest(seed=seed):
                folded = self.export(as_speedscope(samples), "folded")
                back = self.wick("export", "-", "-f", "speedscope", "--input-format", "folded",
                                 stdin=folded)
                self.assertEqual(from_speedscope(back.stdout), expected)

    def test_a_task_that_starts_like_a_comment(self):
        text = " # 1;f 2\n #worker 3\n#worker;main 5\nsh;main 7\n"
        done = self.wick("export", "-", stdin="# of run;step 12\n#made by hand\n" + text)
        self.assertEqual((done.stdout, done.stderr), (text, ""))

    def test_names_that_all_end_in_a_number(self):
        samples = {("samples", "samples", "", ("main", f"worker {n}")): 10 * n for n in (1, 2)}
        folded = self.export(as_speedscope(samples), "folded")
        self.assertEqual(from_speedscope(self.export(folded, "speedscope")), samples)

    def test_other_apps_are_told_that_a_time_is_one(self):
        for unit, size in NANOSECONDS.items():
            source = as_speedscope({("wait", unit, "", ("f",)): 250})
            profile, = json.loads(self.export(source, "speedscope"))["profiles"]
            self.assertEqual((profile["unit"], profile["weights"]), (unit, [250]))
            samples = json.loads(self.export(source, "firefox"))["threads"][0]["samples"]
            self.assertEqual((samples["weightType"], samples["weight"]),
                             ("tracing-ms", [250 * size / 10**6]))

    def test_an_unknown_speedscope_unit_is_plain_counts_with_a_note(self):
        profiles = [{"type": "sampled", "unit": unit, "samples": [[0]], "weights": [5]}
                    for unit in ("cycles", "none")]
        info = self.info("-", stdin=json.dumps({"shared": {"frames": [{"name": "f"}]},
                                                "profiles": profiles}))
        self.assertEqual([(event["name"], event["unit"],
                           event["weight"]) for event in info["events"]],
                         [("cycles", "count", 5), ("samples", "samples", 5)])
        self.assertIn("plain counts", str(info["problems"]))
