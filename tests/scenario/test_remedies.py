"""Each test meets a lack, reads the remedy that wick prints, follows it, and sees that it works."""

import json
import os
import re
import shutil

from harness import (FIXTURES, ROOT, WICK, Scenario, compile_program, need_root, optimised_only,
                     share_of, slow, spinner, wait_until, weight_of)

USER = 300000 + os.getpid()
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
GETPPID = "tracepoint:syscalls:sys_enter_getppid"
# Runs its arguments while the wick that started it reads nothing. Threads stop a moment after kill.
STALLING = ["sh", "-c", """kill -STOP $PPID
    while grep -qs "^State:.[^T]" /proc/$PPID/task/*/status; do sleep 0.01; done
    "$@"; kill -CONT $PPID""", "sh"]


def remedies(info, words):
    return [problem["fix"] for problem in info["problems"] if words in problem["what"]]


def in_spin(stacks):
    return share_of(stacks, lambda stack: stack[1] == "_start" and "spin" in stack)


class Usage(Scenario):
    def follow(self, rows, status):
        """A row is a command that fails, words of its remedy, and the command that follows it."""
        for wrong, remedy, right in rows:
            with self.subTest(wrong):
                said = self.wick(*wrong.split(), status=None)
                self.assertIn(said.returncode, status, said.stderr)
                self.assertIn(remedy, said.stderr.partition("; ")[2])
                self.wick(*right.split())

    def test_views_and_files(self):
        self.write("in", "main;work 3\n")
        self.write("maps", "@[\n  main+2\n, cat]: 3\n")
        self.write("mixed", "main;work 3\nmain;rest 2\n" + "some remark\n" * 40)
        shutil.copy(FIXTURES / "wick/version-1.wick", self.dir / "stages")
        self.follow([
            ("export in --from 1", "leave out --from", "export in"),
            ("export in --group cpu", "leave out --group", "export in"),
            ("export in --only-comm a", "leave out --only-comm", "export in"),
            ("export in -U", "leave out -U", "export in"),
            ("export maps --only-pid 7", "use --only-comm", "export maps --only-comm cat"),
            ("export stages --event no", "to --event", "export stages --event page-faults"),
            ("export mixed", "--input-format folded", "export mixed --input-format folded"),
            ("export in -o out.xyz", "with -f", "export in -o out.xyz -f svg"),
            ("export in -o /dev/full -f svg", "place with -o", "export in -o out.svg"),
            ("export in -o in/out.svg", "place with -o", "export in -o out.svg"),
            ("diff in stages", "add --weight samples", "diff in stages --weight samples"),
        ], (1, 2))

    def test_recordings(self):
        self.follow([
            ("record", "give a command", "record true"),
            ("record -F 9 -c 100000 true", "one of -F and -c", "record -c 100000 true"),
            ("record -c 1 true", "a rate with -F", "record -F 99 true"),
            ("record -e cpu,faults true", "its own -e", "record -e cpu -e faults true"),
            ("record -e faults:u true", "-U keeps", "record -e faults -U true"),
            ("record --event faults -o a.svg true", "chosen with -e",
             "record -e faults --event faults -o a.svg true"),
        ], (1, 2, 125))

    def test_commands_and_tasks(self):
        script = self.write("own-script", "#!/bin/sh\n")
        self.assertIn("`chmod +x` it", self.wick("record", "./own-script", status=126).stderr)
        script.chmod(0o755)
        self.assertIn("did you mean ./own-script",
                      self.wick("record", "own-script", status=127).stderr)
        process = self.spawn("python3", "-c", "import threading, time\n"
                             "threading.Thread(target=time.sleep, args=[600]).start()")
        tid, = wait_until(lambda: set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)},
                          "its thread")
        self.follow([(f"record -p {tid} ./own-script", "with -t",
                      f"record -t {tid} ./own-script")], [125])


class Losses(Scenario):
    def setUp(self):
        need_root()
        super().setUp()

    def record_stalled(self, options, *command):
        self.wick("record", "--backend", "perf", *options, "--", *STALLING, *command)
        info = self.info("profile.wick")
        return sum(event["lost"] for event in info["events"]), set(remedies(info, "were lost"))

    def test_a_tracepoint_is_sampled_less_often_even_beside_a_timer(self):
        command = [compile_program("known_calls.cc"), "calls", 750]
        for events in (["-e", GETPPID], ["-e", "cpu", "-F", 99, "-e", GETPPID]):
            lost, (remedy,) = self.record_stalled(events, *command)
            self.assertGreater(lost, 1000)
            self.assertNotIn("-F", remedy)
            advised = re.search(r"such as (-c \d+)", remedy)[1].split()
            self.assertEqual(self.record_stalled([*events, *advised], *command), (0, set()))
            self.assertAlmostEqual(weight_of(self.folded("profile.wick", "--event", GETPPID)), 3000,
                                   delta=100 * os.cpu_count())

    def test_a_timer_is_slowed(self):
        lost, (remedy,) = self.record_stalled(["-F", 9999], spinner(), 300)
        self.assertGreater(lost, 0)
        self.assertIn("lower the rate with -F", remedy)
        self.assertEqual(self.record_stalled(["-F", 49], spinner(), 300), (0, set()))


