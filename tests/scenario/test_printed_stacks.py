"""Stacks that tracers and debuggers print: bcc's tools, bpftrace, plain stacks and dumps."""

import json
import os
import signal
import subprocess

from harness import (CORPUS, FIXTURES, Scenario, build_with, compile_program, need, need_corpus,
                     parse_folded, slow, wait_until, weight_of)

TEXT = FIXTURES / "text"
DUMPS = TEXT / "dumps"


class PrintedScenario(Scenario):
    def assert_reads(self, text, expected, *options):
        done = self.wick("export", "-", *options, stdin=text)
        self.assertEqual((done.stdout, done.stderr), (expected, ""))

    def events(self, text):
        return [(event["name"], event["unit"], event["weight"])
                for event in self.info("-", stdin=text)["events"]]

    def frames(self, text):
        """{name: file} of the frames, as speedscope's format has them."""
        export = json.loads(self.wick("export", "-", "-f", "speedscope", stdin=text).stdout)
        return {frame["name"]: frame.get("file") for frame in export["shared"]["frames"]}


class Bcc(PrintedScenario):
    def test_task_names_of_every_version(self):
        banner = "Tracing off-CPU time (us) of all threads by kernel stack... Hit Ctrl-C to end.\n"
        for task, root in (("-                Web Content (7)", "Web_Content-7"),
                           ("-                b'Web Content' (7)", "Web_Content-7"),
                           ("-                (sd-pam) (7)", "(sd-pam)-7"),
                           ("-                Web Content", "Web_Content"),
                           ("Web Content", "Web_Content"), ("Web Content [7]", "Web_Content-7"),
                           ("b'caf\\xc3\\xa9' [7]", "café-7"), ("b\"it's\" [7]", "it's-7")):
            with self.subTest(task):
                self.assert_reads(f"{banner}    b'schedule'\n    poll\n    {task}\n        9\n",
                                  f"{root};poll;schedule 9\n", "--group", "process")

    def test_wakeuptime_prints_no_pids(self):
        self.assert_reads("Tracing blocked time (us) by kernel stack\n\n"
                          "\ttarget:          Worker 1\n\tffffffff81000010 wake_up+0x10\n"
                          "\t          waker: Worker 2\n\t9\n", "Worker_2;wake_up;Worker 1  9\n")

    def test_memleak_gives_its_last_report(self):
        text = (TEXT / "memleak.txt").read_text()
        self.assertEqual(text.count("Top 10 stacks"), 2)
        self.assertEqual(self.events(text),
                         [("leaks", "bytes", 2100), ("leaks-count", "blocks", 18)])
        self.assertEqual(self.events(text + "[23:59:59] Top 10 stacks with outstanding "
                                            "allocations:\n")[0][2], 0)
        self.assertIn("only its top 3",
                      self.wick("export", "-", stdin=text.replace("Top 10", "Top 3")).stderr)

    def test_memleak_of_libbpf_tools(self):
        text = ("[9:0:5] Top 10 stacks with outstanding allocations:\n"
                "96 bytes in 3 allocations from stack\n"
                "\t0 [<000055d0c0de1189>] add_item+0x19 /src/shelf.c:7\n"
                "\t1 [<000055d0c0de1230>] main+0x40 [/opt/shelf]\n"
                "\t2 [<00007f00c0de1230>] <null sym>\n\taddr = 0x948cd0 size = 32\n")
        self.assert_reads(text, "[unknown];main;add_item 96\n", "--event", "leaks")
        self.assertEqual(self.frames(text)["add_item"], "/src/shelf.c")

    def test_a_stack_under_each_event(self):
        root = "shelf2;__libc_start_call_main;main"
        for name in ("trace.txt", "funcslower.txt"):
            self.assert_reads((TEXT / name).read_text(),
                              f"{root};grow;fire 2\n{root};load;fire 1\n", "--event", "events")
        self.assertEqual(self.events((TEXT / "funcslower.txt").read_text())[0],
                         ("latency", "nanoseconds", 2099510 + 2089140 + 2091780))

    def test_events_keep_tasks_and_times_past_midnight(self):
        text = "TIME      UID    PID    COMM             CAP  NAME\n" + "".join(
            f"{time}  1000   10708  {name:<16} 7    CAP_SETUID\n        cap_capable+0x1 [kernel]\n"
            for time, name in (("23:59:59", "a 1"), ("00:00:02", "fifteen chars 2")))
        self.assert_reads(text, "fifteen_chars_2-10708;cap_capable_[k] 1\n", "--from", "3s",
                          "--group", "process", "--annotate")

    def test_criticalstat_and_klockstat(self):
        self.assert_reads("=====\nTASK: a b (pid     7 tid     8) Total Time: 120.500  us\n\n"
                          "Section start: f -> g\n  unlock+0x1\n  flush+0x2\n=====\n",
                          "a_b-7/8;flush;unlock 120500\n", "--event", "latency", "--group",
                          "thread")
        table = ("   Caller   Avg {0}  Count   Max {1} Total {1}\n"
                 "   pipe_wait+0xa9   5   2   7   {2}\n   pipe_read+0x206\n\n")
        text = table.format("Spin", "spin", 10) + table.format("Hold", "hold", 12)
        self.assertEqual(self.events(text), [("lock", "nanoseconds", 10),
                                             ("lock-hold", "nanoseconds", 12)])
        self.assert_reads(text, "pipe_read;pipe_wait 10\n", "--event", "lock")

    def test_klockstat_of_libbpf_tools(self):
        table = ("\n       Caller  Avg {0}    Count   Max {0}   Total {0}\n"
                 "  pipe_read+0x4f    1.5 us     2000    40.0 us   {1}\n  vfs_read+0x20\n"
                 "      Max PID 7, COMM cat, Lock no-ksym (0xffff10)\n")
        first, last = (table.format("Wait", wait) + table.format("Hold", hold)
                       for wait, hold in (("900 ns", "2.0 s "), ("3.1 ms", "1.5 m ")))
        self.assert_reads(first + "Exiting trace of mutex/sem locks\n", "vfs_read;pipe_read 900\n",
                          "--event", "lock")
        self.assertEqual(self.events(first + last), [("lock", "nanoseconds", 3100000),
                                                     ("lock-hold", "nanoseconds", 90 * 10**9)])
        self.assertIn("last report", self.wick("export", "-", stdin=first + last).stderr)

    def test_futexctn(self):
        text = (TEXT / "futexctn.txt").read_text()
        self.assert_reads(text, "oven_2;main;serve;pthread_mutex_lock 360000\n", "--event", "lock")
        self.assertEqual(self.events((text + text.replace("usecs", "msecs"))),
                         [("lock", "nanoseconds", 360360000), ("lock-count", "events", 6)])

    def test_biostacks(self):
        self.assert_reads((TEXT / "biostacks.txt").read_text(),
                          "jbd2/sda1-8;[sda];kthread_[k];submit_bio_[k] 5\n"
                          "oven_2;[sdb];vfs_read_[k];submit_bio_[k] 1\n", "--annotate")

    def test_deadlock(self):
        text = (TEXT / "deadlock.txt").read_text()
        self.assert_reads(text, "oven_2;fire;pthread_mutex_lock 2\n", "--event", "acquisitions")
        self.assert_reads(text, "kiln;main;clone 1\n", "--event", "thread-starts")


