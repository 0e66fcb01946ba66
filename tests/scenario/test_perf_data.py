"""perf.data and perf's CTF: files from the real perf, and built ones for what it can't record."""

import gzip
import re
import subprocess
from collections import Counter

import perf_file as pf
from harness import (WICK, Scenario, compile_program, need, optimised_only, share_of, slow,
                     wait_until, weight_of)
from perf_file import PerfFile

FRAME_POINTERS = ("-fno-omit-frame-pointer", "-O0")
# perf otherwise waits a second for its thread that follows eBPF programs, and fills ~/.debug.
RECORD = ["perf", "record", "-q", "--no-bpf-event", "--no-buildid-cache"]


def totals(info):
    return {event["name"]: (event["samples"], event["weight"]) for event in info["events"]}


def problems(info):
    return " ".join(problem["what"] + " " + problem["fix"] for problem in info["problems"])


def calls(*path):
    return lambda stack: any(stack[i:i + len(path)] == path for i in range(len(stack)))


class WithPerf(Scenario):
    def setUp(self):
        need("perf")
        super().setUp()

    def perf_record(self, *flags, build=FRAME_POINTERS, output="perf.data"):
        self.program = compile_program("two_callers.c", *build)
        return self.command(*RECORD, "-F", "999", *flags, "-o", output, self.program, "120",
                            binary=True).stdout

    def totals_by_perf(self):
        found = {}
        for line in self.command("perf", "script", "-i", "perf.data", "-G", "-F",
                                 "period,event").stdout.splitlines():
            period, name = line.split()
            count, weight = found.get(name[:-1], (0, 0))
            found[name[:-1]] = (count + 1, weight + int(period))
        return found

    def assert_both_paths(self, stacks):
        self.assertEqual({stack[0] for stack in stacks} - {"perf-exec"}, {"two_callers"})
        self.assertGreater(share_of(stacks, calls("main", "heavy", "spin")), 0.5)
        self.assertGreater(share_of(stacks, calls("main", "light", "spin")), 0.1)

    def check_against_perf(self):
        info = self.info("perf.data")
        self.assertEqual(totals(info), self.totals_by_perf())
        self.assertEqual((info["format"], info["truncated"]), ("perf-data", False))
        self.assertEqual(info["events"][0]["unit"], "nanoseconds")
        self.assert_both_paths(self.folded("perf.data"))
        return info


class RealPerfData(WithPerf):
    def test_several_events_from_a_file_a_pipe_and_gzip(self):
        self.perf_record("-g", "-e", "cpu-clock", "-e", "page-faults")
        info = self.check_against_perf()
        self.assertEqual([event["unit"] for event in info["events"]], ["nanoseconds", "events"])
        data = (self.dir / "perf.data").read_bytes()
        self.assertEqual(self.folded("-", stdin=gzip.compress(data)), self.folded("perf.data"))

    def test_call_chains_without_frame_pointers_get_a_remedy(self):
        self.perf_record("-g", "-e", "cpu-clock", build=())
        self.assertIn("--call-graph dwarf", problems(self.info("perf.data")))
        self.assertIn("--call-graph dwarf", self.wick("report", "perf.data").stderr)

    def test_compressed(self):
        self.perf_record("-g", "-z", "-e", "cpu-clock")
        self.check_against_perf()

    def test_stream(self):
        stream = self.perf_record("-g", "-e", "task-clock", output="-")
        self.write("perf.data", stream)
        self.check_against_perf()
        self.assertEqual(self.folded("-", stdin=stream), self.folded("perf.data"))

    def test_group_read(self):
        self.perf_record("-g", "-e", "{cpu-clock,task-clock}:S")
        self.assertEqual(len(self.check_against_perf()["events"]), 2)

    def test_dwarf_stacks_are_unwound_to_the_root(self):
        # With so small a copy, perf's ring holds all the samples even if perf is held up.
        self.perf_record("--call-graph", "dwarf,2048", "-e", "cpu-clock", build=("-fno-ipa-icf",))
        event = self.check_against_perf()["events"][0]
        stacks = self.folded("perf.data", "--no-inline")
        self.assertEqual({stack[1] for stack in stacks if "spin" in stack}, {"_start"})
        self.assertGreater(event["complete"], 0.9 * event["samples"])

    def test_a_rebuilt_program_gives_no_names(self):
        program = self.share(compile_program("two_callers.c", *FRAME_POINTERS))
        self.command(*RECORD, "-g", "-e", "cpu-clock", "-o", "perf.data", program, "50")
        program.write_bytes(compile_program("two_callers.c", "-fno-ipa-icf").read_bytes())
        stacks = self.folded("perf.data", env={"HOME": str(self.dir)})  # has no cache of perf's
        self.assertEqual(weight_of(stacks, lambda stack: {"spin", "main"} & set(stack)), 0)
        self.assertGreater(share_of(stacks, lambda s: s[-1].startswith("two_callers+0x")), 0.5)

    def test_a_killed_perf_leaves_a_readable_file(self):
        program = self.spawn(compile_program("two_callers.c", *FRAME_POINTERS), "60000")
        perf = self.spawn(*RECORD, "-g", "-m", "2", "-e", "cpu-clock", "-o", "perf.data", "-p",
                          program.pid)
        path = self.dir / "perf.data"
        wait_until(lambda: path.exists() and path.stat().st_size > 40000, "samples")
        perf.kill()
        perf.wait()
        info = self.info("perf.data")
        self.assertTrue(info["truncated"])
        self.assertRegex(problems(info), "never finished|cut short")
        self.assertGreater(share_of(self.folded("perf.data"), calls("main", "heavy", "spin")), 0.9)

    def test_a_recording_in_a_folder(self):
        for flags in ([], ["-z"]):
            self.perf_record("-g", "--threads", *flags, "-e", "cpu-clock")
            self.check_against_perf()
        self.assertIn("give the folder", self.wick("info", "perf.data/data", status=1).stderr)


