"""The Trace Event format: V8's samples, and durations that are drawn by their nesting."""

import gzip
import json
import random
from collections import Counter

from bounded import bounded
from harness import CORPUS, FIXTURES, need, need_corpus, parse_folded, slow, weight_of
from imported import Imported

SAMPLES, DURATIONS, FRAMES = (FIXTURES / f"trace/{name}.json"
                              for name in ("samples", "durations", "frames"))


def whole(name, start, length, **more):
    return {"ph": "X", "name": name, "ts": start, "dur": length, **more}


def edge(phase, name, time):
    return {"ph": phase, "ts": time, **({"name": name} if name else {})}


class Traces(Imported):
    def microseconds(self, events, *options):
        path = self.write("trace", json.dumps(events)) if isinstance(events, list) else events
        return {";".join(stack): weight / 1000
                for stack, weight in self.folded(path, "--weight", "value", *options).items()}


class Samples(Traces):
    def setUp(self):
        super().setUp()
        self.listed = json.loads(SAMPLES.read_text())["traceEvents"]
        self.expected = {"main": 300, "main;parse": 1400, "(anonymous worker.js:7)": 50}

    def test_chunks_belong_to_the_thread_that_started_their_profile(self):
        self.assertEqual(self.microseconds(SAMPLES), self.expected)
        self.assertEqual(self.microseconds(SAMPLES, "--only-tid", "6"),
                         {"(anonymous worker.js:7)": 50})
        self.assertEqual(self.microseconds(SAMPLES, "--from", "1ms"), {"main;parse": 1400})
        self.assertLessEqual({("main", "file:///app.js", 1), ("main", "file:///app.js", 4)},
                             self.frames(SAMPLES))

    def test_a_bare_array_in_any_order(self):
        self.assertEqual(self.microseconds(self.listed[::-1]), self.expected)

    def test_ids_that_were_written_as_floats(self):
        self.listed[0].update(pid=5.0, tid=5.0)
        self.assertEqual(self.microseconds(self.listed, "--only-tid", "5"),
                         {"main": 300, "main;parse": 1400})

    def test_a_trace_that_lost_its_start(self):
        self.assertEqual(self.microseconds(self.listed[4:]), {"[truncated];parse": 1400})
        self.assertIn("lacks functions", self.problems("trace"))

    def test_two_profilers_of_one_thread_count_its_time_once(self):
        again = [{**event, "id": "0x7"} for event in self.listed if event["id"] == "0x1"]
        self.assertEqual(self.microseconds(self.listed + again), self.expected)

    def test_the_old_layout_and_samples_with_stack_frames(self):
        self.assertEqual(self.microseconds(FRAMES), {"old": 7})
        self.assertEqual(self.folded(FRAMES, "--event", "samples"),
                         {("outer", "inner"): 2, ("outer",): 1})

    def test_devtools_metadata_may_be_longer_than_the_head(self):
        trace = {"metadata": {"source": "DevTools", "maps": "x" * 5_000_000},
                 "traceEvents": self.listed}
        packed = gzip.compress(json.dumps(trace, indent=1).encode(), 1)
        self.assertEqual(self.folded("-", stdin=packed), self.folded(SAMPLES))

    def test_the_public_traces(self):
        need_corpus()
        stacks = self.folded(CORPUS / "more/Trace-20230603T221323.json", "--weight", "samples")
        self.assertEqual(weight_of(stacks), 1600)
        self.assertEqual(sum(self.microseconds(CORPUS / "more/trace-array.json").values()), 14)

    def test_node_with_a_worker(self):
        need("node")
        self.write("app.js", """
            const {Worker, isMainThread} = require('worker_threads');
            const busy = () => process.cpuUsage().user;
            function spin() { for (const end = busy() + 1e5; busy() < end;); }
            function inMain() { spin(); new Worker(__filename); }
            function inWorker() { spin(); }
            isMainThread ? inMain() : inWorker();""")
        self.command("node", "--cpu-prof", "--trace-event-categories",
                     "disabled-by-default-v8.cpu_profiler", "app.js")
        events = json.loads((self.dir / "node_trace.1.log").read_text())["traceEvents"]
        tids = {event["tid"] for event in events if event["name"] == "Profile"}
        found = [{name for stack in self.folded("node_trace.1.log", "--only-tid", tid)
                  for name in stack} & {"inMain", "inWorker"} for tid in tids]
        self.assertCountEqual(found, [{"inMain"}, {"inWorker"}])