class Bpftrace(PrintedScenario):
    KERNEL = "\n    vfs_read+3\n    entry_SYSCALL_64+4\n"
    USER = "\n    read+1\n    main+2\n"

    def test_debug_information(self):
        text = (TEXT / "cases/bpftrace-debug-info.in").read_text()
        self.assertEqual(self.frames(text)["mix"], "/src/kiln/hash.h")
        self.assert_reads(text, "kiln;main;digest 23\n", "--no-inline")

    def test_stacks_at_each_event(self):
        self.assert_reads((TEXT / "bpftrace-printed.txt").read_text(),
                          "main;grow;fire 4\nmain;load;fire 2\n")
        whole = "main;read;entry_SYSCALL_64;vfs_read 2\n"
        for form, expected in (("{k}{u}", whole), ("{k}{u}\n", whole), ("{u}{k}\n", whole),
                               ("cat reads\n{k}\n{u}\n", whole), ("{u}", "main;read 2\n"),
                               ("{k}\n", "entry_SYSCALL_64;vfs_read 2\n")):
            with self.subTest(form):
                self.assert_reads("Attaching 1 probe...\n"
                                  + form.format(k=self.KERNEL, u=self.USER) * 2, expected)

    def test_json(self):
        self.assertEqual(self.events((TEXT / "bpftrace-json.txt").read_text()),
                         [("@", "samples", 6), ("@bytes", "bytes", 700), ("@sizes", "events", 6)])
        key = json.dumps(f"{self.KERNEL},{self.USER},cat")
        self.assert_reads(f'{{"type": "map", "data": {{"@": {{{key}: 5, {key}: 2}}}}}}\n',
                          "cat;main;read;entry_SYSCALL_64_[k];vfs_read_[k] 7\n", "--annotate")
        printed = json.dumps({"type": "printf", "data": f"cat\n{self.KERNEL}{self.USER}\n"}) + "\n"
        event, = self.info("-", stdin=printed * 3 + '{"type": "lost_events", "count": 4, "data": '
                                                    '{"events": 4}}\n')["events"]
        self.assertEqual((event["weight"], event["lost"]), (3, 4))

    def test_a_damaged_json_map_fails_by_line_and_column(self):
        text = '{"type": "map", "data": {"@": {"\\n  f+1\\n": 5, oops}}}\n'
        self.assertIn("line 1, column 48", self.wick("export", "-", stdin=text, status=1).stderr)

    def test_a_map_that_is_printed_again_gets_a_message_unless_it_was_cleared(self):
        def messages(*counts):
            text = "".join(f"@[{self.USER}]: {count}\n" for count in counts)
            return self.wick("export", "-", stdin=text).stderr

        self.assertIn("printed more than once", messages(3, 5, 9))
        self.assertEqual(messages(3, 5, 4), "")


