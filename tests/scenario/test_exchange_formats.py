"""pprof, speedscope, .cpuprofile and Firefox JSON, and the corpus of those and of perf.data."""

import csv
import gzip
import json
import random
import re
import unittest
from collections import Counter
from decimal import Decimal

import perf_file as pf
from browser import Browser
from harness import (CORPUS, FIXTURES, ROOT, Scenario, compile_program, need, need_corpus,
                     optimised_only, parse_folded, share_of, slow, wait_until, weight_of)
from pprof_file import PprofFile

SPEEDSCOPE = ROOT / "build/extras/node_modules/speedscope/dist/release/index.html"
SCHEMA = "https://www.speedscope.app/file-format-schema.json"
NAMES = ["main", "a b", "std::map<int, T>::at", "f(int)", 'say "</script>"', "back\\slash", "日本語",
         "main.(*T).run", "[truncated]", "_ZN1a1bEv"]


class Exchange(Scenario):
    def text_stacks(self, *arguments, **options):
        return {";".join(stack): weight
                for stack, weight in self.folded(*arguments, **options).items()}

    def events(self, path):
        found = json.loads(self.wick("info", "--json", path).stdout, parse_float=Decimal)
        return [(event["name"], event["unit"], event["weight"]) for event in found["events"]]

    def refusal(self, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        return self.wick("info", self.write("bad", content), status=1).stderr

    def two_events(self):
        """perf.data with kernel and user frames, two threads, two events, and a build id."""
        made = pf.PerfFile(names=("cpu-clock", "misses"))
        made.add_build_id("/absent/app", bytes(range(1, 21)))
        made.data = made.kernel() + b"".join(
            made.comm(0, name, tid) + made.mmap(1, 0x10000, "/absent/app", tid)
            for tid, name in ((1, "first"), (2, "second")))
        made.data += (made.sample(10**6, [pf.KERNEL, pf.WORK, pf.USER, 0x10010], 3000000,
                                  misc=pf.IN_KERNEL)
                      + made.sample(3 * 10**6, [pf.USER, 0x10020, 0x10011], 1000001, tid=2)
                      + made.sample(4 * 10**6, [pf.USER, 0x10020], 7, event=1))
        self.wick("export", self.write("perf.data", made.file()), "-o", "two.wick", "--kallsyms",
                  self.write("kallsyms", pf.KALLSYMS))
        return "two.wick"


class Corpus(Exchange):
    def rows(self, folder):
        need_corpus()
        with open(CORPUS / "MANIFEST.tsv") as manifest:
            rows = [row for row in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
                    if row["path"].startswith(folder + "/")]
        self.assertEqual(len(rows), len(list((CORPUS / folder).iterdir())))
        return rows

    @staticmethod
    def named_totals(row):
        return [(name, int(total)) for name, _, total in
                (part.rpartition("=") for part in row["total_weight"].split("; ")) if name]

    def test_perf_data(self):
        for row in self.rows("perf-data"):
            with self.subTest(row["path"]):
                info = self.info(CORPUS / row["path"])
                sampled = [event for event in info["events"] if event["samples"]]
                self.assertEqual(sum(e["samples"] for e in sampled), int(row["sample_count"]))
                if row["total_weight"] != "-":
                    self.assertCountEqual([(e["name"], e["weight"]) for e in sampled],
                                          self.named_totals(row))
                self.assertEqual(info["truncated"], "trailing bytes" in row["remarks"])
                self.assertNotIn("skipped", str(info["problems"]))

    def test_pprof(self):
        for row in self.rows("pprof"):
            with self.subTest(row["path"]):
                events = self.info(CORPUS / row["path"])["events"]
                self.assertEqual([(event["name"], event["weight"]) for event in events],
                                 [(name.split("/")[0], n) for name, n in self.named_totals(row)])
                self.assertEqual({event["samples"] for event in events}, {int(row["sample_count"])})

    def test_speedscope_and_cpuprofile(self):
        for row in self.rows("speedscope") + self.rows("cpuprofile"):
            with self.subTest(row["path"]):
                if "invalid" in row["remarks"]:
                    self.assertRegex(self.wick("info", CORPUS / row["path"], status=1).stderr,
                                     r"line \d+, column \d+, the events end while frame \d is|"
                                     r"line \d+, column \d+, frame \d is closed")
                    continue
                event, = self.info(CORPUS / row["path"])["events"]
                total, _, unit = row["total_weight"].partition(" ")
                factor = 1000 if unit == "us" else 10**9 if "seconds" in row["remarks"] else 1
                if total != "-":
                    self.assertEqual(event["weight"], Decimal(total) * factor)
                    self.assertEqual(event["unit"] == "nanoseconds", factor > 1)
                if row["sample_count"] != "-":
                    self.assertEqual(event["samples"], int(row["sample_count"]))


def firefox_tracks(document):
    """{name: (weight type, {stack: weight})}, after checking that the tables hold together."""
    shared = document["shared"]
    tables = [value for value in shared.values() if isinstance(value, dict)]
    tables += [thread[key] for thread in document["threads"] for key in ("samples", "markers")]
    for table in tables:
        assert {len(v) for v in table.values() if isinstance(v, list)} == {table["length"]}, table
    frames, functions = shared["frameTable"], shared["funcTable"]
    for column, rows in ((frames["lib"], document["libs"]),
                         (frames["category"], document["meta"]["categories"]),
                         (functions["resource"], shared["resourceTable"]["name"]),
                         (functions["source"], shared["sources"]["filename"])):
        assert all(index is None or -1 <= index < len(rows) for index in column), column
    paths = []
    for frame, offset in zip(shared["stackTable"]["frame"], shared["stackTable"]["prefixOffset"]):
        name = shared["stringArray"][functions["name"][frames["func"][frame]]]
        paths.append((paths[-offset] if offset else ()) + (name,))
    tracks = {}
    for thread in document["threads"]:
        samples, stacks = thread["samples"], Counter()
        assert samples["time"] == sorted(samples["time"])
        for stack, weight in zip(samples["stack"], samples["weight"]):
            stacks[() if stack is None else paths[stack]] += weight
        tracks[thread["name"]] = (samples["weightType"], dict(stacks))
    assert len({thread["tid"] for thread in document["threads"]}) == len(tracks)
    return tracks


class RoundTrips(Exchange):
    def test_random_stacks_and_weights_survive_every_format(self):
        for seed in range(8):
            chance = random.Random(seed)
            digits, scale = chance.choice([(3, 0), (17, 0), (6, 2), (16, 9)])
            text = "".join(
                ";".join(chance.choices(NAMES, k=chance.choice([1, 2, 5, 300])))
                + f" {Decimal(chance.randrange(1, 10**digits)).scaleb(-scale):f}\n"
                for _ in range(chance.randint(1, 80)))
            self.write("in.folded", text)
            for name in ("out.pb.gz", "out.speedscope.json", "out.firefox.json"):
                self.wick("export", "in.folded", "-o", name)
            with self.subTest(seed=seed):
                for name in ("out.pb.gz", "out.speedscope.json"):
                    self.assertEqual(self.folded(name), parse_folded(text))
                    self.assertEqual(self.events(name), self.events("in.folded"))
                written = (self.dir / "out.firefox.json").read_text()
                track, = firefox_tracks(json.loads(written, parse_float=Decimal)).values()
                self.assertEqual(track, ("samples", parse_folded(text)))

    def test_events_and_threads_survive(self):
        source = self.two_events()
        for name in ("out.pb.gz", "out.speedscope.json"):
            self.wick("export", source, "-o", name)
            self.assertEqual(self.events(name), self.events(source))
            self.assertEqual([event["samples"] for event in self.info(name)["events"]], [2, 1])
            for event in ("cpu-clock", "misses"):
                options = ("--event", event, "--group", "thread")
                self.assertEqual(self.folded(name, *options), self.folded(source, *options))
        self.assertEqual(self.folded("out.pb.gz", "--annotate"), self.folded(source, "--annotate"))

    def test_root_frames_are_kept_or_replaced_but_never_doubled(self):
        source = self.two_events()
        for name in ("out.wick", "out.pb.gz", "out.speedscope.json"):
            for shape in (["--group", "thread"], ["--group", "process", "--reverse"]):
                self.wick("export", source, *shape, "-o", name)
                self.wick("export", name, "-o", "again.wick")
                self.assertEqual(self.folded("again.wick"), self.folded(source, *shape))
            self.wick("export", source, "--group", "thread", "-o", name)
            for group in ("all", "comm", "thread"):
                self.wick("export", name, "--group", group, "-o", "again.wick")
                expected = self.folded(source, "--group", group)
                self.assertEqual(self.folded(name, "--group", group), expected)
                self.assertEqual(self.folded("again.wick"),
                                 self.folded(source) if group == "all" else expected)
        self.assertEqual(self.folded(source, "out.wick"),
                         {**self.folded(source), **self.folded("out.wick")})

    def test_a_total_past_63_bits_is_kept_or_refused(self):
        self.write("in.folded", f"a {2**64 - 2}\nb 1\n")
        self.wick("export", "in.folded", "-o", "out.speedscope.json")
        self.assertEqual(self.text_stacks("out.speedscope.json"), {"a": 2**64 - 2, "b": 1})
        self.assertIn("too large for pprof",
                      self.wick("export", "in.folded", "-o", "out.pb.gz", status=1).stderr)
        self.assertFalse((self.dir / "out.pb.gz").exists())

    def test_firefox_has_units_times_libraries_and_categories(self):
        written = self.wick("export", self.two_events(), "-f", "firefox").stdout
        document = json.loads(written, parse_float=Decimal)
        self.assertEqual(firefox_tracks(document), {
            "cpu-clock: first 1": ("tracing-ms", {("app+0x10", "work"): 3}),
            "cpu-clock: second 2": ("tracing-ms", {("app+0x10", "app+0x20"): Decimal("1.000001")}),
            "misses: first 1": ("samples", {("app+0x20",): 7})})
        self.assertEqual([thread["samples"]["time"] for thread in document["threads"]],
                         [[0], [2], [3]])
        app, = (library for library in document["libs"] if library["name"] == "app")
        self.assertEqual((app["codeId"], app["breakpadId"]),
                         (bytes(range(1, 21)).hex(), "0403020106050807090A0B0C0D0E0F100"))
        categories = document["meta"]["categories"]
        self.assertIn("grey", [category["color"] for category in categories])
        used = {categories[i]["name"] for i in document["shared"]["frameTable"]["category"]}
        self.assertEqual(used, {"User", "Kernel"})

    def test_any_changed_byte_gives_a_profile_or_a_message(self):
        chance = random.Random(4)
        for folder in ("perf-data", "pprof", "speedscope", "cpuprofile"):
            for seed in sorted((FIXTURES / folder).iterdir()):
                self.assertEqual(self.info(seed)["format"], folder)
                for _ in range(8):
                    data = bytearray(seed.read_bytes())
                    data[chance.randrange(len(data))] = chance.choice(b'\0\x7f\xff9"]')
                    done = self.wick("export", self.write("changed", data), status=None)
                    self.assertTrue(done.returncode == 0 or done.returncode == 1 and done.stderr)


class Pprof(Exchange):
    def test_inlined_lines_bare_addresses_and_mangled_names(self):
        made = PprofFile(("delay", "milliseconds"), ("objects", "count"))
        library = made.mapping("/absent/libz.so.1", 0x7000000, 0x3000)
        main = made.location("inner", "outer", "main")
        made.sample([made.location(mapping=library, address=0x7000010), main], [2, 0])
        made.sample([made.location(address=0xabc), made.location("_ZN1a1bEi")], [3, 1])
        self.write("in", gzip.compress(made.bytes()))
        self.assertEqual(self.events("in"),
                         [("delay", "nanoseconds", 5000000), ("objects", "count", 1)])
        self.assertEqual(self.text_stacks("in", "--annotate", "--event", "delay"), {
            "main;outer_[i];inner_[i];libz.so.1+0x3010": 2000000, "a::b;0xabc": 3000000})

    def test_addresses_are_named_with_symbols(self):
        program = compile_program("two_callers.c", "-O0")
        spin = int(re.search(r"(\w+) t spin\n", self.command("nm", program).stdout)[1], 16)
        build_id = re.search(r"Build ID: (\w+)", self.command("readelf", "-n", program).stdout)[1]
        made = PprofFile(("samples", "count"))
        mapping = made.mapping("/absent/two_callers", 0x501000, 0x1000, build_id)
        made.sample([made.location(mapping=mapping, address=0x500004 + spin)], [9])
        self.assertEqual(self.text_stacks(self.write("in", made.bytes()), "--symbols",
                                          program.parent), {"spin": 9})

    def test_labels_give_threads_and_times(self):
        made = PprofFile(("cpu", "nanoseconds"))
        work = made.location("work")
        made.sample([work], [5], thread_name="late", tid=8, pid=7, timestamp_ns=9 * 10**9)
        made.sample([work], [3], thread="early", tid=7, pid=7, timestamp_ns=7 * 10**9)
        self.write("in", made.bytes())
        self.assertEqual(self.text_stacks("in", "--to", "1s"), {"early;work": 3})
        self.assertEqual(self.text_stacks("in", "--only-tid", "8"), {"late;work": 5})

    def test_bad_profiles_say_what_is_wrong(self):
        def profile(locations, values):
            made = PprofFile(("cpu", "nanoseconds"))
            work = made.location("work")
            made.sample([location or work for location in locations], values)
            return made.bytes()

        self.assertIn("location is missing", self.refusal(profile([5], [1])))
        self.assertIn("one value for each", self.refusal(profile([0], [1, 2])))
        self.assertIn("limit of 100000", self.refusal(profile([0] * 100001, [1])))
        self.assertIn("cut short", self.refusal(profile([0], [1])[:-2]))

    @slow
    @optimised_only
    def test_go_tool_pprof_reads_what_wick_writes(self):
        need("go")

        def pprof(*options):
            return self.command("go", "tool", "pprof", *options, "out.pb.gz",
                                env={"CGO_ENABLED": "0", "PPROF_TMPDIR": str(self.dir)}).stdout

        self.wick("export", self.two_events(), "-o", "out.pb.gz")
        raw = pprof("-raw")
        self.assertIn("cpu-clock/nanoseconds[dflt] misses/events", raw)
        self.assertIn("/absent/app " + bytes(range(1, 21)).hex(), raw)
        top = pprof("-top", "-unit=ns")
        self.assertIn("of 4000001ns total", top)
        self.assertRegex(top, r"3000000ns .* work\n")
        self.assertRegex(top, r" 0 .* 4000001ns .* app\+0x10\n")
        self.assertIn("accounting for 1000001ns",
                      pprof("-top", "-unit=ns", "-tagfocus=thread=second"))
        self.assertIn("of 7events total", pprof("-top", "-sample_index=misses"))

        made = PprofFile(("samples", "count"))
        made.sample([made.location("std::vector<int>::at", "main")], [4])
        self.wick("export", self.write("in", made.bytes()), "-o", "out.pb.gz")
        self.assertRegex(pprof("-traces"), r"4 +std::vector<int>::at \(inline\)\n +main\n")


def speedscope(*profiles):
    return {"$schema": SCHEMA, "shared": {"frames": [{"name": name} for name in "abc"]},
            "profiles": [{"name": f"p{i}", "startValue": 0, "endValue": 9, **profile}
                         for i, profile in enumerate(profiles)]}


def sampled(unit, samples, weights):
    return {"type": "sampled", "unit": unit, "samples": samples, "weights": weights}


def evented(unit, *events):
    return {"type": "evented", "unit": unit,
            "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]}


class Speedscope(Exchange):
    def test_units_become_events_and_profiles_threads(self):
        self.write("in", json.dumps(speedscope(
            sampled("milliseconds", [[0, 1]], [1.5]), sampled("bytes", [[2]], [4096]),
            sampled("microseconds", [[0]], [2e-2]), sampled("none", [[0], [1]], [0.25, 3]))))
        self.assertEqual(self.events("in"), [("time", "nanoseconds", 1500020),
                                             ("bytes", "bytes", 4096),
                                             ("samples", "samples", Decimal("3.25"))])
        self.assertEqual(self.text_stacks("in"), {"p0;a;b": 1500000, "p2;a": 20})

    def test_rounding_to_nanoseconds_keeps_the_total(self):
        self.write("in", json.dumps(speedscope(sampled("seconds", [[0]] * 300, [1 / 3] * 300))))
        self.assertEqual(self.text_stacks("in"), {"a": 100 * 10**9})

    def test_events_have_times_and_gaps_weigh_nothing(self):
        self.write("in", json.dumps(speedscope(evented(
            "seconds", ("O", 0, 1), ("O", 1, 2), ("C", 1, 4), ("C", 0, 4), ("O", 2, 8),
            ("C", 2, 9)))))
        self.assertEqual(self.text_stacks("in"), {"a": 10**9, "a;b": 2 * 10**9, "c": 10**9})
        self.assertEqual(self.text_stacks("in", "--from", "5s"), {"c": 10**9})

    def test_files_as_people_save_them(self):
        document = speedscope(sampled("none", [[0, 1]], [3]))
        text = json.dumps(document, indent=2, sort_keys=True)
        del document["$schema"]
        for data in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"),
                     gzip.compress(text.encode()), f"\n\n{text}\n\0\0", json.dumps(document)):
            self.assertEqual(self.text_stacks("-", stdin=data), {"a;b": 3})

    def test_bad_files_say_what_is_wrong(self):
        good = json.dumps(speedscope(sampled("none", [[0, 1]], [3])))
        for content, message in (
                (speedscope(sampled("none", [[7]], [1])), "frame 7 is not among the 3"),
                (speedscope(sampled("none", [[0]], [-1])), "a weight is negative"),
                (speedscope(sampled("none", [[0]], [1e30])), "too large"),
                (speedscope(sampled("none", [[0], [1]], [1])), "fewer weights"),
                (speedscope(sampled("none", [[0]], [1, 1])), "more weights"),
                (speedscope(sampled("none", [[0]], ["1"])), "a number is missing"),
                (speedscope(sampled(None, [[0]], [1])), "has no unit"),
                (speedscope(sampled("none", [[0] * 100001], [1])), "limit of 100000"),
                (speedscope(evented("none", ("O", 0, 2), ("C", 0, 1))), "earlier than"),
                (speedscope(evented("none", ("O", 0, 1), ("C", 1, 2))), "not the innermost"),
                (speedscope(evented("none", ("O", 0, 1))), "still open"),
                (speedscope(), "there is no profile"),
                (good[:-9], "cut short"),
                (good + "\n" + good, "line 2, column 1, more text follows"),
                (good.replace("[0, 1]", "[0 1]"), "a comma is missing"),
                (good.replace("[3]", "[" * 100000), "limit of 2048")):
            with self.subTest(message):
                self.assertIn(message, self.refusal(content))

    @slow
    @optimised_only
    def test_the_real_app_shows_what_wick_writes(self):
        if not SPEEDSCOPE.exists():
            raise unittest.SkipTest("needs speedscope")
        self.wick("export", self.two_events(), "-o", "out.speedscope.json")
        with Browser() as browser:
            def rows(expected):
                def shown():
                    return browser.evaluate("return Array.from(document.querySelectorAll('tr'), "
                                            "row => row.innerText.split(/\\s+/).join(' ').trim())")
                wait_until(lambda: set(expected) <= set(shown()), shown)

            browser.open(SPEEDSCOPE)
            chooser = wait_until(lambda: browser.request(
                "POST", "/elements", {"using": "css selector", "value": "input[type=file]"}),
                "the app to start")
            browser.request("POST", f"/element/{next(iter(chooser[0].values()))}/value",
                            {"text": str(self.dir / "out.speedscope.json")})
            wait_until(lambda: "cpu-clock: first 1" in browser.text("body"), "the file to load")
            browser.keys("3")
            rows(["3.00ms (100%) 3.00ms (100%) work", "3.00ms (100%) 0.00ns (<0.01%) app+0x10"])
            browser.keys("n")
            wait_until(lambda: "(2/" in browser.text("body"), "the second profile")
            browser.keys("n")
            rows(["7 (100%) 7 (100%) app+0x20"])


def node(number, name, children=(), line=0, **more):
    call = {"functionName": name, "url": "file:///app/main.js" * (line > 0), "lineNumber": line - 1}
    return {"id": number, "callFrame": call, "children": list(children), **more}


class Cpuprofile(Exchange):
    NODES = [node(1, "(root)", [2, 4]), node(2, "", [3], 5), node(3, "work", [], 9, hitCount=6),
             node(4, "(garbage collector)", hitCount=1)]
    WORK = "(anonymous main.js:5);work"

    def stacks(self, **document):
        return self.text_stacks("-", stdin=json.dumps(document))

    def test_samples_out_of_order_have_no_negative_weight(self):
        profile = {"nodes": self.NODES, "startTime": 100, "samples": [3, 3, 4, 3],
                   "timeDeltas": [10, 30, -5, 25]}
        expected = {self.WORK: 35000, "(garbage collector)": 25000}
        self.assertEqual(self.stacks(**profile), expected)
        self.assertEqual(self.stacks(profile=profile), expected)

    def test_hit_counts_serve_where_there_are_no_samples(self):
        self.assertEqual(self.stacks(nodes=self.NODES), {self.WORK: 6, "(garbage collector)": 1})

    def test_the_old_layout(self):
        head = {"functionName": "(root)", "id": 1, "children": [
            {"functionName": "a", "id": 2, "children": [{"functionName": "b", "id": 3}]}]}
        self.assertEqual(self.stacks(head=head, startTime=5, samples=[2, 3, 3],
                                     timestamps=[5400000, 5400010, 5400040]),
                         {"a": 20000, "a;b": 40000})
        self.assertEqual(self.stacks(head=head, startTime=5, samples=[2, 3],
                                     timestamps=[5400000, 5400010, 5400040]),
                         {"a": 10000, "a;b": 30000})

    def test_bad_files_say_what_is_wrong(self):
        loop = [node(1, "a", [2]), node(2, "b", [1])]
        for nodes, samples, message in ((self.NODES, [9], "there is no node 9"),
                                        (self.NODES, [3, 3], "fewer times"),
                                        (self.NODES * 2, [3], "two nodes have the id 1"),
                                        (loop, [1], "form a loop")):
            self.assertIn(message,
                          self.refusal({"nodes": nodes, "samples": samples, "timeDeltas": [1]}))

    @optimised_only
    def test_a_profile_from_node(self):
        need("node")
        script = self.write("main.js", """
            function spin() {
                const started = process.cpuUsage();
                while (process.cpuUsage(started).user < 400000) for (let i = 0; i < 1e6; i++);
            }
            (function outer() { spin(); })();""")
        self.command("node", "--cpu-prof", "--cpu-prof-name=in", script)
        document = json.loads((self.dir / "in").read_text())
        stacks = self.folded("in")
        self.assertAlmostEqual(weight_of(stacks), sum(document["timeDeltas"]) * 1000, delta=10**7)
        self.assertGreater(share_of(stacks, lambda stack: "outer" in stack), 0.3)