@slow
class RealCtf(WithPerf):
    def convert(self, *flags):
        self.command("perf", "data", "convert", "-i", "perf.data", *flags, "--to-ctf", "ctf")

    def test_agrees_with_babeltrace_and_with_the_perf_data(self):
        need("babeltrace2")
        self.perf_record("-g", "--sample-cpu", "-e", "cpu-clock:u", "-e", "page-faults:u")
        self.convert("--all")
        text = self.command("babeltrace2", "--clock-cycles", "ctf").stdout
        self.assertRegex(text, r"\[0+\] .* perf_comm")
        rows = re.findall(r"^\[(\d+)\] \S+ (\S+): \{ cpu_id = (\d+) .*perf_period = (\d+)", text,
                          re.M)
        expected = {name: (sum(row[1] == name for row in rows),
                           sum(int(row[3]) for row in rows if row[1] == name))
                    for name in ("cpu-clock:u", "page-faults:u")}
        info = self.info("ctf")
        self.assertEqual((info["format"], totals(info)), ("ctf", expected))
        self.assertEqual(info["duration_ns"], int(rows[-1][0]) - int(rows[0][0]))
        self.assert_both_paths(self.folded("ctf"))
        # In CTF, a recording that stayed on CPU 0 looks like one without CPU numbers.
        group = "cpu" if any(row[2] != "0" for row in rows) else "comm"
        for options in (["--group", group], ["--event", "page-faults:u", "--group", "thread"]):
            self.assertEqual(self.folded("ctf", *options), self.folded("perf.data", *options))

    def test_data_mappings_do_not_displace_code(self):
        self.perf_record("-g", "-d", "-e", "cpu-clock:u")
        self.convert("--all")
        self.assertEqual(self.folded("ctf"), self.folded("perf.data"))

    def test_without_all_the_remedy_is_given(self):
        self.perf_record("-g", "-e", "cpu-clock")
        self.convert()
        info = self.info("ctf")
        self.assertEqual(totals(info), self.totals_by_perf())
        self.assertIn("--all", problems(info))
        self.assertIn("give the folder", self.wick("info", "ctf/metadata", status=1).stderr)

    def test_kernel_and_generated_code_are_named_by_the_options(self):
        made = PerfFile()
        made.data = (made.kernel() + made.comm(0, "vm") + made.mmap(0, 0x70000, "//anon")
                     + made.sample(0, [pf.USER, 0x70010], 3)
                     + made.sample(10**12, [pf.KERNEL, pf.WORK, pf.ENTRY, pf.USER, 0x70010], 7,
                                   misc=pf.IN_KERNEL)
                     + made.sample(10**12 + 9, [pf.USER, 0x70010], 2))
        self.write("perf.data", made.file())
        self.convert("--all")
        options = ["--kallsyms", self.write("kallsyms", pf.KALLSYMS),
                   "--perf-map", self.write("map", "70000 100 generated\n")]
        self.assertEqual(self.folded("ctf", "--annotate", *options), {
            ("vm", "generated_[j]"): 5, ("vm", "generated_[j]", "entry_[k]", "work_[k]"): 7})
        self.assertEqual(self.info("ctf")["duration_ns"], 9)

    def test_cut_and_damaged_folders(self):
        self.perf_record("-g", "-e", "cpu-clock:u")
        self.convert("--all")
        whole = totals(self.info("ctf"))["cpu-clock:u"][0]
        stream = (self.dir / "ctf/perf_stream_0").read_bytes()
        self.write("ctf/perf_stream_0", stream[:3000])
        info = self.info("ctf")
        self.assertTrue(info["truncated"])
        self.assertTrue(0 < totals(info)["cpu-clock:u"][0] < whole)
        for at in range(0, 700, 47):
            self.write("ctf/perf_stream_0", stream[:at] + b"\xff" + stream[at + 1:])
            self.assertIn(self.wick("info", "ctf", status=None).returncode, (0, 1))
        metadata = (self.dir / "ctf/metadata").read_text()
        for text, message in ((metadata[:metadata.index("perf_ip")], "cut short"),
                              (metadata.replace('"perf"', '"lttng"'), "not written by perf")):
            self.write("ctf/metadata", text)
            self.assertIn(message, self.wick("info", "ctf", status=1).stderr)


