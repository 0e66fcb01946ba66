"""The limits of docs/limits.md, under caps on memory, CPU time and the stack."""

import gzip
import json
import lzma
import subprocess

import perf_file as pf
from addresses import AddressScenario, functions
from bounded import bounded
from harness import Scenario, optimised_only, run, slow
from pictures import BrowserScenario
from pprof_file import PprofFile
from terminal import TerminalScenario

DEPTH = 100_000
MIB = 1 << 20
OUTPUTS = ["wick", "folded", "svg", "html", "pprof", "speedscope", "firefox"]


def pprof(depth):
    made = PprofFile(("samples", "count"))
    made.sample([made.location("f")] * depth, [1])
    return made.bytes()


def speedscope(depth, kind="sampled"):
    events = [{"type": step, "frame": 0, "at": at} for at, step in enumerate("OC")]
    profile = {"samples": [[0] * depth], "weights": [1]} if kind == "sampled" else {
        "events": [events[0]] * depth + [events[1]] * depth}
    return json.dumps({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "shared": {"frames": [{"name": "f"}]},
        "profiles": [{"type": kind, "unit": "none", "startValue": 0, "endValue": 1, **profile}]})


def cpuprofile(depth):
    nodes = [{"id": id, "callFrame": {"functionName": "f" if id else "(root)"},
              "children": [id + 1][:depth - id]} for id in range(depth + 1)]
    return json.dumps({"nodes": nodes, "startTime": 0, "endTime": 2, "samples": [depth],
                       "timeDeltas": [1]})


def perf_script(depth):
    return "app 1 1.0: 1 cpu-clock:\n" + "\t10 f+0x1 (/app)\n" * depth + "\n"


# One stack of the function f, in each format that can hold one past the limit.
DEEP = {
    "folded": lambda depth: ";".join("f" * depth) + " 1\n",
    "perf script": perf_script,
    "bcc": lambda depth: "    f\n" * depth + "    -                app (1)\n        1\n\n",
    "bpftrace": lambda depth: "@[\n" + "    f+1\n" * depth + "]: 1\n",
    "dtrace": lambda depth: "\n" + "              app`f+0x1\n" * depth + "                1\n",
    "pprof": pprof,
    "speedscope": speedscope,
    "speedscope's events": lambda depth: speedscope(depth, "evented"),
    "cpuprofile": cpuprofile,
}


def zstd(data):
    return run("zstd", stdin=data)


class Bounded(Scenario):
    def run_bounded(self, *arguments, **options):
        return self.command(*bounded(), *arguments, **options)

    def assert_refused(self, content, *words, megabytes=128):
        done = self.command(*bounded(megabytes), "export", self.write("in", content), status=1)
        for word in ("limit", *words):
            self.assertIn(word, done.stderr.replace(",", ""))


@optimised_only
class Depth(Bounded, TerminalScenario):
    def test_each_importer_takes_the_limit_and_refuses_more(self):
        for name, make in DEEP.items():
            with self.subTest(name):
                self.write("in", make(DEPTH))
                stack, = self.run_bounded("export", "in").stdout.splitlines()
                self.assertEqual(stack.count("f"), DEPTH)
                self.assert_refused(make(DEPTH + 1), "100000")

    @slow
    def test_every_exporter_and_query_takes_the_deepest_stack(self):
        deep = self.write("deep", perf_script(DEPTH) + perf_script(1))
        for kind in OUTPUTS:
            with self.subTest(kind):
                self.run_bounded("export", deep, "-f", kind, "-o", kind)
        for kind in ("wick", "pprof", "speedscope"):
            self.assertEqual(max(map(len, self.folded(kind, "--group", "all"))), DEPTH)
        for command in (["report"], ["info"], ["collapse"], ["flamegraph"], ["diff", "wick"],
                        ["flamegraph", "--flamechart"], ["flamegraph", "--reverse"],
                        ["export", "--reverse"], ["export", "--focus", "f", "--hide", "g"],
                        ["export", "--group", "tree", "wick"], ["diff", "-o", "d.html", "wick"],
                        ["diff", "-o", "d.svg", "wick"], ["difffolded", "wick"]):
            with self.subTest(command):
                self.run_bounded(*command, deep)

    def test_every_view_takes_the_deepest_stack(self):
        self.write("deep", perf_script(DEPTH) + perf_script(1).replace("1.0", "2.0"))
        terminal = self.terminal(" ".join(map(str, [*bounded(), "deep"])))
        terminal.expect("app")
        for keys in (["End", "Enter", "Escape"], ["/", "f", "Enter", "n"], ["r", "r", "R", "R"],
                     ["2", "3", "Enter", "4", "5", "End", "6", "1"], ["]", "b", "]", "v"]):
            terminal.keys(*keys)
            terminal.expect(without="working")
        terminal.quit()

    @slow
    def test_a_chain_of_processes(self):
        made = pf.PerfFile()
        forks = [made.sideband(7, made.pack("IIIIQ", pid + 1, pid, pid + 1, pid, pid), pid, pid)
                 for pid in range(1, DEPTH)]
        made.data = b"".join([made.comm(0, "sh"), *forks, made.sample(DEPTH, [], tid=DEPTH)])
        self.write("in", made.file())
        for kind in OUTPUTS:
            with self.subTest(kind):
                self.run_bounded("export", "in", "in", "--group", "tree", "-f", kind, "-o", kind)

    def test_inlined_frames_cannot_multiply_a_deep_stack(self):
        made = PprofFile(("samples", "count"))
        made.sample([made.location(*"f" * 1000)] * DEPTH, [1])
        self.assert_refused(made.bytes(), "inlined")


