"""`wick profile`, the stand-in for bcc's profile. Only a test's own processes are sampled."""

import re
import signal
import subprocess

from harness import WICK, Scenario, compile_program, need_root, parse_folded, weight_of, wait_until


class BccProfile(Scenario):
    def start_target(self):
        self.target = self.spawn(compile_program("inlined_spin.c"), "-1")
        wait_until(self.cpu_ticks, "the target to start")
        return self.target.pid

    def cpu_ticks(self):
        with open(f"/proc/{self.target.pid}/stat") as stat:
            return sum(map(int, stat.read().split()[13:15]))

    def test_folded_user_stacks(self):
        done = self.wick("profile", "-U", "-F", "499", "-adf", "1", "-p", self.start_target(),
                         "--stack-storage-size", "32768", "--hash=1")
        stacks = parse_folded(done.stdout)
        self.assertEqual({stack[:2] for stack in stacks}, {("inlined_spin", "_start")})
        self.assertGreater(weight_of(stacks, lambda stack: stack[-2:] == ("main", "outer")), 0)
        self.assertNotRegex(done.stdout, r"_\[k\]|;-;")
        counts = [int(line.split()[-1]) for line in done.stdout.splitlines()]
        self.assertEqual(counts, sorted(counts))
        self.assertLess(sum(counts), 5000)

    def test_the_kernel_is_delimited_and_annotated(self):
        need_root()
        text = self.wick("profile", "-F", "999", "-adf", "-L", self.start_target(), "1").stdout
        self.assertRegex(text, r";main;outer;\w*getppid;-;\w+_\[k\]")
        for stack in parse_folded(text):
            kernel = [frame for frame in stack if frame.endswith("_[k]")]
            self.assertEqual(list(stack[stack.index("-") + 1:]) if "-" in stack else [], kernel)

    def test_lines_until_interrupted_and_read_back(self):
        pid = self.start_target()
        wick = self.spawn(WICK, "profile", "-U", "-p", pid, stdout=subprocess.PIPE, text=True)
        banner = wick.stdout.readline()
        self.assertEqual(banner, f"Sampling at 49 Hertz of PID [{pid}] by user stack... "
                                 "Hit Ctrl-C to end.\n")
        start = self.cpu_ticks()
        wait_until(lambda: self.cpu_ticks() > start + 50, "the target to run")
        wick.send_signal(signal.SIGINT)
        text = wick.stdout.read()
        self.assertEqual(wick.wait(), 0)
        self.assertRegex(text, rf"\n    outer\n    main\n(    \w+\n)+"
                               rf"    -                inlined_spin \({pid}\)\n        \d+\n\n")
        self.assertEqual(weight_of(self.folded("-", stdin=banner + text)),
                         sum(map(int, re.findall(r"^        (\d+)$", text, re.M))))

    def test_refusals_name_the_flag(self):
        pid = str(self.start_target())
        for words, named in ((["--cgroupmap", "m"], "--cgroupmap"), (["--ebpf"], "--ebpf"),
                             (["--mntnsmap", "m"], "--mntnsmap"), (["-A"], "--address"),
                             (["-U", "-K"], "--kernel-stacks-only"), (["-L", pid], "--tid"),
                             (["-F", "9", "-c", "9"], "--count"), (["2"], "too many")):
            with self.subTest(words):
                done = self.wick("profile", "-p", pid, *words, "1", status=2)
                self.assertIn(named, done.stderr)
