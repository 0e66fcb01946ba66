"""Text that is no profile is refused, with what it is; and --input-format overrides that."""

import json
import struct

from harness import CORPUS, FIXTURES, ROOT, Scenario, need, need_corpus

ROWS = range(1, 40)


def lines(template, heading=""):
    return heading + "".join(template.format(n=n, big=n * 4099) + "\n" for n in ROWS)


FOREIGN = {
    "indented JSON": json.dumps({"sizes": [{"name": "a", "of": [1, 2]}] * 9}, indent=2),
    "JSON list": json.dumps([["a", "b", 7]] * 9, indent=4),
    "CSV": lines("item{n}, shelf, {n}", "name, place, count\n"),
    "CSV with semicolons": lines("Ann;Lee;Room {n}", "first;last;room\n"),
    "TSV": lines("item{n}\t{big}"),
    "log": lines("2024-05-01 12:00:{n:02} INFO served request {big}"),
    "log with semicolons": lines("2024-05-01 12:00:{n:02};INFO;served request {big}"),
    "log in colour": lines("\033[1;32mINFO\033[0m served request {big}"),
    "log with fields": lines("served /a; status 200; bytes {big}"),
    "progress": lines("epoch {n} loss 0.{big}"),
    "numbers": lines("{n} {big} 0.5"),
    "columns": lines("worker-{n:<8} {big:>18} idle"),
    "settings": lines("limit{n} = {big}"),
    "YAML": lines("limit{n}: {big}"),
    "GC log": lines("{n}.{big:03}: [GC (Allocation Failure) {big}K->12K, 0.01 secs]"),
    "trace-cmd": lines("   bash-{big}  [001]  100.{big:06}: sched_wakeup: comm=a pid={n}"),
    "strace": lines("{big} 100.{big:06} read(3, \"\", 1) = {n}"),
    "assembly": lines("\tadd r{n}, r2\n\tdec r1"),
    "objdump": lines("  40{big:04x}:\t48 89 e5 \tmov %rsp,%rbp"),
    "Makefile": lines("a{n}.o: a{n}.c\n\tcc -c a{n}.c\n"),
    "word list": lines("apple\npear\n{n}"),
    "subtitles": lines("{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\nHello there\n"),
    "Markdown": lines("  `make`\n  {n}\n"),
    "table of events": lines("bash             {big}   1   0 /bin/ls", "PCOMM PID PPID RET ARGS\n"),
    "Java exception": lines("\tat com.example.Kiln.fire(Kiln.java:{n})", "java.lang.Error: x\n"),
    "quoted tool": lines("Line {n} of prose") * 3 + "Attaching 1 probe...\n@[\n  f+1\n]: 3\n",
}

NAMED = [
    ("# callgrind format\nevents: Ir\nfn=main\n16 20\n", "callgrind"),
    ("desc: I1 cache: 32768 B\ncmd: ./a\nevents: Ir Dr\nfl=a.c\nfn=main\n1 20 3\n", "cachegrind"),
    ("version: 1\ncreator: xdebug 3.2\ncmd: a.php\n", "callgrind"),
    ("desc: (none)\ncmd: ./a\ntime_unit: i\n#-----------\nsnapshot=0\n", "massif.*ms_print"),
    ('{"dhatFileVersion":2\n,"mode":"heap"\n', "DHAT"),
    ("v 10400 3\nX ./a\nI 1000 7d09db\n", "heaptrack_print"),
    ("heap profile:   2:   64 [   5:   80] @ heapprofile\n", "gperftools.*pprof -proto"),
    (struct.pack("<8Q", 0, 3, 0, 10000, 0, 0, 1, 0), "gperftools.*pprof -proto"),
    ("heap profile: 2: 64 [5: 80] @ heap/1048576\n", "without debug=1"),
    ("goroutine profile: total 4\n", "without debug=1"),
    ("--- mutex:\ncycles/second=1000\n", "without debug=1"),
    ("v8-version,10,2,154,26,-node.26,0\nshared-library,/a,0x1,0x2,0\n", "V8.*--cpu-prof"),
    ("Weight\tSelf Weight\t\tSymbol Name\n2.0 s 100.0%\t0 s\t \ta (1)\n", "Instruments"),
    ('<?xml version="1.0"?>\n<trace-query-result>\n', "Instruments.*xctrace"),
    ("Function Stack,CPU Time:Self,Module\nTotal,0,[Unknown]\n", "VTune.*collapse-vtune"),
    ("# tracer: nop\n#\n  bash-1 [001] d..2. 1.000001: sched_wakeup: pid=2\n", "ftrace"),
    ("# To display the perf.data header info\n", "perf report"),
    ("# HELP up Whether it is\n# TYPE up gauge\nup 1\n", "Prometheus"),
    ('{\n  "threadDump": {\n    "processId": "7",\n', "Java thread dump.*-format=plain"),
    (b"\x12\x04\x3a\x00\x3a\x00\x0a\x04\x12\x02\x12\x00", "binary data in an unknown format"),
    ("a;b 1\ra;c 2\r", "CR alone"),
    ("a;b 1\na;c 2\n".encode("utf-16-le"), "byte-order mark"),
]


