"""Reading folded stacks and the text of perf script, bcc, bpftrace and DTrace."""

import csv
import gzip
import lzma
import random
import re
import shutil
from decimal import Decimal

from harness import (CORPUS, FIXTURES, WICK, Scenario, compile_program, need, need_corpus,
                     optimised_only, parse_folded, slow, weight_of)

TEXT = FIXTURES / "text"
CASES = TEXT / "cases"
SAMPLES = [CASES / "folded-xml-chars.in", CASES / "srcline-lines.in", CASES / "no-callchain.in",
           TEXT / "offcputime.txt", TEXT / "bpftrace.txt", TEXT / "dtrace.txt"]


class TextScenario(Scenario):
    def read(self, text, *options):
        """The folded stacks and the messages."""
        done = self.wick("export", "-f", "folded", *options, "-", stdin=text)
        return done.stdout, done.stderr

    def assert_reads(self, text, expected, *options):
        self.assertEqual(self.read(text, *options), (expected, ""))

    def refusal(self, text):
        return self.wick("export", "-f", "folded", self.write("input", text), status=1).stderr


class Corpus(TextScenario):
    def test_every_text_file_has_the_manifests_totals(self):
        need_corpus()
        formats = {"bcc": "bcc", "bpftrace": "bpftrace", "dtrace": "dtrace", "folded": "folded",
                   "diff-folded": "folded", "perf-script": "perf-script", "svg-only": "folded"}
        with open(CORPUS / "MANIFEST.tsv") as manifest:
            rows = [row for row in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE)
                    if row["path"].split("/")[0] in formats and "DERIVED" not in row["remarks"]]
        self.assertGreater(len(rows), 70)
        for row in rows:
            with self.subTest(row["path"]):
                info = self.info(CORPUS / row["path"])
                self.assertEqual(info["format"], formats[row["path"].split("/")[0]])
                self.assertFalse(info["truncated"])
                totals = re.findall(r"[\d.]+", row["total_weight"])
                for total, event in zip(totals, info["events"][:len(totals)], strict=True):
                    self.assertAlmostEqual(event["weight"], float(total), 8)
                if row["sample_count"] != "-":
                    self.assertEqual(info["events"][0]["samples"], int(row["sample_count"]))

    def test_dtrace_names_are_those_of_stackcollapse(self):
        need_corpus()
        for name in ("example-dtrace-stacks.txt.gz", "flamegraph-bug.txt"):
            expected = CORPUS / "dtrace" / (name.split(".")[0] + ".perl.folded")
            self.assertEqual(self.folded(CORPUS / "dtrace" / name),
                             parse_folded(expected.read_text()))