class BuiltPerfData(Scenario):
    def stacks(self, data, *options):
        self.write("kallsyms", pf.KALLSYMS)
        found = self.folded(self.write("perf.data", data), "--kallsyms", "kallsyms", *options)
        return {";".join(stack): weight for stack, weight in found.items()}

    def start(self, **options):
        made = PerfFile(**options)
        made.data = made.kernel() + made.comm(0, "app") + made.mmap(1, 0x10000, "/absent/a")
        return made

    def test_both_byte_orders_layouts_and_kinds_of_compression(self):
        for order, architecture in (("<", "aarch64"), (">", "s390x")):
            for kind in (None, 81, 83):
                made = self.start(names=("cycles", "misses"), order=order,
                                  architecture=architecture)
                records = (made.sample(5, [pf.USER, 0x10010, 0x10021], 2**40)
                           + made.sample(6, [pf.KERNEL, pf.WORK], 3, misc=pf.IN_KERNEL)
                           + made.sample(7, [pf.USER, 0x10010], 9, event=1))
                made.data += made.compressed(records, kind) if kind else records
                for data in (made.file(), made.stream()):
                    with self.subTest(order=order, kind=kind):
                        self.assertEqual(self.stacks(data),
                                         {"app;a+0x20;a+0x10": 2**40, "app;work": 3})
                info = self.info("perf.data")
                self.assertEqual(totals(info), {"cycles": (2, 2**40 + 3), "misses": (1, 9)})
                self.assertEqual((info["architecture"], info["truncated"]), (architecture, False))

    def test_a_mapping_from_the_next_round_applies_to_later_samples_only(self):
        made = self.start()
        made.data += (made.round() + made.sample(30, [pf.USER, 0x10010], 5)
                      + made.sample(10, [pf.USER, 0x10010], 7) + made.round()
                      + made.mmap(20, 0x10000, "/absent/b") + made.round())
        self.assertEqual(self.stacks(made.file()), {"app;a+0x10": 7, "app;b+0x10": 5})

    def test_deferred_chains_join_their_samples(self):
        made = self.start()

        def in_kernel(time, cookie, period):
            return made.sample(time, [pf.KERNEL, pf.WORK, pf.DEFERRED, cookie], period,
                               misc=pf.IN_KERNEL)

        # The first chain comes from another CPU's ring, and so stands before its samples.
        made.data += (made.deferred(12, 77, [0x10010, 0x10021]) + in_kernel(10, 77, 1)
                      + in_kernel(11, 77, 2) + in_kernel(20, 78, 10) + in_kernel(30, 79, 100)
                      + made.deferred(31, 79, [0x10030]) + in_kernel(40, 80, 1000))
        self.assertEqual(self.stacks(made.file()),
                         {"app;a+0x20;a+0x10;work": 3, "app;a+0x30;work": 100, "app;work": 1010})
        self.assertIn("kernel frames only: 2", problems(self.info("perf.data")))

    def test_a_branch_stack_of_calls_is_the_user_stack(self):
        made = self.start(fields=pf.BRANCHES, branch_type=1 << 11 | 1 << 17)
        branches = made.words(2, 31, 0x10200, 0x10100, 0, 0x10300, 0x101f0, 0)
        made.data += made.sample(5, [pf.USER, 0x10110], 4, rest=branches)
        self.assertEqual(self.stacks(made.file()), {"app;a+0x300;a+0x200;a+0x110": 4})

    def test_guest_samples_take_no_names_from_the_host(self):
        made = self.start()
        made.data += made.sample(5, [2**64 - 2176, pf.WORK], 4, misc=pf.IN_GUEST)
        self.assertEqual(self.stacks(made.file()), {"app;[guest]": 4})

    def test_an_event_without_samples_is_not_the_default(self):
        made = self.start(names=("cpu_atom/cycles/", "cpu_core/cycles/"))
        made.data += made.sample(5, [pf.USER, 0x10010], 4, event=1)
        path = self.write("perf.data", made.file())
        for command, option in (("export", "--event"), ("collapse", "--event-filter")):
            done = self.wick(command, path)
            self.assertEqual(done.stdout, "app;a+0x10 4\n")
            self.assertIn(f"showing the event cpu_core/cycles/; choose another with {option}: "
                          "cpu_atom/cycles/ (no samples)", done.stderr)
        self.assertIn("cpu_atom/cycles/ has no samples",
                      self.wick("export", path, "--event", "cpu_atom").stderr)

    def test_a_cut_is_told_first_and_once(self):
        made = self.start()
        for number in range(2, 7):
            made.data += (made.mmap(1, number << 16, f"/absent/{number}")
                          + made.sample(5, [pf.USER, number << 16]))
        said = self.wick("export", "-", stdin=made.stream()[:-3]).stderr.splitlines()
        self.assertRegex(said[0], r"cut short at byte [\d,]+; .*copy it again")
        self.assertNotRegex("\n".join(said[1:]), "cut short|ends early")

    def test_a_file_from_elsewhere_takes_no_names_from_a_local_path(self):
        program = compile_program("two_callers.c", *FRAME_POINTERS)
        symbols = self.command("nm", program).stdout
        spin = int(re.search(r"(\w+) t spin\n", symbols)[1], 16)
        build_id = re.search(r"Build ID: (\w+)", self.command("readelf", "-n", program).stdout)[1]
        made = self.start()
        made.data += made.mmap(2, 0x50000, str(program)) + made.sample(5, [pf.USER, 0x50000 + spin])
        self.assertEqual(self.stacks(made.file()), {f"app;two_callers+{spin:#x}": 1})
        made.add_build_id(str(program), bytes.fromhex(build_id))
        self.assertEqual(self.stacks(made.file()), {"app;spin": 1})

    def test_payloads_are_skipped_and_losses_counted_once(self):
        for read_format, lost in ((0, 47), (16, 40)):
            made = self.start(read_format=read_format)
            hidden = made.sample(6, [pf.USER, 0x10020]) * 9000
            made.data += (made.record(71, made.words(len(hidden), 0, 0, 0, 0)) + hidden
                          + made.sample(7, [pf.USER, 0x10010])
                          + made.sideband(2, made.words(1, 7), 8)
                          + made.sideband(13, made.words(40), 0)
                          + made.sideband(5, made.words(9, 1, 1), 9))
            event = self.info("-", stdin=made.stream())["events"][0]
            self.assertEqual((event["samples"], event["lost"], event["throttled"]), (1, lost, 1))

    def test_every_cut_keeps_the_whole_samples_before_it(self):
        made = self.start()
        sample = made.sample(5, [pf.USER, 0x10010])
        made.data += sample * 4
        for data in (made.file(), made.stream()):
            first = data.index(sample)
            for size in range(9, len(data), 28):
                done = self.wick("info", self.write("cut", data[:size]), status=None)
                self.assertRegex(done.stdout + done.stderr, "cut short")
                if size > first:
                    self.assertEqual(self.info("cut")["events"][0]["samples"],
                                     min((size - first) // len(sample), 4))
        info = self.info(self.write("unfinished", made.file(finished=False)))
        self.assertEqual((info["truncated"], totals(info)), (True, {"cpu-clock": (4, 4)}))

    def test_a_damaged_sample_is_counted_and_the_rest_are_read(self):
        made = self.start()
        sample = made.sample(5, [pf.USER, 0x10010])
        made.data += sample + sample[:-24] + made.words(2**61, pf.USER, 0) + sample
        info = self.info(self.write("perf.data", made.file()))
        self.assertEqual(totals(info), {"cpu-clock": (2, 2)})
        self.assertIn("were skipped: 1", problems(info))

    @optimised_only
    def test_a_stream_without_rounds_is_read_in_bounded_memory(self):
        made = self.start()
        process = self.spawn("prlimit", "--data=400000000", WICK, "export", "-", "-f", "folded",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdin.write(made.stream())
        expected = Counter()
        for time in range(2, 10000):
            process.stdin.write(made.sample(time, [pf.USER, 0x10000 + time % 2], rest=bytes(60000)))
            expected[f"app;a+{time % 2:#x}"] += 1
        output = process.communicate()[0].decode()
        self.assertEqual(output, "".join(f"{name} {n}\n" for name, n in sorted(expected.items())))