@slow
@optimised_only
class DepthInBrowser(BrowserScenario):
    def test_the_page_takes_the_deepest_stack(self):
        self.wick("export", self.write("deep", perf_script(DEPTH)), "-o", "deep.html")
        self.browser.open(self.dir / "deep.html")
        self.browser.settle()
        self.assertIn("100", self.search("^f$"))


@optimised_only
class Size(Bounded):
    def test_a_line_may_be_as_long_as_the_limit(self):
        line = "main;" + "x" * (16 * MIB - len("main; 1")) + " 1\n"
        self.write("in", "a;b 1\n" * 3 + line)
        self.assertEqual(len(self.run_bounded("export", "in").stdout), len("a;b 3\n" + line))

    def test_a_longer_line_is_refused_in_each_text_format(self):
        for name in ("folded", "perf script", "bcc", "bpftrace", "dtrace"):
            with self.subTest(name):
                self.assert_refused(DEEP[name](2) * 30_000 + "x" * (16 * MIB + 1), "line", "16")

    def test_input_without_an_end_of_line_is_not_read_to_its_end(self):
        self.assertIn("unknown format", self.run_bounded("info", "/dev/zero", status=1).stderr)
        endless = self.spawn("sh", "-c", "yes 'a;b' | tr -d '\\n'", stdout=subprocess.PIPE)
        done = subprocess.run([*bounded(128), "info", "-"], stdin=endless.stdout, text=True,
                              capture_output=True)
        self.assertIn("limit", done.stderr)

    def test_nesting(self):
        for name in ("speedscope", "cpuprofile"):
            for opening, closing in (("[", "]"), ('{"a":', "}")):
                def nested(depth):
                    return f'{DEEP[name](1)[:-1]}, "more": {opening * depth}1{closing * depth}}}'
                with self.subTest(name + opening):
                    self.run_bounded("export", self.write("in", nested(2000)))
                    self.assert_refused(nested(1_000_000), "2048")

    def test_nesting_in_wick_json(self):
        self.command("git", "init", "-q")
        self.write("wick.json", '{"benchmarks": ' + "[" * 500_000)
        self.assertIn("wick.json", self.run_bounded("bench", "run", status=1).stderr)

    @slow
    def test_compressed_input_that_expands_without_end(self):
        starts = {"text": (b"a;b 1\n" * 20_000, b"#" * 1023 + b"\n"),
                  "JSON": (speedscope(1)[:-1].encode(), b" "), "pprof": (pprof(1), b"\x48\x01")}
        packers = {"zstd": zstd, "xz": lambda data: lzma.compress(data, preset=1),
                   "gzip twice": gzip.compress}
        for packer, pack in packers.items():
            for name, (start, filler) in starts.items():
                with self.subTest(f"{name} in {packer}"):
                    bomb = pack(start) + pack(filler * (4 * MIB // len(filler))) * 2000
                    self.assert_refused(gzip.compress(bomb, 1) if "twice" in packer else bomb,
                                        "expands", megabytes=640)

    def test_layers_and_windows_of_compression(self):
        text = b"a;b 1\n"
        for pack in (gzip.compress, lzma.compress, zstd):
            self.assertEqual(self.folded(self.write("in", zstd(pack(text)))), {("a", "b"): 1})
            self.assert_refused(zstd(zstd(pack(text))), "twice")
        # A frame that declares a window of 4 GiB, and holds the text as it is.
        block = (len(text) << 3 | 1).to_bytes(3, "little") + text
        self.assert_refused(b"\x28\xb5\x2f\xfd\0" + bytes([(32 - 10) << 3]) + block, "2 GiB")

    def test_a_document_past_the_limit_is_refused_unread(self):
        for name in ("speedscope", "cpuprofile"):
            with open(self.write("in", DEEP[name](1)), "ab") as file:
                file.truncate(2 << 30)
            self.assertIn("1.00 GiB", self.command(*bounded(64), "info", "in", status=1).stderr)

    def test_events(self):
        self.assert_refused("".join(f"app 1 1.0: 1 e{i}:\n\t10 f (/app)\n\n" for i in range(4097)),
                            "4096")

    def test_running_out_of_memory_is_an_error_like_any_other(self):
        self.write("in", "".join(f"main;f{i};g{i} 1\n" for i in range(400_000)))
        for megabytes in (8, 16, 32, 64):
            done = self.command(*bounded(megabytes), "export", "in", "-o", "out.html", status=1)
            self.assertIn("memory", done.stderr)


@optimised_only
class Names(AddressScenario):
    def test_a_deeply_nested_symbol_overflows_no_stack(self):
        symbols = ["_Z1f" + "P" * 4000 + "i", "_Z1f" + "I1a" * 1000 + "E" * 1000 + "v",
                   "_Z" + "Z" * 4000, "_R" + "Nv" * 2000, "_RINv1a1b" + "R" * 4000 + "uE",
                   "_Z1fIX" + "ng" * 2000 + "Li1EEEv"]
        self.write("deep.s", "".join(f".type {name},%function\n{name}: nop\n.size {name},.-{name}\n"
                                     for name in symbols))
        self.command("gcc", "-shared", "-nostdlib", "deep.s", "-o", "deep.so")
        addresses = [code[0] for code in functions(self.dir / "deep.so").values()]
        names = self.names(self.dir / "deep.so", addresses)
        self.assertEqual(len(names), len(symbols))
        self.assertIn(("f",), names)