class PerfEvents(PrintedScenario):
    def test_kinds_of_core_are_summed_and_can_still_be_chosen(self):
        text = (TEXT / "cases/perf-hybrid.in").read_text()
        self.assertEqual(weight_of(self.folded("-", "--event", "cycles", stdin=text)), 20000000)
        self.assert_reads(text, "kiln;main;start_up 1000000\n", "--event", "cpu_atom")
        self.assertEqual(len(self.events(text.replace("cycles:Pu", "event=0x3c"))), 2)


class Dumps(PrintedScenario):
    def stacks(self, name, *options):
        done = self.wick("export", DUMPS / name, *options)
        self.assertEqual(done.stderr, "")
        return parse_folded(done.stdout)

    def test_gdb(self):
        main, worker = self.stacks("gdb.txt", "--annotate", "--group", "thread")
        self.assertEqual(main[:2], ("kiln-?/29029", "main"))
        self.assertEqual(main[-3:], ("<signal handler called>", "on_signal", "__libc_pause"))
        self.assertEqual(worker[:4],
                         ("oven_2-?/29033", "clone3", "start_thread", "[libstdc++.so.6]"))
        self.assertEqual(worker[-3:], ("(anonymous namespace)::Oven::operator()",
                                       "(anonymous namespace)::rest_[i]", "__libc_pause"))
        self.assertIn("serve", worker)
        self.assertEqual(self.frames((DUMPS / "gdb.txt").read_text())["serve"], "./kiln.cc")

    def test_the_frame_that_gdb_shows_on_opening_a_core_is_no_sample(self):
        self.assertEqual(weight_of(self.stacks("gdb-core.txt")), 1)

    def test_a_frame_that_gdb_shows_on_selecting_it_is_no_sample(self):
        leaf, caller = "#0  leaf () at a.c:1\n", "#1  0x0000000000401100 in main () at a.c:2\n"
        self.assert_reads(f"(gdb) thread 2\n[Switching to thread 2 (LWP 7)]\n{leaf}1\tpause();\n"
                          f"(gdb) bt\n{leaf}{caller}(gdb) up\n{caller}(gdb) f 0\n{leaf}",
                          "main;leaf 1\n")

    def test_gdbs_wrapped_lines_variables_and_early_stops(self):
        text = ("(gdb) bt full\n#0  0x0000000000401200 in serve (port=80, \n    name=0x1 \"a\")\n"
                "    at serve.c:41\n        left = 3\n#1  0x0000000000401100 in run (\n    n=1)\n"
                "   from /lib/librun.so\nNo locals.\nBacktrace stopped: corrupt stack?\n")
        self.assert_reads(text * 2, "[truncated];run;serve 2\n")
        self.assertEqual(self.frames(text)["serve"], "serve.c")

    def test_pstack_without_gdb(self):
        text = (DUMPS / "pstack.txt").read_text()
        self.assert_reads(text * 2, "[truncated];[unknown] 2\nmain;Oven::fire;poll 2\n")
        self.assertEqual(weight_of(self.folded("-", "--only-tid", "4101", stdin=text)), 1)
        self.wick("export", "-", stdin="1: ram\n0x00001000: deadbeef\n0x00001004: cafe\n", status=1)

    def test_eu_stack(self):
        worker, main = sorted(self.stacks("eu-stack.txt", "--annotate", "--group", "thread"),
                              reverse=True)
        self.assertEqual(main[:2] + main[-2:],
                         ("29029/29029", "_start", "on_signal", "__libc_pause"))
        self.assertIn("rest_[i]", worker)
        recursive = "TID 7:\n" + "".join(f"#{n}  0x0000000000401200 walk\n" for n in range(3))
        self.assert_reads(recursive, "walk;walk;walk 1\n", "--no-inline")

    def test_jstack_counts_a_deadlocked_thread_once_in_each_dump(self):
        first = (DUMPS / "jcmd.txt").read_text()
        self.assertIn("Java-level deadlock", first)
        both = first + first.replace("03:17:25", "03:17:35")
        for options, count in (((), 2), (("--from", "10s"), 1)):
            stacks = self.folded("-", "--only-comm", "oven 2", "--only-pid", "29112", *options,
                                 stdin=both)
            (stack, weight), = stacks.items()
            self.assertEqual((stack[1], stack[-1], weight),
                             ("java.lang.Thread.run", "Kiln.fire", count))
        self.assertIn("Kiln$$Lambda$197.run", self.frames(first))
        self.assertEqual(self.frames(first)["java.lang.Thread.run"], "Thread.java")

    def test_other_forms_of_java_dumps(self):
        for text in ('#1 "main"\n      app//Kiln.fire(Kiln.java:2)\n'
                     "      java.base/java.lang.Thread.run(Thread.java:8)\n",
                     '"main" #1 [77] prio=5 nid=77 runnable\n   Carrying virtual thread #24\n'
                     "\tat java.lang.Thread.run(java.base@24/Thread.java:8)\n"
                     "   Mounted virtual thread #24\n\tat Kiln.fire(Kiln.java:2)\n",
                     '"main" #1 prio=5 nid=0x4d runnable\n - Kiln.fire(int) @bci=0, line=2 '
                     "(Compiled frame)\n - java.lang.Thread.run() @bci=1 (Interpreted frame)\n"):
            self.assert_reads(text, "main;java.lang.Thread.run;Kiln.fire 1\n")

    def test_java_threads_keep_their_ids(self):
        frame = "\tat Kiln.fire(Kiln.java:2)\n"
        for text, root in (
                (f'"oven" #23 [7212] daemon prio=5 tid=0x7f10  [0x7f20]\n{frame}', "oven-?/7212"),
                (f'7190\n2025-01-02T03:04:05.8Z\n25+9\n\n#22 "" virtual WAITING\n{frame}',
                 "[virtual_thread]-7190/22"),
                ("Thread 7212: (state = BLOCKED)\n - Kiln.fire() @bci=0 (Compiled frame)\n",
                 "?/7212")):
            self.assert_reads(text, f"{root};Kiln.fire 1\n", "--group", "thread")

    def test_each_dump_to_file_has_its_time(self):
        text = "".join(f'7\n2025-01-02T03:04:{second}.8Z\n25+9\n\n#3 "main" WAITING\n'
                       f"    at Kiln.{method}(Kiln.java:2)\n\n"
                       for second, method in (("00", "load"), ("10", "fire")))
        self.assert_reads(text, "main;Kiln.fire 1\n", "--from", "5s")

    def test_jhsdb_keeps_lines_and_drops_the_address_of_a_lambda(self):
        text = ('"main" #1 prio=5 nid=77 runnable\n   JavaThread state: _thread_blocked\n'
                " - Kiln.fire(int) @bci=0, line=389 (Compiled frame)\n"
                " - Kiln$$Lambda+0x000000008a040438.run() @bci=0 (Interpreted frame)\n")
        self.assert_reads(text, "main;Kiln$$Lambda.run;Kiln.fire 1\n")
        table = json.loads(self.wick("report", "-", "--by", "line", "--json", stdin=text).stdout)
        self.assertIn("Kiln.fire:389", [row["name"] for row in table["rows"] if row.get("line")])

    def test_blank_lines_in_a_java_dump_cut_no_stack(self):
        text = (DUMPS / "jcmd.txt").read_text()
        logged = "\njava.io.IOException: full\n\tat Log.write(Log.java:1)\n"
        self.assertEqual(self.folded("-", stdin=text.replace("\n", "\n\n")),
                         self.folded("-", stdin=text))
        self.assert_reads(f'"main" #1 prio=5\n\tat a.b(c.java:1)\n{logged}', "main;a.b 1\n")

    def test_goroutines(self):
        self.assertEqual(self.stacks("goroutines.txt", "--annotate", "--only-tid", "4"),
                         {("main.main.func1", "main.(*oven[...]).wait_[i]"): 1})
        frame = "main.deep(0x1)\n\t/k.go:5 +0x2c\n"
        self.assert_reads(f"panic: no\n\ngoroutine 1 [running]:\n{frame}"
                          f"...9 frames elided...\n{frame}"
                          f"\ngoroutine 2 [sleep]:\n{frame}...additional frames elided...\n"
                          "exit status 2\n",
                          "[truncated];main.deep 1\nmain.deep;[frames elided];main.deep 1\n")

    def test_public_dumps(self):
        need_corpus()
        for name, threads in (("java11dump.log", 2), ("stacktrace001.in", 362)):
            info = self.info(CORPUS / "more" / name)
            self.assertEqual((info["events"][0]["weight"], info["problems"]), (threads, []))

    def test_depth(self):
        text = '"main" #1 prio=5\n' + "\tat a.b(c.java:1)\n" * 100001
        self.assertIn("deeper than the limit",
                      self.wick("export", "-", stdin=text, status=1).stderr)