class ForeignText(Scenario):
    def refusal(self, content):
        path = content if hasattr(content, "exists") else self.write("input", content)
        done = self.wick("export", path, status=1)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def test_other_text_is_refused_with_its_first_line(self):
        for name, text in FOREIGN.items():
            with self.subTest(name):
                self.assertIn("in an unknown format, which starts", self.refusal(text))
                self.wick("collapse", stdin=text, status=1)

    def test_the_projects_own_files_are_no_profiles(self):
        paths = [*ROOT.glob("docs/*.md"), *ROOT.glob("src/format/b*/*"), *ROOT.glob("tools/*/*")]
        self.assertGreater(len(paths), 30)
        for path in paths:
            with self.subTest(path.name):
                self.refusal(path)

    def test_unusual_folded_stacks_are_not_refused(self):
        for stack in ("ThreadId(1)-main; kiln::fire:src/a.rs:{n}; kiln::cool",
                      'process 7:"python kiln ' + "-v " * 20 + '";<module> (a.py:{n});f (a.py:2)',
                      "<main> - /a.rb:{n};block (2 levels) in fire - /a.rb:9",
                      "<module> (a.py:{n})",
                      "1234;0x{big:x};0x40", "SELECT a, b FROM t WHERE c = {n};IO:DataFileRead"):
            with self.subTest(stack):
                info = self.info("-", stdin=lines(stack + " 2"))
                self.assertEqual((info["format"], info["events"][0]["weight"]), ("folded", 78))

    def test_known_formats_are_named(self):
        for content, said in NAMED:
            with self.subTest(said):
                self.assertRegex(self.refusal(content), said)

    def test_valgrinds_own_files_are_named(self):
        need("valgrind")
        for tool, said in (("callgrind", "callgrind"), ("massif", "massif"), ("dhat", "DHAT")):
            self.command("valgrind", "-q", f"--tool={tool}", f"--{tool}-out-file=out", "true")
            self.assertIn(f"output of {said}", self.refusal(self.dir / "out"))

    def test_public_files_are_named(self):
        need_corpus()
        for name in ("callgrind.example.log", "heaptrack.test_sysroot.raw"):
            self.assertIn(f"output of {name.split('.')[0]}", self.refusal(CORPUS / "more" / name))

    def test_partly_folded_text_is_counted_and_the_remedy_works(self):
        path = self.write("mixed", lines("Job number {n} starts.") + "a;b 3\na;c 4\n")
        self.assertRegex(self.refusal(path), "2 good and 39 bad lines.*--input-format folded")
        for command in ("export", "collapse"):
            done = self.wick(command, "--input-format", "folded", path)
            self.assertEqual(done.stdout, "a;b 3\na;c 4\n")
            self.assertIn("skipped 39 lines", done.stderr)
        self.assertEqual(self.info("--input-format", "folded", path)["events"][0]["weight"], 7)
        self.assertIn("7 samples", self.wick("flamegraph", "--input-format=folded", path).stdout)

    def test_every_format_that_is_named_wrongly_fails_cleanly(self):
        said = self.wick("info", "--input-format", "nope", "-", status=2).stderr
        names = said.strip().split("one of: ")[1].split(", ")
        self.assertGreater(len(names), 12)
        prose = self.write("prose", "There is nothing but words on this line of prose.\n")
        for name in names:
            for path in (prose, self.dir):
                with self.subTest(name=name, path=path.name):
                    self.wick("info", "--input-format", name, path, status=1)

    def test_a_format_can_be_given_by_the_name_that_info_prints(self):
        for path in (FIXTURES / "text").glob("**/*.txt"):
            info = self.info(path)
            self.assertEqual(self.info("--input-format", info["format"], path), info)

    def test_the_stand_ins_keep_their_abbreviations(self):
        self.assertIn("Icicle Graph", self.wick("flamegraph", "--in", stdin="a;b 1\n").stdout)
