"""However wick ends, no eBPF program, helper process or changed terminal mode outlives it."""

import os
import re
import signal
import subprocess

from addresses import build_id, unnamed_profile
from harness import (SANITIZED, WICK, Scenario, compile_program, has_ended, need, need_root,
                     wait_until)
from terminal import TerminalScenario

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


def pid_in(path):
    return int(wait_until(lambda: path.exists() and path.read_text().strip(), path.name))


class Kernel(Scenario):
    def objects_of(self, pid):
        text = subprocess.run(f"cat /proc/{pid}/fdinfo/*", shell=True, capture_output=True).stdout
        return set(re.findall(r"(?m)^(prog|map|link)_id:\s+(\d+)", text.decode()))

    def is_loaded(self, kind, number):
        return self.command("bpftool", kind, "show", "id", number, status=None).returncode == 0

    def test_no_program_or_map_stays_loaded_though_the_command_lives_on(self):
        need_root()
        need("bpftool")
        for ending in ENDINGS:
            with self.subTest(ending.name):
                # The grandchild would hold any descriptor that the command inherited.
                wick = self.spawn(WICK, "record", "--backend", "bpf", "--", "sh", "-c",
                                  f"exec 3<&0; cat <&3 & echo $! > {ending.name}; wait",
                                  stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
                survivor = pid_in(self.dir / ending.name)
                loaded = self.objects_of(wick.pid)
                self.assertLessEqual({"prog", "map"}, {kind for kind, _ in loaded})
                self.assertTrue(self.is_loaded(*max(loaded)))
                wick.send_signal(ending)
                wick.wait()
                wait_until(lambda: not any(self.is_loaded(*each) for each in loaded), "unloading")
                self.assertFalse(has_ended(survivor))


class Helpers(Scenario):
    def test_a_download_ends_with_wick(self):
        program = compile_program("names/inlined.c", "-s")
        self.write("in.pb", unnamed_profile(program, build_id(program), [0x1000]))
        script = "#!/bin/sh\necho $$ > helper; exec sleep 99\n"
        self.write("bin/debuginfod-find", script).chmod(0o755)
        environment = {**os.environ, "PATH": f"{self.dir}/bin:{os.environ['PATH']}",
                       "DEBUGINFOD_URLS": f"file://{self.dir}"}
        for ending in ENDINGS:
            with self.subTest(ending.name):
                wick = self.spawn(WICK, "report", "in.pb", "--symbols", "bin", env=environment,
                                  stderr=subprocess.DEVNULL)
                helper = pid_in(self.dir / "helper")
                (self.dir / "helper").unlink()
                wick.send_signal(ending)
                wait_until(lambda: has_ended(helper), "the helper's end")


class Modes(TerminalScenario):
    def assert_restored(self, arguments, ending):
        (self.dir / "pid").unlink(missing_ok=True)
        terminal = self.terminal(
            f"ulimit -c 0; before=$(stty -g); sh -c 'echo $$ > pid; exec wick {arguments}'; "
            '[ "$(stty -g)" = "$before" ] && echo same modes')
        terminal.expect("q quit")
        flags = ("alternate_on", "mouse_any_flag", "cursor_flag", "wrap_flag")
        self.assertEqual([terminal.ask(flag) for flag in flags], ["1", "1", "0", "0"])
        os.kill(pid_in(self.dir / "pid"), ending)
        terminal.expect("same modes")
        self.assertEqual([terminal.ask(flag) for flag in flags], ["0", "0", "1", "1"])

    def test_the_viewer_restores_the_terminal_on_every_signal_that_it_can_catch(self):
        self.write("in", "main;work 1\n")
        crashes = [] if SANITIZED else ["SEGV", "BUS", "ABRT", "FPE", "ILL"]
        for name in ["INT", "TERM", "HUP", "QUIT", "PIPE", "ALRM", "USR1", "XCPU", *crashes]:
            with self.subTest(name):
                self.assert_restored("in", signal.Signals["SIG" + name])

    def test_so_does_a_live_recording(self):
        for ending in (signal.SIGTERM, signal.SIGHUP):
            with self.subTest(ending.name):
                self.assert_restored("--live -- sleep 99", ending)
