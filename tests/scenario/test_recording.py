"""`wick record` around its command: statuses, signals, files, and what survives a mishap."""

import os
import re
import select
import signal
import stat
import subprocess
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from events import under
from harness import (WICK, Scenario, alone, need_root, optimised_only, parse_folded, slow, spinner,
                     wait_until, weight_of)
from terminal import TerminalScenario


class Running(Scenario):
    def start(self, *arguments, **options):
        """Record in the background, in a process group that the test ends."""
        process = self.spawn(WICK, "record", *arguments, stderr=subprocess.PIPE, text=True,
                             start_new_session=True, **options)
        self.addCleanup(self.end_group, process.pid)
        return process

    def end_group(self, group):
        try:
            os.killpg(group, signal.SIGKILL)
        except ProcessLookupError:
            pass

    def await_samples(self, count, function="spin", path="profile.wick"):
        def enough():
            done = self.wick("export", "-f", "folded", path, status=None)
            return under(parse_folded(done.stdout), function) >= count
        wait_until(enough, f"{count} samples in {path}")

    def names(self):
        return sorted(path.name for path in self.dir.iterdir())


class Command(Running):
    def test_it_keeps_its_input_output_and_status(self):
        done = self.wick("record", "sh", "-c", "cat; echo trouble >&2; exit 7", stdin="fed\n",
                         status=7)
        self.assertEqual(done.stdout, "fed\n")
        self.assertEqual(done.stderr.splitlines()[0], "trouble")
        self.assertFalse(self.info("profile.wick")["truncated"])

    def test_it_keeps_its_status_where_sigchld_is_ignored(self):
        self.command("env", "--ignore-signal=CHLD", WICK, "record", "sh", "-c", "exit 7", status=7)

    def test_a_signal_that_kills_it_is_its_status(self):
        stacks = self.record("sh", "-c", f"{spinner()} 100; kill -SEGV $$", status=128 + 11)
        self.assertGreater(under(stacks, "spin"), 50)

    def test_it_inherits_no_descriptor_or_signal_setting_of_wick(self):
        probe = ["sh", "-c", "ls /proc/self/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
        self.assertEqual(self.wick("record", "--", *probe).stdout, self.command(*probe).stdout)

    def test_the_closing_line_gives_samples_stacks_losses_and_the_file(self):
        self.record("-o", "profile.wick", "-o", "too.svg", spinner(), 200)
        line = self.recorded.stderr.splitlines()[-1]
        found = re.fullmatch(
            r"wick: ([\d,]+) samples, [\d.]+% whole stacks, [\d.]+% of frames named, "
            r"0 lost, .* CPU time sampled \(\w+\); wrote profile.wick, too.svg", line)
        self.assertTrue(found, line)
        self.assertEqual(int(found[1].replace(",", "")),
                         self.info("profile.wick")["events"][0]["samples"])

    def test_a_mistake_shows_before_anything_is_run_or_lost(self):
        self.write("profile.wick", "precious")
        self.write("profile.wick.old", "older")
        self.write("plain.txt", "not a program")
        ended = subprocess.Popen(["true"])
        ended.wait()
        for arguments, status, message in (
                (["no-such-program"], 127, "no-such-program: command not found"),
                (["./plain.txt"], 126, "plain.txt"),
                (["-p", ended.pid], 1, f"no process has the pid {ended.pid}"),
                (["-o", "nowhere/x.wick", "touch", "ran"], 125, "cannot write nowhere/x.wick"),
                (["-e", "page-fault", "touch", "ran"], 2, "did you mean page-faults"),
                (["--event", "wall", "touch", "ran"], 125, "what is recorded is chosen with -e"),
                ([], 2, "nothing to record")):
            with self.subTest(arguments):
                self.assertIn(message, self.wick("record", *arguments, status=status).stderr)
                self.assertEqual(self.names(), ["plain.txt", "profile.wick", "profile.wick.old"])
                self.assertEqual((self.dir / "profile.wick").read_text(), "precious")
                self.assertEqual((self.dir / "profile.wick.old").read_text(), "older")

    def test_the_older_profile_is_kept_and_the_new_one_is_private(self):
        self.write("profile.wick", "precious")
        self.wick("record", "true")
        self.assertEqual((self.dir / "profile.wick.old").read_text(), "precious")
        self.assertEqual(stat.S_IMODE((self.dir / "profile.wick").stat().st_mode), 0o600)

    def test_every_file_of_a_recording_is_private_whatever_stood_there(self):
        self.write("a.svg", "").chmod(0o666)
        for options in (["-o", "a.svg", "-o", "a.pb.gz"], ["--rotate", "100ms", "-o", "b.html"],
                        ["--window", "1s", "-o", "c.wick"]):
            self.command("sh", "-c", 'umask 0; exec "$@"', "sh", WICK, "record", *options, "true")
        self.assertLessEqual({"a.svg", "a.pb.gz", "b.0001.html", "c.wick"}, set(self.names()))
        self.assertEqual({stat.S_IMODE(path.stat().st_mode) for path in self.dir.iterdir()},
                         {0o600})

    def test_a_filter_that_keeps_nothing_or_applies_to_nothing_is_said(self):
        def said(*options):
            return self.wick("record", *options, spinner(), 50).stderr
        both = ["-o", "all.wick", "-o", "part.svg"]
        self.assertEqual(re.findall("passes the view options, so (.*) has none",
                                    said(*both, "--only-comm", "other")), ["part.svg"])
        self.assertNotRegex(said(*both, "--only-comm", "spin"), "view options|changes nothing")
        self.assertIn("--only-comm changes nothing", said("--only-comm", "other"))
        self.assertGreater(under(self.folded("profile.wick"), "spin"), 0)

    def test_a_duration_ends_the_command(self):
        stacks = self.record("-d", "500ms", spinner(), 600000)
        self.assertGreater(under(stacks, "spin"), 0)
        self.assertEqual(self.recorded.stdout, "")

    def test_a_duration_leaves_the_commands_children_alone(self):
        self.write("script", """sh -c 'until [ -e go ]; do sleep 0.1; done; touch survived' &
            wait""")
        self.assertEqual(self.start("-d", "1", "sh", "script").wait(60), 0)
        self.write("go", "")
        wait_until((self.dir / "survived").exists, "the child to go on")

    def test_a_signal_to_wick_ends_the_command_and_gives_the_profile(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.subTest(number.name):
                path = f"{number.name}.wick"
                process = self.start("-o", path, spinner(), 600000)
                self.await_samples(1, path=path)
                process.send_signal(number)
                self.assertEqual(process.wait(60), 128 + number)
                self.assertFalse(self.info(path)["truncated"])

    def test_an_idle_target_gets_the_advice_to_record_its_waits(self):
        sleeper = self.spawn("sh", "-c", "echo ready; read -r _", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
        sleeper.stdout.readline()
        wait_until(lambda: ") S " in Path(f"/proc/{sleeper.pid}/stat").read_text(), "its sleep")
        self.assertIn("-e wall", self.wick("record", "-p", sleeper.pid, "-d", "700ms").stderr)

    @slow
    @optimised_only
    @alone
    def test_a_command_that_leaves_wicks_cpu_is_sampled_in_full(self):
        need_root()
        cpus = os.sched_getaffinity(0)
        moves_itself = f"""if True:
            import os, time
            os.sched_setaffinity(0, [{max(cpus)}])
            while time.process_time() < 0.6: sum(range(9999))"""

        def share_sampled(command):
            self.command("taskset", "-c", min(cpus), WICK, "record", "-F", 4999, "--", *command)
            event, = self.info("profile.wick")["events"]
            return event["weight"] / event["cpu_time_ns"]

        for command in (["/usr/bin/python3", "-c", moves_itself],
                        ["taskset", "-c", max(cpus), spinner(), 600]):
            # No timer fires while a host pauses its virtual machine, which only lowers the share.
            self.assertAlmostEqual(max(share_sampled(command) for _ in range(3)), 1, delta=0.1)

    def test_with_no_terminal_it_prints_the_report(self):
        done = self.wick("--", spinner(), 200)
        self.assertRegex(done.stdout, r"\d+\.\d% +spin\b")

    def test_a_stream_is_not_mixed_with_the_commands_output(self):
        done = self.wick("record", "-o", "-", "sh", "-c", f"echo chatter; {spinner()} 100",
                         binary=True)
        self.assertIn("chatter\n", done.stderr)
        self.assertFalse(self.info("-", stdin=done.stdout)["truncated"])
        self.assertGreater(under(self.folded("-", stdin=done.stdout), "spin"), 50)
        self.assertEqual(self.names(), [])


class InATerminal(TerminalScenario):
    def test_the_command_has_the_terminal_and_ctrl_c_still_gives_the_profile(self):
        script = ('test -t 0 -a -t 1 && read -r name && echo "hello $name" && '
                  f'exec {spinner()} 600000')
        terminal = self.terminal(f"wick record sh -c '{script}'")
        terminal.keys("world", "Enter")
        terminal.expect("hello world")
        wait_until(lambda: "spin " in self.wick("export", "profile.wick", status=None).stdout,
                   "samples")
        terminal.keys("C-c")
        terminal.expect("[status 130]")
        self.assertFalse(self.info("profile.wick")["truncated"])
        self.assertGreater(under(self.folded("profile.wick"), "spin"), 0)


class WindowAndRotation(Running):
    def test_a_window_keeps_only_the_end(self):
        stacks = self.record("--window", "400ms", "sh", "-c",
                             f"{spinner('early')} 200; {spinner('late')} 600")
        self.assertEqual(under(stacks, "early"), 0)
        self.assertTrue(0 < under(stacks, "late") <= 410, stacks)

    def test_a_part_is_not_set_beside_the_cpu_time_of_the_whole(self):
        script = f"{spinner()} 400; sleep 0.5"
        self.wick("record", "-e", "off-cpu", "--window", "200ms", "-o", "window.wick", "sh", "-c",
                  script)
        self.assertNotIn("mostly computing", self.wick("report", "window.wick").stdout)
        self.wick("record", "-o", "whole.wick", spinner(), 200)
        for options, known in ((["--to", "20ms"], False), (["--no-inline"], True)):
            self.wick("export", "whole.wick", "-o", "part.wick", *options)
            self.assertEqual(self.info("part.wick")["events"][0]["cpu_time_ns"] > 0, known)

    def test_the_cpu_times_of_rotated_files_add_up(self):
        done = self.wick("record", "--rotate", "100ms", "-o", "part.wick", spinner(), 400)
        events = [self.info(part)["events"][0] for part in self.dir.glob("part.*.wick")]
        weight = sum(event["weight"] for event in events)
        self.assertGreater(len(events), 1)
        self.assertEqual(sum(event["sampled_time_ns"] for event in events), weight)
        said = re.search(r"(\d+) ms of .* CPU time sampled", done.stderr)
        self.assertAlmostEqual(int(said[1]), weight / 1e6, delta=1)

    def test_a_flight_recorder_saves_on_a_signal_and_goes_on(self):
        process = self.start("--window", "1m", "sh", "-c",
                             f"{spinner('early')} 100; read -r _; {spinner('late')} 100",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.assertIn("saved profile.0001.wick", process.stderr.readline())
        process.communicate("\n", timeout=60)
        self.assertEqual(process.returncode, 0)
        copy, whole = self.folded("profile.0001.wick"), self.folded("profile.wick")
        # The copy holds all up to the signal.
        self.assertEqual(under(copy, "early"), under(whole, "early"))
        self.assertGreater(under(copy, "early"), 50)
        self.assertEqual(under(copy, "late"), 0)
        self.assertGreater(under(whole, "late"), 50)

    def test_rotation_writes_complete_files_that_add_up(self):
        self.write("part.0001.wick", "an earlier run's")
        done = self.wick("record", "--rotate", "300ms", "-o", "part.wick", "-o", "part.pb.gz",
                         "-o", "part.svg", spinner(), 1000)
        self.assertEqual((self.dir / "part.0001.wick").read_text(), "an earlier run's")
        parts = sorted(self.dir.glob("part.*.wick"))[1:]
        self.assertGreaterEqual(len(parts), 2)
        total = 0
        for part in parts:
            info = self.info(part)
            self.assertFalse(info["truncated"])
            total += info["events"][0]["samples"]
            if info["events"][0]["samples"]:
                self.assertEqual(
                    weight_of(self.folded(part.with_suffix(".pb.gz"), "--event", "cpu")),
                    info["events"][0]["weight"])
            ElementTree.parse(part.with_suffix(".svg"))
        self.assertIn(f"wick: {total:,} samples", done.stderr)
        self.assertGreater(under(self.folded(*parts[1:]), "spin"), 0)


class Mishaps(Running):
    backend = "auto"

    def start(self, *arguments, **options):
        return super().start("--backend", self.backend, *arguments, **options)

    def samples_after_sigkill(self):
        process = self.start("-o", "profile.wick", "-o", "profile.svg", "sh", "-c",
                             f"{spinner()} 100; exec sleep 600", stdout=subprocess.PIPE)
        process.stdout.readline()
        time.sleep(1)
        process.kill()
        process.wait()
        return weight_of(self.folded("profile.wick"),
                         lambda stack: "main" in stack and "spin" in stack)

    def test_after_sigkill_all_but_the_last_second_opens_with_names(self):
        # A busy machine may hold wick up for that second, but not every time.
        wait_until(lambda: self.samples_after_sigkill() >= 85, "a recording that has them all", 20)
        self.assertTrue(self.info("profile.wick")["truncated"])
        self.assertIn("ends early", self.wick("report", "profile.wick").stderr)
        self.assertLessEqual(set(self.names()), {"profile.wick", "profile.wick.old"})

    def test_a_killed_recording_of_a_picture_leaves_its_samples(self):
        left = ["p.svg.unfinished.wick", "p.svg.unfinished-2.wick"]
        (self.dir / "p.svg").write_text("old\n")
        for name, more in zip(left, ([], ["-o", "-"])):
            process = self.start(*more, "-o", "p.svg", spinner(), 600000,
                                 stdout=subprocess.DEVNULL)
            self.await_samples(20, path=name)
            process.kill()
            process.wait()
            self.end_group(process.pid)
        self.assertEqual((self.dir / "p.svg").read_text(), "old\n")
        self.wick("record", "--backend", self.backend, "-o", "p.svg", spinner(), 50)
        self.assertEqual(set(self.names()), {"p.svg", *left})
        for name in left:
            self.assertTrue(self.info(name)["truncated"])
            self.assertGreaterEqual(under(self.folded(name), "spin"), 20)
            self.assertEqual(stat.S_IMODE((self.dir / name).stat().st_mode), 0o600)

    def test_a_file_that_took_the_place_of_the_safety_copy_is_not_removed(self):
        copy = "p.svg.unfinished.wick"
        self.wick("record", "--backend", self.backend, "-o", "p.svg", "sh", "-c",
                  f"until rm {copy}; do sleep 0.1; done; echo mine > {copy}")
        self.assertEqual((self.dir / copy).read_text(), "mine\n")

    def test_a_safety_copy_that_cannot_be_written_costs_only_a_notice(self):
        name = "p" * 250 + ".svg"
        said = self.wick("record", "--backend", self.backend, "-o", name, spinner(), 50).stderr
        self.assertIn("if wick is killed, this recording will be lost: cannot write", said)
        self.assertEqual(self.names(), [name])

    def record_on_small_disk(self, arguments, before="true", status=125):
        """Record with 12 KB of room in disk/, whose files are then copied to kept/."""
        need_root()
        script = (f"rm -rf rescued kept; mkdir -p disk rescued; mount -t tmpfs -o size=12k x disk; "
                  f"{before}; {WICK} record --backend {self.backend} {arguments}; status=$?; "
                  "cp -r disk kept; exit $status")
        return self.command("unshare", "--mount", "sh", "-c", script, status=status,
                            env={"TMPDIR": "rescued"}).stderr

    def assert_rescued(self, said):
        path, = self.dir.glob("rescued/*")
        self.assertIn(f"the whole recording is saved in rescued/{path.name}", said)
        self.assertIn(f" {self.info(path)['events'][0]['samples']:,} samples", said)
        self.assertGreater(under(self.folded(path), "spin"), 0)
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)

    def test_arguments_that_find_no_room_are_counted(self):
        need_root()
        script = ('read -r _; for i in $(seq 400); do /bin/true "$0" "file$i.c"; done; echo done; '
                  "read -r _")
        process = self.start("--backend", "bpf", "-F", "1", "sh", "-c", script, "x" * 60000,
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        wait_until((self.dir / "profile.wick").exists, "the recording to start")
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        process.send_signal(signal.SIGCONT)
        said = process.communicate("\n", 60)[1]
        # The ring has 4 MiB at this rate.
        lost = int(re.search(r"(\d+) programs lack their labels", said)[1])
        self.assertAlmostEqual(lost, 400 - (4 << 20) // 61000, delta=10)

    def test_a_full_disk_is_said_and_what_was_written_is_kept(self):
        # The disk fills only once some samples are in the file.
        fill = (f"(while kill -0 $$ && ! {WICK} export disk/p.wick | grep -q ';spin '; "
                "do sleep 0.1; done; cat /dev/zero > disk/filler) 2> /dev/null & :")
        said = self.record_on_small_disk(f"-F 4999 -o disk/p.wick {spinner()} 600000",
                                         f"mount -o remount,size=1m disk; {fill}")
        for words in ("cannot write disk/p.wick: No space left on device",
                      "what was written before is kept", "the command was stopped"):
            self.assertIn(words, said)
        self.assertNotIn("wrote", said)
        self.assertTrue(self.info("kept/p.wick")["truncated"])
        self.assertGreater(under(self.folded("kept/p.wick"), "spin"), 0)
        self.assert_rescued(said)

    def test_a_disk_that_is_full_at_the_end_costs_neither_the_recording_nor_an_old_file(self):
        command = f"sh -c '{spinner()} 50; cat /dev/zero > disk/filler'"
        said = self.record_on_small_disk(f"-o disk/p.svg {command}", "echo old > disk/p.svg")
        self.assertIn("cannot write disk/p.svg: No space left on device", said)
        self.assertEqual((self.dir / "kept/p.svg").read_text(), "old\n")
        self.assert_rescued(said)
        said = self.record_on_small_disk(f"-o disk/p.svg -o safe.wick {command}")
        self.assertIn("completed 1 other file", said)
        self.assertFalse(self.info("safe.wick")["truncated"] or os.listdir(self.dir / "rescued"))

    def test_the_safety_copy_gives_its_room_to_the_output(self):
        command = (f"sh -c '{spinner()} 50; "
                   "until fallocate -n -l 512k disk/p.svg.unfinished.wick; do sleep 0.1; done; "
                   "cat /dev/zero > disk/filler; true'")
        said = self.record_on_small_disk(f"-o disk/p.svg {command}",
                                         "mount -o remount,size=1m disk", status=0)
        self.assertIn("wrote disk/p.svg", said)
        self.assertEqual(sorted(os.listdir(self.dir / "kept")), ["filler", "p.svg"])
        self.assertIn("spin", (self.dir / "kept/p.svg").read_text())

    def test_samples_stay_beside_a_picture_that_does_not_fit_if_no_other_place_takes_them(self):
        # At a higher rate, the deep stacks of the program's start might fill the disk.
        said = self.record_on_small_disk(f"-F 99 -o disk/p.svg {spinner()} 100",
                                         "rmdir rescued; mount -t tmpfs -o ro x /dev/shm")
        path, = self.dir.glob("kept/*")
        self.assertIn(f"the whole recording is saved in disk/{path.name}", said)
        self.assertGreater(under(self.folded(path), "spin"), 0)

    def test_an_earlier_copy_is_not_taken_for_the_whole_recording(self):
        command = ("sh -c 'kill -USR1 $PPID; until test -e disk/p.0001.svg; do sleep 0.1; done; "
                   f"{spinner()} 50; cat /dev/zero > disk/filler'")
        self.assert_rescued(self.record_on_small_disk(f"-o disk/p.svg {command}",
                                                      "mount -o remount,size=1m disk"))

    def test_a_disk_that_is_full_at_the_start_keeps_the_command_from_running(self):
        for name in ("p.wick", "p.svg"):
            said = self.record_on_small_disk(f"-o disk/{name} touch ran", "cat /dev/zero > disk/x")
            self.assertIn(f"cannot write disk/{name}: No space left on device", said)
            self.assertNotIn("ran", self.names())

    def test_a_closed_pipe_ends_the_recording_and_the_other_file_is_whole(self):
        process = self.start("-o", "-", "-o", "profile.wick", spinner(), 600000,
                             stdout=subprocess.PIPE)
        self.await_samples(1)
        process.stdout.close()
        self.assertEqual(process.wait(60), 125)
        self.assertIn("cannot write standard output: Broken pipe", process.stderr.read())
        self.assertFalse(self.info("profile.wick")["truncated"])

    def test_a_target_that_dies_ends_the_recording_with_its_names(self):
        target = self.spawn(spinner(), 600000)
        process = self.start("-p", target.pid)
        self.await_samples(1)
        target.kill()
        self.assertEqual(process.wait(60), 0)
        self.assertIn("the target has exited", process.stderr.read())
        self.assertFalse(self.info("profile.wick")["truncated"])
        self.assertGreater(under(self.folded("profile.wick"), "spin"), 0)

    @slow
    @optimised_only
    def test_signals_end_wick_though_its_reader_has_stopped_reading(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        process = self.start("-o", "-", "-o", "profile.wick", spinner(), 600000, stdout=writer)
        self.await_samples(1)
        self.spawn("cat", "/dev/zero", stdout=writer)
        wait_until(lambda: not select.select([], [writer], [], 0)[1], "a full pipe")
        wait_until(lambda: process.terminate() or process.poll() is not None, "wick's end")
        self.assertEqual(process.returncode, 128 + signal.SIGTERM)
        self.assertIn("nothing reads standard output", process.stderr.readline())
        self.assertGreater(under(self.folded("profile.wick"), "spin"), 0)


@slow
class MishapsWithPerf(Mishaps):
    backend = "perf"