class Durations(Traces):
    def test_nesting_tasks_and_details(self):
        self.assertEqual(self.microseconds(DURATIONS),
                         {"main;build": 4, "main;build;parse": 4, "main;build;link": 2,
                          "stream_7;copy": 2})
        self.assertIn("main;build;parse café.h",
                      self.microseconds(DURATIONS, "--event", "time-detail"))
        self.assertEqual({stack.split(";")[0] for stack in
                          self.microseconds(DURATIONS, "--group", "process")}, {"make-1", "GPU"})

    def test_random_trees_come_back_from_any_order(self):
        chance = random.Random(19)

        def grow(path, start, end, tid):
            """Strictly inside its parent, so that the order of the file decides nothing."""
            if chance.random() < 0.5:
                events.append(whole(path[-1], start, end - start, tid=tid))
            else:
                events.extend({**edge(phase, path[-1], time), "tid": tid}
                              for phase, time in (("B", start), ("E", end)))
            cuts = sorted(chance.sample(range(start + 1, end), min(6, end - start - 1) // 2 * 2))
            expected[";".join(path)] += end - start - sum(cuts[1::2]) + sum(cuts[::2])
            for inner in zip(cuts[::2], cuts[1::2]):
                grow(path + [chance.choice("abc")], *inner, tid)

        events, expected = [], Counter()
        for tid in range(1, 8):
            grow(["a"], -500 * tid, 3000, tid)
        chance.shuffle(events)
        self.assertEqual(self.microseconds(events), expected)
        self.assertEqual(self.info("trace")["problems"], [])

    def test_equal_times_nest_as_the_writer_orders_its_events(self):
        outer_first = [whole("a", 0, 9), whole("b", 1, 5), whole("c", 1, 5)]
        for events in outer_first, outer_first[::-1]:
            self.assertEqual(self.microseconds(events), {"a": 4, "a;b;c": 5})

    def test_the_headers_of_newer_clang(self):
        def header(name, start, end):
            return [{**edge("b", "Source", start), "id": 0, "args": {"detail": name}},
                    {**edge("e", "Source", end), "id": 0}]

        events = [*header("b.h", 20, 50), *header("a.h", 10, 70), whole("Frontend", 0, 100)]
        self.assertEqual(self.microseconds(events, "--event", "time-detail"),
                         {"Frontend": 40, "Frontend;Source a.h": 30,
                          "Frontend;Source a.h;Source b.h": 30})

    def test_overlaps(self):
        rounded = [whole("a", 0, 100), whole("b", 50, 51), whole("c", 100, 100)]
        self.assertEqual(self.microseconds(rounded), {"a": 50, "a;b": 50, "c": 100})
        self.assertEqual(self.problems("trace"), "[]")
        self.assertEqual(self.microseconds([whole("a", 0, 100), whole("b", 90, 50)]),
                         {"a": 90, "b": 50})
        self.assertIn("1 of the durations overlaps", self.problems("trace"))

    def test_begins_and_ends_that_lack_their_partners(self):
        events = [edge("E", "early", 0), edge("B", "a", 1), edge("B", "b", 2), edge("E", "lost", 3),
                  edge("E", "b", 4), whole("c", 5, 2)]
        self.assertEqual(self.microseconds(events), {"a": 2, "a;b": 2, "a;c": 2})
        events = [edge("B", "a", 1), edge("E", "end", 2), edge("B", "b", 3), edge("E", "end", 5)]
        self.assertEqual(self.microseconds(events), {"a": 1, "b": 2})

    def test_every_cut_is_told(self):
        text = DURATIONS.read_bytes().rstrip()
        for size in range(text.index(b'"mark"'), len(text), 7):
            found = self.info(self.write("cut", text[:size]))
            between_events = text[:size].rstrip(b", \n").endswith((b"}", b'h"}}'))
            self.assertTrue(found["truncated"] or
                            between_events and "no closing bracket" in str(found["problems"]), size)

    def test_a_tail_of_nuls_is_a_cut(self):
        path = self.write("cut", DURATIONS.read_bytes().rstrip(b"]\n") + bytes(99))
        self.assertTrue(self.info(path)["truncated"])
        self.assertEqual(self.folded(path), self.folded(DURATIONS))

    def test_memory_does_not_grow_with_the_text(self):
        event = json.dumps(whole("a", 0, 1, args={"snapshot": "x" * 100_000}))
        path = self.write("long", "[" + ",".join([event] * 600) + "]")
        stacks = parse_folded(self.command(*bounded(megabytes=40), "export", path).stdout)
        self.assertEqual(stacks, {("a",) * 600: 1000})

    def test_refusals(self):
        good = json.dumps(whole("a", 0, 1))
        for content, message in (
                ("[" + f"{good},\n" * 9000 + ' {"ph": "X", "ts": x}]', "line 9001, column 20"),
                (f"[{good} {good}]", "',' is missing"), (f"[{good}] [", "more text follows"),
                ([{"ph": "X", "dur": 1}], 'has no "ts"'), ([whole("a", 1e16, 1)], "out of range"),
                ([{"ph": "b", "ts": 1}], "neither samples nor durations"),
                ({"traceEvents": []}, "holds no samples"),
                ([edge("B", "a", time) for time in range(100_002)], "limit of 100000")):
            self.assertIn(message, self.refusal(content))

    @slow
    def test_clang(self):
        need("clang++")
        self.write("a.cc", "#include <vector>\nint first(std::vector<int> v) { return v[0]; }\n")
        self.command("clang++", "-ftime-trace", "-c", "a.cc")
        events = json.loads((self.dir / "a.json").read_text())["traceEvents"]
        stacks = self.microseconds(self.dir / "a.json")
        for name in "ExecuteCompiler", "Frontend":
            ours = sum(weight for stack, weight in stacks.items() if name in stack.split(";"))
            theirs = sum(event["dur"] for event in events if event["name"] == name)
            self.assertAlmostEqual(ours, theirs, delta=5)
        self.assertFalse([stack for stack in stacks if "Total" in stack])