@slow
class RealDumps(PrintedScenario):
    def test_gdb_and_eu_stack_agree_on_a_running_program(self):
        need("gdb", "eu-stack")
        process = self.spawn(compile_program("named_spinner.c", "-DNAME=spin", "-g"), "600000")
        wait_until(lambda: "spin" in self.command("eu-stack", "-p", process.pid,
                                                  status=None).stdout,
                   "the program to spin")
        for command in (["gdb", "-nx", "-batch", "-ex", "thread apply all bt"], ["eu-stack", "-v"]):
            text = self.command(*command, "-p", process.pid, env={"DEBUGINFOD_URLS": ""}).stdout
            stacks = self.folded("-", "--only-tid", process.pid, stdin=text * 3)
            self.assertEqual(weight_of(stacks, lambda stack: "main" in stack), 3)

    def test_go_on_sigquit(self):
        need("go")
        program = build_with("runtimes/waiting.go", "go", "build", "-o", "{}")
        process = self.spawn(program, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.readline()
        os.kill(process.pid, signal.SIGQUIT)
        stacks = self.folded("-", stdin=process.stderr.read())
        self.assertEqual(weight_of(stacks, lambda stack: "main.(*oven).wait" in stack), 5)


class CutFiles(PrintedScenario):
    def test_a_cut_inside_a_line_is_never_silent(self):
        names = ["memleak.txt", "trace.txt", "funcslower.txt", "bpftrace-json.txt",
                 "bpftrace-printed.txt", "cases/systemtap.in", "cases/stackcollapse-unindented.in",
                 "cases/gdb-backtraces.in", "dumps/eu-stack.txt", "dumps/goroutines.txt",
                 "dumps/jcmd.txt", "dumps/pstack.txt",
                 "futexctn.txt", "biostacks.txt", "deadlock.txt"]
        for name in names:
            text = (TEXT / name).read_text()
            for length in range(7, len(text) - 2, len(text) // 23):
                if text[length] == "\n" or not text[:length].rsplit("\n")[-1].strip():
                    continue
                with self.subTest(name=name, length=length):
                    done = self.wick("info", "--json", "-", stdin=text[:length], status=None)
                    self.assertIn(done.returncode, (0, 1))
                    if done.returncode == 0 and text[length - 1] != ")":
                        info = json.loads(done.stdout)
                        self.assertTrue(info["truncated"] or info["problems"])

    def test_a_thread_that_is_cut_stands_on_truncated(self):
        for text in ("Thread 1 (LWP 7):\n#0  leaf () at a.c:1\n#1  0x0000000000401100 in ma",
                     "TID 7:\n#0  0x0000000000401100 leaf\n#1  0x00000",
                     "goroutine 1 [running]:\nleaf()\n\t/a.go:1 +0x1\nmain.ma"):
            self.assertEqual(self.folded("-", stdin=text), {("[truncated]", "leaf"): 1})