class AsSaved(TextScenario):
    def test_saved_forms_read_like_the_clean_one(self):
        def halves(compress):
            return lambda text: b"".join(compress(part.encode()) for part in (text[:31], text[31:]))

        forms = {
            "crlf": lambda text: text.replace("\n", "\r\n"),
            "bom": lambda text: text.encode("utf-8-sig"),
            "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
            "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
            "comment and blank lines": lambda text: "# run 12\n\n" + text + "\n\n",
            "spaces for tabs": lambda text: text.expandtabs(),
            "gzip members": halves(gzip.compress),
            "xz members": halves(lzma.compress),
            "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
        }
        for sample in SAMPLES:
            text = sample.read_text()
            clean = self.read(text)
            self.assertNotEqual(clean[0], "")
            for name, save in forms.items():
                with self.subTest(sample=sample.name, form=name):
                    self.assertEqual(self.read(save(text)), clean)
            self.assertEqual(self.read(text.rstrip("\n"))[0], clean[0])

    def test_a_last_weight_without_a_newline_may_be_cut(self):
        stacks, messages = self.read("a;b 1\na;c 12")
        self.assertEqual(stacks, "a;b 1\na;c 12\n")
        self.assertIn("may be cut short", messages)

    def test_a_title_is_skipped_and_shown(self):
        for sample in SAMPLES:
            with self.subTest(sample.name):
                stacks, messages = self.read("Nightly run 2024, second try\n" + sample.read_text())
                self.assertEqual(stacks, self.read(sample.read_text())[0])
                self.assertIn("line 1: Nightly run 2024, second try", messages)

    def test_a_cut_compressed_file_keeps_whole_lines_and_says_so(self):
        text = "".join(f"main;f{i} 1000\n" for i in range(20000)).encode()
        for compress in (gzip.compress, lzma.compress):
            packed = compress(text)
            path = self.write("cut", packed[:len(packed) // 2])
            self.assertTrue(self.info(path)["truncated"])
            self.assertEqual(set(self.folded(path).values()), {1000})


class Folded(TextScenario):
    def test_weights_are_exact(self):
        self.assert_reads("a;b 18446744073709551614\na;b 1\n", "a;b 18446744073709551615\n")
        self.assert_reads("a;b 0.000000001\na;b 2\na;c .1234567896\n",
                          "a;b 2.000000001\na;c 0.12345679\n")
        self.assert_reads("a;b 1.5e+06\na;c 25E-03\na;d 1.25e+1\na;e\t7\n",
                          "a;b 1500000\na;c 0.025\na;d 12.5\na;e 7\n")

    def test_weights_past_64_bits_are_refused_by_line(self):
        self.assertRegex(self.refusal("a;b 1\na;c 18446744073709551616\n"), "line 2.*64 bits")
        self.assertRegex(self.refusal("a;b 18446744073709551615\na;c 1\n"), "line 2.*64 bits")

    def test_two_columns(self):
        text = "main;a 1 2\nmain;b 3.5 0\nmain;worker 7 0 4\n"
        self.assert_reads(text, text)
        self.assertEqual([(event["name"], event["weight"]) for event in
                          self.info("-", stdin=text)["events"]], [("before", 4.5), ("after", 6)])

    def test_names_that_end_in_a_number_are_not_a_column(self):
        for text in ("main;line 12 5\nmain;other 3\n", "thread 1 5\nthread 1;line 7 3\n",
                     "run 1;parse 20;read 31 5\nrun 1;save 44 3\n"):
            self.assert_reads(text, text)
            self.assertEqual(len(self.info("-", stdin=text)["events"]), 1)

    def test_ambiguous_columns_get_a_message_whose_remedy_works(self):
        text = "thread 1 5\nthread 2 6\n"
        self.assertIn('add the line "none 0"', self.read(text)[1])
        self.assert_reads(text + "none 0\n", text)
        self.assertIn("3 of 4 lines end in two numbers",
                      self.read("m;a 1 2\nm;b 3 4\nm;c 5\nm;d 6 7\n")[1])

    def test_a_title_that_reads_as_a_stack_gets_a_message(self):
        self.assertIn("line 1 looks like a title", self.read("Run of May 2024\na;b 1\na;c 2\n")[1])

    def test_skipped_lines_are_counted_and_the_first_is_shown(self):
        stacks, messages = self.read("a;b 1\n\na;c 1,5\na;d 2\na;e -3\na;f 3\n")
        self.assertEqual(stacks, "a;b 1\na;d 2\na;f 3\n")
        self.assertRegex(messages, "skipped 2 lines.*line 3: a;c 1,5")

    def test_a_line_cut_before_its_weight(self):
        for text, events in (("a;b 1\na;c 2\na;d", 1), ("a;b 1 2\na;c 3 4\na;d 5", 2)):
            info = self.info("-", stdin=text)
            self.assertEqual((info["truncated"], len(info["events"])), (True, events))

    def test_annotations_stay_and_are_not_doubled(self):
        text = "app;f_[j];g_[i];sys_read_[k] 2\n"
        self.assert_reads(text, text, "--annotate")
        self.assert_reads(text, "app;f_[j];sys_read_[k] 2\n", "--no-inline")

    def test_random_stacks_survive(self):
        generator = random.Random(4)
        names = ["a", "ab", "a b", "a.c", "f(int, char)", "描", "x 1", "", "#"]
        expected, lines = {}, []
        for _ in range(30000):
            stack = ("root", *generator.choices(names, k=generator.randrange(6)), "leaf")
            weight = Decimal(generator.randrange(1, 10**9)) / 1000
            expected[stack] = expected.get(stack, 0) + weight
            lines.append(f"{';'.join(stack)} {weight}\n")
        self.assertEqual(parse_folded(self.read("".join(lines))[0]), expected)


class Tracers(TextScenario):
    def test_offcputime_is_in_microseconds(self):
        event, = self.info(TEXT / "offcputime.txt")["events"]
        self.assertEqual((event["unit"], event["weight"]), ("microseconds", 1500250))
        self.assert_reads((TEXT / "offcputime.txt").read_text(),
                          "my_loader;main;nanosleep;entry_SYSCALL_64_after_hwframe_[k];"
                          "do_nanosleep_[k];schedule_[k] 1500250\n", "--annotate")

    def test_offcputime_is_known_without_its_first_line(self):
        stack = "    {}\n    do_nanosleep\n    -                sleep (7)\n        1500\n\n"
        for leaf, name, unit in (("schedule", "off-cpu", "microseconds"),
                                 ("hrtimer_start", "samples", "samples")):
            event, = self.info("-", stdin=stack.format(leaf))["events"]
            self.assertEqual((event["name"], event["unit"], event["weight"]), (name, unit, 1500))

    def test_bcc_frames_with_addresses_offsets_and_modules(self):
        self.assert_reads("    0xffffffff81000010 vfs_read+0x9 [kernel]\n"
                          "    0x00007f0000001000 Reader::next(int)+0x12 [libread.so]\n"
                          "    liblzma.so.5+0x15a20\n"
                          "    -                dd (7)\n        3\n",
                          "dd;liblzma.so.5+0x15a20;Reader::next;vfs_read_[k] 3\n", "--annotate")

    def test_offwaketime_puts_the_waker_on_top(self):
        self.assert_reads("    waker:           swapper/0 0\n    irq\n    wake_up\n"
                          "    --               --\n    schedule\n    poll\n"
                          "    target:          sshd 71\n        9\n",
                          "sshd;poll;schedule;--;wake_up;irq;swapper/0 9\n")

    def test_bpftrace(self):
        self.assert_reads((TEXT / "bpftrace.txt").read_text(),
                          "loader;main;fill;asm_exc_page_fault_[k];do_user_addr_fault_[k];"
                          "clear_page_erms_[k] 30\nloader;main;spin 7\n"
                          "swapper/1;secondary_startup_64_[k];do_idle_[k];default_idle_[k] 41\n",
                          "--annotate")

    def test_bpftrace_keys_in_another_order(self):
        self.assert_reads("@bytes[cat, 12, \n  read+1\n  main+2\n, \n  vfs_read+3\n"
                          "  entry_SYSCALL_64+4\n]: 4096\n@bytes[cat, 12, , ]: 5\n",
                          "cat;12 5\ncat;12;main;read;entry_SYSCALL_64;vfs_read 4096\n")

    def test_a_filter_by_id_needs_ids_and_one_that_keeps_nothing_says_so(self):
        text = "@[\n  main+2\n, cat]: 3\n"
        for option in ("--only-pid", "--only-tid"):
            self.assertIn("has no pids or tids; use --only-comm",
                          self.wick("export", "-", option, "7", stdin=text, status=1).stderr)
        self.assertEqual(self.wick("export", "-", "--only-comm", "cat", stdin=text).stderr, "")
        for option in ("--only-comm", "--focus"):
            self.assertIn("no sample of the event @ passes",
                          self.wick("export", "-", option, "dog", stdin=text).stderr)

    def test_each_bpftrace_map_is_an_event(self):
        text = ("Attaching 3 probes...\n@at[12]: 998877\n@bytes[\n  f+1\n]: 10\n@us[\n  g+1\n]: \n"
                "[2, 4)   3 |@@@ |\n[4, 8)   4 |@@@@|\n\n@wait_ns[\n  h+1\n]: count 2, average 4, "
                "total 9\n")
        info = self.info("-", stdin=text)
        self.assertEqual([(event["name"], event["unit"], event["weight"])
                          for event in info["events"]],
                         [("@bytes", "bytes", 10), ("@us", "events", 7),
                          ("@wait_ns", "nanoseconds", 9)])
        self.assertRegex(str(info["problems"]), r"line 2: @at\[12\]")
        self.assertIn("histogram", str(info["problems"]))

    def test_dtrace(self):
        self.assert_reads((TEXT / "dtrace.txt").read_text(),
                          "store`main;store`0x401c20 19\nstore`main;store`flush;libc.so.1`__write;"
                          "unix`sys_syscall_[k];genunix`write_[k];zfs`dmu_write_[k] 4\n",
                          "--annotate")
        self.assert_reads("  bash\n              libc.so.1`read+0xa\n                2\n",
                          "bash;libc.so.1`read 2\n")

    def test_a_stack_without_its_weight_means_a_cut_file(self):
        for name in ("bpftrace.txt", "dtrace.txt"):
            lines = (TEXT / name).read_text().splitlines(keepends=True)
            self.assertTrue(self.info("-", stdin="".join(lines[:-1]))["truncated"], name)


def perf_sample(header, *frames):
    return header + "\n" + "".join(f"\t{0x1000 + i:16x} {frame}\n"
                                   for i, frame in enumerate(frames)) + "\n"


class PerfScript(TextScenario):
    def test_events_units_times_and_cpus(self):
        text = (perf_sample("a b  10/11  [002]  5.000000:   1000 cpu-clock:u: ", "f (/a)")
                + perf_sample("a b  10/12  [003]  5.500000:     77 cycles: ", "g (/a)")
                + perf_sample("c  20/20  [001]  7.000000:   3000 cpu-clock:u: ", "h (/a)")
                + "c  20/20  [001]  7.100000: PERF_RECORD_LOST lost 9\n")
        self.assertEqual([(event["name"], event["unit"], event["weight"], event["lost"])
                          for event in self.info("-", stdin=text)["events"]],
                         [("cpu-clock:u", "nanoseconds", 4000, 9), ("cycles", "events", 77, 0)])
        self.assertEqual(self.read(text, "--from", "1s", "--group", "cpu")[0], "cpu-1;h 3000\n")
        self.assertEqual(self.read(text, "--event", "cycles", "--group", "thread")[0],
                         "a_b-10/12;g 77\n")

    def test_chains_that_are_plainly_cut_get_a_remedy(self):
        def text(*chains):
            return "".join(perf_sample("app 1 1.0: 1 cycles: ", *chain) for chain in chains) * 10

        leaf, libc = "leaf (/bin/app)", "[unknown] (/lib/libc.so.6)"
        whole = [[leaf, "_start (/bin/app)"], [leaf, "main (/bin/app)", libc],
                 [leaf, "__libc_start_main (/lib/libc.so.6)", "[unknown] (/bin/app)"]]
        doubtful = [[leaf, "main (/bin/app)"], [leaf, libc], [leaf, "[unknown] (/bin/app)"]]
        cut = [[leaf, "[unknown] ([unknown])"], [leaf, "parse (/bin/app)"]]
        self.assertEqual(self.read(text(*whole, *doubtful))[1], "")
        self.assertEqual(self.read(text([""], ["", ""]))[1], "")
        mixed = self.write("mixed", text(*whole, *doubtful, *cut))
        self.assertEqual(self.info(mixed)["events"][0]["complete"], 30)
        self.assertRegex(self.wick("report", mixed).stderr,
                         "cut 25.0% of the stacks.*dwarf,65528.*-fno-omit-frame-pointer")
        self.assertEqual(self.read(text([leaf]))[1], "")

    def test_task_names_that_look_like_fields(self):
        for comm in ("dd", "123", "sshd: root", "Worker 12345", "#1", "a [001]", "Thread U",
                     ":4021", "12 34:"):
            for ids in ("  812", "  812/813   [001]"):
                with self.subTest(comm=comm, ids=ids):
                    header = f"{comm} {ids}    10.000100:        300 cycles: "
                    self.assert_reads(perf_sample(header, "f+0x1 (/a)"),
                                      f"{comm.replace(' ', '_')};f 300\n")

    def test_a_header_that_is_padded_like_a_source_line(self):
        for source in ("", "  main.c:7\n", "  libc.so.6[27249]\n"):
            for ids in ("{0:5}", "{0:5}/{1:<5}"):
                headers = [f"{ids.format(pid, 12345)} [001] " for pid in (7, 73, 373, 3730, 37300)]
                with self.subTest(source=source, ids=ids):
                    self.assert_reads("".join(f"{header} {0x1040:16x} f\n{source}"
                                              for header in headers), "f 5\n")
                    self.assert_reads("".join(f"{header}\n\t{0x1040:16x} f\n{source}\n"
                                              for header in headers), "f 5\n")

    def test_padded_names_without_a_time(self):
        for comm in ("kworker/u16:12", "fourteen-ch+12", "deadbeefcafe12", "1234"):
            for fields in ("", "  373 ", "[001] ", "U     ", "cpu-clock: ", "5.000001: "):
                with self.subTest(comm=comm, fields=fields):
                    self.assert_reads("".join(f"{name:>16} {fields} {0x1040:16x} f\n  main.c:7\n"
                                              for name in ("sh", comm, comm)),
                                      "".join(sorted([f"{comm};f 2\n", "sh;f 1\n"])))

    def test_the_fields_after_a_frame_are_no_part_of_it(self):
        for fields in (f"{0:16x}", f"{0x1a2b3c000:16x} 4K", " N/A", " 2M 4K",
                       " ilen: 2 insn: eb fe"):
            for frame in ("f", "f+0x1", "f (/a)", "f\n  main.c:7"):
                with self.subTest(fields=fields, frame=frame):
                    self.assert_reads(f"{'sh':>16} {812:5}  {0x1040:16x} {frame}{fields}\n" * 2,
                                      "sh;f 2\n")
            with self.subTest(fields=fields, frame="in a chain"):
                self.assert_reads(f"sh   812 \n\t{0x1040:16x} f\n{fields}\n" * 2, "sh;f 2\n")

    def test_names_and_kinds(self):
        self.assert_reads(
            perf_sample("java 1 1.0: cycles:", "xdp+0x1 (/lib/modules/6/mlx5.ko.xz)",
                        "[unknown] ([kernel.kallsyms])", "__vdso_time ([vdso])",
                        "Lp/A;::f->Lp/B;::g+0x4 (/tmp/perf-1.map)", "JS:run (/c/jitted-1-2.so)",
                        "Ptr::operator->() const (/a)", "_Z4betav (/a)", "[unknown] (/l/libx.so)"),
            "java;[libx.so];beta;Ptr::operator->;JS:run_[j];p/A:::f_[j];p/B:::g_[i];__vdso_time;"
            "[kernel.kallsyms]_[k];xdp_[k] 1\n", "--annotate")

    def test_a_frame_is_inlined_only_into_one_at_its_address(self):
        text = ("w 1 1.0: cycles:\n\t115e inner+0x25 (inlined)\n\t115e work+0x25 (/w)\n"
                "\t27304 __libc_start_main_impl+0x84 (inlined)\n\t1070 _start+0x20 (/w)\n")
        self.assert_reads(text, "w;_start;__libc_start_main_impl;work 1\n", "--no-inline")

    def test_a_cut_at_any_byte_gives_no_false_name(self):
        whole = perf_sample("app 1 1.0: 10 cycles:", "leaf+0x1 (/a)", "main+0x2 (/a)")
        for length in range(1, len(whole) - 2):
            if whole[length - 1] == ")" or whole[length - 2:length] == ")\n":
                continue
            with self.subTest(length):
                stacks, messages = self.read(whole + whole[:length])
                self.assertIn(stacks.replace("app;main;leaf 10\n", "", 1),
                              ("", "app;[truncated] 10\n", "app;[truncated];leaf 10\n"))
                self.assertNotEqual(messages, "")

    def test_text_that_starts_inside_a_sample(self):
        stacks, messages = self.read("\t1000 main (/a)\n\n"
                                     + perf_sample("a 1 1.0: cycles:", "f (/a)"))
        self.assertEqual(stacks, "a;f 1\n")
        self.assertIn("line 1: 1000 main", messages)

    def test_many_chunks_keep_their_order_and_line_numbers(self):
        generator = random.Random(9)
        expected, samples = {}, []
        for index in range(20000):
            names = [f"function_{generator.randrange(30)}"
                     for _ in range(generator.randrange(1, 9))]
            stack = (f"task{index % 3}", *reversed(names))
            expected[stack] = expected.get(stack, 0) + index + 1
            samples.append(perf_sample(f"{stack[0]} 7 {index}.000001: {index + 1} cycles:",
                                       *(f"{name}+0x{index % 50:x} (/bin/app)" for name in names)))
        text = "".join(samples)
        stacks, messages = self.read(text + "Warning: 3 chunks were lost\n")
        self.assertEqual(parse_folded(stacks), expected)
        self.assertIn(f"line {text.count(chr(10)) + 1}: Warning", messages)


@slow
@optimised_only
class RealPerf(TextScenario):
    def record(self, *options):
        need("perf")
        program = shutil.copy(compile_program("inlined_spin.c", "-g"), self.dir / "spin 2 go")
        done = self.command("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock",
                            "-c", "1000000", "-d", "-W", "--sample-cpu", "--phys-data", "-I",
                            "--data-page-size", *options, "-o", "perf.data", "--", program, "100",
                            status=None)
        if done.returncode:
            self.skipTest("perf may not record here")

    def script(self, *options):
        # perf may write to an addr2line that has already given up on a stray frame's mapping.
        return self.command("env", "--ignore-signal=PIPE", "perf", "script", "-i", "perf.data",
                            *options).stdout

    def check_fields(self):
        """Whatever the fields, each sample has the name, leaf and weight that they show."""
        full = parse_folded(self.read(self.script("--no-inline"), "--weight", "samples")[0])
        self.assertGreater(weight_of(full, lambda stack: stack[-1] == "outer"), 0)
        generator = random.Random(2)
        optional = ["comm", "pid", "tid", "cpu", "misc", "time", "period", "event", "addr", "dso",
                    "symoff", "srcline", "insn", "insnlen", "iregs", "phys_addr", "weight",
                    "data_page_size"]
        choices = [[], optional] + [[field] for field in optional]
        choices += [generator.sample(optional, generator.randrange(2, 12)) for _ in range(14)]
        for fields in choices:
            with self.subTest(",".join(fields)):
                text = self.script("--no-inline", "-F", ",".join(["ip", "sym", *fields]))
                stacks, messages = self.read(text)
                self.assertRegex(messages, r"\A(wick: perf plainly cut .*\n)?\Z")
                stacks, period = parse_folded(stacks), 1000000 if "period" in fields else 1
                self.assertEqual(weight_of(stacks), weight_of(full) * period)
                self.assertEqual(weight_of(stacks, lambda stack: stack[-1] == "outer"),
                                 weight_of(full, lambda stack: stack[-1] == "outer") * period)
                self.assertEqual({len(stack) + ("comm" not in fields) for stack in stacks},
                                 {len(stack) for stack in full})
                if "comm" in fields:
                    self.assertEqual({stack[0] for stack in stacks}, {stack[0] for stack in full})
        self.assertEqual(self.read(self.script("--no-inline", "--header", "--show-task-events",
                                               "--show-mmap-events", "--ns")),
                         self.read(self.script("--no-inline")))

    def test_fields_with_call_chains(self):
        self.record("-g")
        self.check_fields()

    def test_fields_without_call_chains(self):
        self.record()
        self.check_fields()

    def test_inlined_frames(self):
        self.record("--call-graph", "dwarf")
        for fields in ([], ["-F", "+srcline"]):
            self.assertIn(";main;outer;inner_[i] ",
                          self.read(self.script(*fields), "--annotate")[0])
        self.assertRegex(
            self.wick("collapse", "--inline", "--context", stdin=self.script("--no-inline")).stdout,
            r";main:inlined_spin.c:22;outer:inlined_spin.c:14;inner:inlined_spin.c:[78] ")
        self.assertNotIn("inner;inner",
                         self.wick("collapse", "--inline", stdin=self.script()).stdout)


class Limits(TextScenario):
    def test_depth(self):
        deepest = ";".join(["f"] * 100000) + " 1\n"
        self.assert_reads(deepest, deepest)
        for text in ("a;b 1\nf;" + deepest, "a 1 1.0: cycles:\n" + "\t10 f (/a)\n" * 100001,
                     "@[\n" + "  f+1\n" * 100001 + "]: 1\n"):
            self.assertRegex(self.refusal(text), r"line \d+: a stack is deeper than the limit")

    def test_a_first_line_is_read_up_to_the_limit_and_refused_past_it(self):
        frames = ("x" * 999 + ";") * 6000
        self.assertEqual(self.info("-", stdin=f"{frames}leaf 3\n")["events"][0]["weight"], 3)
        self.assertIn("line 1 is longer than the limit", self.refusal(f"{frames * 6}leaf 3\n"))

    def test_line_length(self):
        for start in ("a;b 1\na;c 2\n", "a 1 1.0: cycles:\n\t10 f (/a)\n"):
            self.assertIn("line 3 is longer than the limit", self.refusal(start + "x" * (17 << 20)))

    @optimised_only
    def test_expansion(self):
        block = lzma.compress(("a;b 1\n" * 9 + "# " + "x" * 100000 + "\n").encode() * 100, preset=1)
        path = self.write("bomb.xz", block * 10000)
        done = self.command("prlimit", "--as=500000000", WICK, "info", path, status=1)
        self.assertIn("expands to more than", done.stderr)