class Privileges(Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.copy = self.share(WICK)
        # No other user may reach a copy that gets capabilities.
        os.chown(self.dir, USER, USER)
        self.dir.chmod(0o700)

    def as_user(self, *arguments, **options):
        return self.command(*AS_USER, self.copy, *arguments, **options)

    def own_info(self):
        return json.loads(self.as_user("info", "--json", "profile.wick").stdout)

    def checks(self, *prefix):
        report = json.loads(self.command(*prefix, self.copy, "doctor", "--json").stdout)
        return {check["name"]: check for check in report["checks"]}

    def follow_doctor(self, name):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("needs a folder in which a file's capabilities work")
        self.command("sh", "-c", self.checks(*AS_USER)[name]["command"].removeprefix("sudo "))

    @slow
    def test_what_a_user_is_told_to_use_sudo_for_works_as_root(self):
        theirs = self.spawn("sleep", 600)
        for options in (["--backend", "bpf"], ["-K"], ["-e", "io"], ["-e", GETPPID],
                        ["-e", "context-switches"], ["-p", theirs.pid]):
            with self.subTest(options):
                self.assertIn("; use sudo", self.as_user("record", *options, "true",
                                                         status=125).stderr)
                self.wick("record", *options, "-o", "root.wick", "true")

    @slow
    def test_other_ways_around_a_refusal(self):
        self.assertIn("or -e off-cpu", self.as_user("record", "-e", "context-switches", "true",
                                                    status=125).stderr)
        self.as_user("record", "-e", "off-cpu", "true")
        no_bpf = [compile_program("confined.c"), "no-bpf", WICK, "record", "--backend"]
        self.assertIn("use --backend perf", self.command(*no_bpf, "bpf", "true", status=125).stderr)
        self.command(*no_bpf, "perf", "true")
        for wrong, remedy, right in (
                (["--backend", "perf", "-e", "io"], "leave out --backend perf", ["-e", "io"]),
                (["--alloc-interval", "2GiB"], "lower --alloc-interval",
                 ["--alloc-interval", "1GiB"])):
            self.assertIn(remedy, self.wick("record", "-e", "alloc", *wrong, "true",
                                            status=2).stderr)
            self.wick("record", "-e", "alloc", *right, "true")

        invoker = {"SUDO_UID": "65534", "SUDO_GID": "65534"}
        private = [shutil.copy("/bin/true", self.dir)]
        self.assertIn("--keep-root", self.wick("record", *private, status=126, env=invoker).stderr)
        self.wick("record", "--keep-root", *private, env=invoker)

    @slow
    @optimised_only  # the sanitizers need their own /proc
    def test_a_pid_namespace_gets_its_own_proc(self):
        inside = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"]
        record = f"{self.copy} record -p 1 true; exit"
        said = self.command(*inside, record, status=125).stderr
        self.command(*inside, re.search("`(mount .*)`", said)[1] + " && " + record)

    def test_root_without_capabilities_is_sent_to_the_host_and_not_to_sudo(self):
        theirs = self.spawn(*AS_USER, "sleep", 600)
        wait_until(lambda: os.readlink(f"/proc/{theirs.pid}/exe").endswith("sleep"), "its start")
        os.chown(self.dir, 0, 0)
        for prefix in (["setpriv", "--bounding-set=-all"], ["unshare", "--map-root-user"]):
            for options in (["--backend", "bpf"], ["-K"], ["-e", "io"], ["-e", GETPPID],
                            ["-e", "context-switches"], ["-p", theirs.pid]):
                with self.subTest(prefix=prefix, options=options):
                    said = self.command(*prefix, self.copy, "record", *options, "true",
                                        status=125).stderr
                    self.assertIn("record from the host", said)
                    self.assertNotIn("sudo", said)
            self.assertNotIn("sudo", str(self.checks(*prefix)))

    def test_a_process_that_is_not_dumpable_is_called_so(self):
        sleeper = shutil.copy(compile_program("undumpable.c"), self.dir)
        self.as_user("record", "-e", "off-cpu", sleeper, 1000)
        (problem,) = [problem for problem in self.own_info()["problems"]
                      if "approximate" in problem["what"]]
        self.assertIn("not dumpable", problem["what"])
        self.assertNotIn("yama", problem["what"])
        self.assertIn("sudo and --backend bpf", problem["fix"])
        # The file holds the cause, so another reader gets other words.
        self.assertIn("as root with --backend bpf",
                      remedies(self.info("profile.wick"), "approximate")[0])
        self.assertNotIn("sudo", self.wick("info", "profile.wick").stdout)

        stacks = self.record("--backend", "bpf", "-e", "off-cpu", sleeper, 100)
        self.assertGreater(share_of(stacks, lambda stack: "main" in stack), 0.8, stacks)
        self.assertEqual(remedies(self.info("profile.wick"), "approximate"), [])

    @optimised_only  # the sanitizers can't work in a program that has file capabilities
    def test_after_setcap_the_command_has_its_environment_and_no_capability(self):
        self.follow_doctor("ebpf")
        given = {"LD_LIBRARY_PATH": "/a:/b", "LD_PRELOAD": "libm.so.6", "TMPDIR": "/c=d",
                 "GCONV_PATH": "/e", "LOCPATH": "/f", "TZDIR": "/g", "MALLOC_CHECK_": "0",
                 "MALLOC_ARENA_MAX": "2", "NLSPATH": "", "PLAIN": "h", "PATH": os.environ["PATH"],
                 "GLIBC_TUNABLES": "glibc.malloc.check=0:glibc.malloc.arena_max=2:other.name=1"}
        variables = [f"{name}={value}" for name, value in given.items()]
        prefix = [*AS_USER, "env", "-i", *variables, self.copy, "record"]
        self.assertCountEqual(self.command(*prefix, "env").stdout.splitlines(), variables)
        self.assertEqual(self.own_info()["backend"], "bpf")
        seen = self.command(*prefix, "cat", "/proc/self/status", "/proc/self/maps").stdout
        self.assertIn("/libm.so.6", seen)
        self.assertEqual(re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\s0*(.*)", seen), [""] * 4)

    @slow
    @optimised_only
    def test_the_doctor_is_right_about_a_program_of_mode_0700(self):
        self.follow_doctor("other-users")
        checks = self.checks(*AS_USER)
        self.assertEqual((checks["other-users"]["ok"], checks["private-files"]["ok"]),
                         (True, False))
        self.assertEqual((checks["private-files"]["fix"], checks["private-files"]["command"]),
                         ("run wick with sudo", None))
        program = shutil.copy(spinner(), self.dir / "theirs")
        theirs = self.spawn(program, 60000)
        target = ["-p", theirs.pid, shutil.copy(spinner(), self.dir / "pause"), 200]
        self.as_user("record", *target)
        self.assertGreater(in_spin(self.folded("profile.wick")), 0.8)
        program.chmod(0o700)
        self.as_user("record", *target)
        self.assertEqual(in_spin(self.folded("profile.wick")), 0)
        self.assertIn("use sudo", remedies(self.own_info(), "could not be read")[0])
        self.assertTrue(self.checks()["private-files"]["ok"])
        self.assertGreater(in_spin(self.record(*target)), 0.8)


class Wording(Scenario):
    def test_a_stored_remedy_that_is_no_cause_is_shown_as_it_stands(self):
        self.assertEqual(remedies(self.info(FIXTURES / "wick/version-1.wick"), "in dash"),
                         ["install the package dash-dbgsym, or set DEBUGINFOD_URLS"])

    def test_a_stripped_program_is_named_from_an_unstripped_copy(self):
        program = shutil.copy(spinner(), self.dir / "stripped")
        self.command("strip", program)
        self.wick("record", program, 100)
        self.assertIn("--symbols DIR", remedies(self.info("profile.wick"), "in stripped")[0])
        named = self.folded("profile.wick", "--symbols", spinner().parent)
        self.assertGreater(in_spin(named), 0.5, named)

    def test_lint_finds_flags_and_sudo_below_the_command_line(self):
        self.write("src/cli/flags.c", """{"frequency", 'F', "HZ"}, {"event", 0, "NAME"}""")
        self.write("src/query/a.c", '''/* "give --event" */ '"'; "run `perf record -F 9`, or cc -g";
            "lower -" "F"; "give --event";
            "use `sudo true`"; "-F";''')
        done = self.command("python3", "-B", ROOT / "tools/check_wording.py", "src/query/a.c",
                            "src/cli/flags.c", status=1)
        self.assertEqual(re.findall(r"a.c:(\d): (\S+)", done.stdout),
                         [("2", "-F"), ("2", "--event"), ("3", "sudo")])
