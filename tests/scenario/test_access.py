"""Recording without root, under sudo and in containers, and what `wick doctor` says of each."""

import json
import os
import re

from exact_paths import check_roots, entry_frame
from harness import (WICK, Scenario, alone, compile_program, need_root, optimised_only, share_of,
                     slow, wait_until, weight_of)

# The kernel shares locked memory out by user, so these tests have one to themselves.
USER = 200000 + os.getpid()
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
NO_BTF = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
          "sh"]
NEW_PIDS = ["unshare", "--pid", "--fork", "--kill-child"]
IN_KERNEL = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000"]


def is_whole_spin(stack):
    return stack[1] == "_start" and stack[4:6] == ("main", "spin")


def without_lost(stacks):
    """Without root, a ring lasts for some tens of milliseconds, and wick may be held up longer."""
    return {stack: weight for stack, weight in stacks.items() if "[lost]" not in stack}


class Access(Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.copy = self.share(WICK)
        os.chown(self.dir, USER, USER)
        self.dir.chmod(0o700)

    def spinner(self, *flags):
        program = self.share(compile_program("named_spinner.c", "-DNAME=spin", *flags,
                                             name="spinner"))
        self.dir.chmod(0o700)
        return program

    def confined(self, rule):
        return [compile_program("confined.c"), rule]

    def record_as(self, prefix, *arguments, **options):
        self.said = self.command(*prefix, self.copy, "record", *arguments, **options).stderr
        self.backend = self.info("profile.wick")["backend"]
        return self.folded("--no-inline", "--annotate", "profile.wick")

    def refusal(self, prefix, *arguments, status=125):
        said = self.command(*prefix, self.copy, "record", *arguments, status=status).stderr
        self.assertEqual(len(said.splitlines()), 1, said)
        self.assertFalse((self.dir / "profile.wick").exists() or (self.dir / "ran").exists())
        return said

    def doctor(self, prefix):
        report = json.loads(self.command(*prefix, self.copy, "doctor", "--json").stdout)
        return report["backend"], {check["name"]: check for check in report["checks"]}

    def assert_whole_spin(self, stacks):
        self.assertGreater(share_of(without_lost(stacks), is_whole_spin), 0.8, stacks)

    def assert_kernel_names(self, stacks):
        self.assertGreater(share_of(stacks, lambda stack: "vfs_read_[k]" in stack), 0.3, stacks)


class PerfBackEnd(Access):
    def test_it_is_taken_without_permission_and_says_once_what_it_misses(self):
        stacks = self.record_as(AS_USER, "sh", "-c", '"$0" 100; "$0" 100', self.spinner())
        self.assertEqual(self.backend, "perf")
        self.assert_whole_spin(stacks)
        self.assertEqual(self.said.count("uses the perf_event back end"), 1, self.said)
        for missing in ("kernel frames", "stacks deeper than", "very short processes"):
            self.assertIn(missing, self.said.splitlines()[0])

    def test_it_is_taken_without_btf_or_under_a_filter_and_keeps_kernel_frames(self):
        for prefix, cause, fix in ((NO_BTF, "BTF", "CONFIG_DEBUG_INFO_BTF"),
                                   (self.confined("no-bpf"), "seccomp", "seccomp")):
            with self.subTest(cause):
                self.assert_kernel_names(self.record_as(prefix, *IN_KERNEL))
                self.assertEqual(self.backend, "perf")
                self.assertIn(cause, self.said)
                self.assertNotIn("kernel frames", self.said)
                backend, checks = self.doctor(prefix)
                self.assertEqual((backend, checks["ebpf"]["ok"]), ("perf", False))
                self.assertIn(fix, checks["ebpf"]["fix"])

    def test_it_gives_no_notice_when_it_is_asked_for(self):
        self.assert_whole_spin(self.record_as([], "--backend", "perf", self.spinner(), 100))
        self.assertEqual(self.backend, "perf")
        self.assertNotIn("misses", self.said)

    def test_a_set_user_id_program_is_named_as_the_cause(self):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("needs a folder in which set-user-ID works")
        program = self.spinner()
        self.record_as(AS_USER, "sh", "-c", '"$0" 100; true', program)
        self.assertNotIn("set-user-ID", self.said)
        os.chown(program, USER + 1, USER)
        program.chmod(0o4755)
        for command in ([program, 300], ["sh", "-c", '"$0" 1000; true', program]):
            self.record_as(AS_USER, *command)
            self.assertRegex(self.said, "spinner is set-user-ID.*stopped recording.*sudo before")
            self.assertNotIn("account for", self.said)
        self.assert_whole_spin(self.record_as([], program, 300))
        self.assertNotIn("set-user-ID", self.said)
        self.record_as([], "--backend", "bpf", "-e", "alloc", "sh", "-c", '"$0" 1000; true',
                       program)
        self.assertRegex(self.said, "spinner is set-user-ID.*probes.*-p")

    def test_it_attaches_to_the_users_own_process(self):
        process = self.spawn(*AS_USER, self.spinner(), 60000)
        wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("spinner"), "its start")
        self.assert_whole_spin(self.record_as(AS_USER, "-p", process.pid, self.spinner(), 200))

    def test_locked_memory_sizes_the_stack_copy_and_the_doctor_mends_it(self):
        program = self.spinner("-DFRAME_BYTES=40000", "-fstack-clash-protection")
        tight = ["prlimit", "--memlock=0:", *AS_USER]
        stacks = without_lost(self.record_as(tight, "-F", 499, program, 200))
        self.assertLess(int(re.search(r"deeper than (\d+) KB", self.said)[1]), 40)
        self.assertGreater(share_of(stacks, lambda stack: stack[1:3] == ("[truncated]", "spin")),
                           0.8)
        check = self.doctor(tight)[1]["locked-memory"]
        self.assertFalse(check["ok"])
        command = check["command"].removeprefix("sudo ")
        mended = ["prlimit", "--memlock=0:", "bash", "-c", f'{command} && exec "$@"', "bash",
                  *AS_USER]
        if self.command(*mended, "true", status=None).returncode:
            self.skipTest("this machine's hard limit on locked memory can't be raised")
        self.assertTrue(self.doctor(mended)[1]["locked-memory"]["ok"])
        self.assert_whole_spin(self.record_as(mended, "-F", 499, program, 200))
        self.assertIn("deeper than 60 KB", self.said)


class Refusals(Access):
    def test_each_names_its_cause_and_remedy(self):
        theirs = self.spawn("sleep", 600)
        for prefix, arguments, message in (
                (AS_USER, ["--backend", "bpf"], "CAP_BPF and CAP_PERFMON; use sudo"),
                (AS_USER, ["-p", theirs.pid],
                 f"process {theirs.pid} .* belongs to another user; use sudo"),
                (AS_USER, ["-K"], "no permission to record kernel frames.*sudo"),
                (self.confined("no-perf"), [], "no permission.*seccomp.*wick doctor")):
            with self.subTest(message):
                self.assertRegex(self.refusal(prefix, *arguments, "touch", "ran"), message)

    def test_the_doctor_knows_a_seccomp_filter(self):
        backend, checks = self.doctor(self.confined("no-perf"))
        self.assertIsNone(backend)
        for name in ("sampling", "ebpf", "kernel-frames", "whole-system"):
            self.assertIn("seccomp", checks[name]["fix"])

    @slow
    @optimised_only
    def test_every_descriptor_limit_gives_a_true_profile_or_says_so(self):
        outcomes = set()
        cpus = os.cpu_count()
        for backend in ("auto", "perf"):
            for limit in [*range(5, 48), *range(48, 70 + 6 * cpus, cpus)]:
                done = self.command("prlimit", f"--nofile={limit}", WICK, "record", "-F", 4999,
                                    "--backend", backend, self.spinner("-static"), 40, status=None)
                if done.returncode or ("too many open files" in done.stderr
                                       and "100.0% whole stacks" not in done.stderr):
                    outcomes.add("said")
                    self.assertRegex(done.stderr, "too many open files.*ulimit -n", limit)
                else:
                    outcomes.add("recorded")
                    self.assert_whole_spin(self.folded("profile.wick"))
        self.assertEqual(outcomes, {"said", "recorded"})

    def test_more_threads_than_descriptors(self):
        process = self.spawn("python3", "-c", "import threading, time\nfor i in range(100): "
                             "threading.Thread(target=time.sleep, args=[600]).start()")
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 100, "its threads")
        self.assertRegex(self.refusal(["prlimit", "--nofile=100"], "-p", process.pid, "touch",
                                      "ran"),
                         "too many open files.*each thread.*ulimit -n")
        self.record_as(["prlimit", "--nofile=100:"], "-p", process.pid, "true")

    def test_a_low_soft_limit_is_raised_for_wick_and_not_for_the_command(self):
        done = self.command("prlimit", "--nofile=16:", WICK, "record", "sh", "-c", "ulimit -n")
        self.assertEqual(done.stdout, "16\n")
        self.assertEqual(self.info("profile.wick")["backend"], "bpf")


class Capabilities(Access):
    def test_two_give_ebpf_without_root(self):
        prefix = [*AS_USER, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
        deep = self.spinner("-DFRAME_BYTES=200000")
        self.assert_whole_spin(self.record_as(prefix, deep, 100))
        self.assertEqual(self.backend, "bpf")
        # Kernel names take a third capability, which matters if enough samples fall there.
        said = [line for line in self.said.splitlines() if "CAP_SYSLOG" not in line]
        self.assertEqual(len(said), 1, said)

    @optimised_only  # the sanitizers can't work in a program that has file capabilities
    def test_the_doctors_command_mends_each_lack(self):
        backend, checks = self.doctor(AS_USER)
        self.assertEqual(backend, "perf")
        lacking = ["ebpf", "kernel-frames", "kernel-names", "whole-system"]
        text = self.command(*AS_USER, self.copy, "doctor").stdout
        for name in [*lacking, "other-users"]:
            self.assertRegex(text, f"LACK +{name}")
            self.assertIn(f" {checks[name]['command']}\n", text)
        self.command("sh", "-c", checks["ebpf"]["command"].removeprefix("sudo "))
        backend, checks = self.doctor(AS_USER)
        self.assertEqual((backend, [name for name in lacking if not checks[name]["ok"]]),
                         ("bpf", []))
        self.assert_kernel_names(self.record_as(AS_USER, *IN_KERNEL))
        status = self.command(*AS_USER, self.copy, "record", "cat", "/proc/self/status").stdout
        self.assertRegex(status, r"CapPrm:\s0+\n")

        theirs = self.spawn(self.spinner(), 60000)
        self.command("sh", "-c", checks["other-users"]["command"].removeprefix("sudo "))
        self.assertTrue(self.doctor(AS_USER)[1]["other-users"]["ok"])
        self.assert_whole_spin(self.record_as(AS_USER, "-p", theirs.pid, self.spinner(), 200))

    def test_a_container_without_them_is_told_its_options(self):
        prefix = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"]
        backend, checks = self.doctor(prefix)
        self.assertEqual(backend, "perf")
        self.assertIn("--cap-add BPF --cap-add PERFMON", checks["ebpf"]["command"])


class Sudo(Access):
    environment = {"SUDO_UID": "65534", "SUDO_GID": "65533", "HOME": "/root"}

    def test_the_command_and_every_file_are_the_invokers(self):
        self.dir.chmod(0o777)
        for backend in ("bpf", "perf"):
            done = self.wick("record", "--backend", backend, "-o", "profile.wick", "-o",
                             "flame.svg",
                             "sh", "-c", 'id -u; id -G; echo $HOME $USER; "$@"', "sh", *IN_KERNEL,
                             env=self.environment)
            self.assertEqual(done.stdout, "65534\n65533 65534\n/nonexistent nobody\n")
            self.assert_kernel_names(self.folded("--annotate", "profile.wick"))
        self.wick("export", "profile.wick", "-o", "page.html", env=self.environment)
        for name in ("profile.wick", "profile.wick.old", "flame.svg", "page.html"):
            status = (self.dir / name).stat()
            self.assertEqual((status.st_uid, status.st_gid), (65534, 65533), name)

    def test_a_flag_keeps_root(self):
        done = self.wick("record", "--keep-root", "id", "-u", env=self.environment)
        self.assertEqual(done.stdout, "0\n")
        self.assertEqual((self.dir / "profile.wick").stat().st_uid, 65534)

    def test_a_command_that_only_root_can_reach_is_told_the_flag(self):
        program = self.spinner()
        said = self.wick("record", program, status=126, env=self.environment).stderr
        self.assertIn("--keep-root", said)
        self.assertNotIn("chmod", said)


class Containers(Access):
    def test_a_command_and_a_pid_inside_a_pid_namespace(self):
        prefix = [*NEW_PIDS, "--mount-proc"]
        attach = ["sh", "-c", '"$0" 60000 & wick=$1; shift 2; "$wick" record -p $! "$@"',
                  self.spinner()]
        for backend in ("bpf", "perf"):
            for before in (prefix, prefix + attach):
                with self.subTest(backend=backend, attached=before != prefix):
                    self.assert_whole_spin(self.record_as(before, "--backend", backend,
                                                          self.spinner(), 200))
                    roots = {stack[0]
                             for stack in self.folded("--group", "process", "profile.wick")}
                    self.assertLess(max(int(re.findall(r"\d+", root)[-1]) for root in roots), 10)
        self.assertIn("--pid=host", self.doctor(prefix)[1]["pid-namespace"]["command"])

    @optimised_only  # the sanitizers need their own /proc
    def test_a_proc_of_another_namespace_is_not_believed(self):
        self.assertIn("mount -t proc", self.refusal(NEW_PIDS, "-p", 1, "touch", "ran"))
        self.assert_whole_spin(self.record_as(NEW_PIDS, self.spinner(), 100))

    def test_root_of_a_user_namespace_gets_the_perf_back_end(self):
        prefix = ["unshare", "--map-root-user"]
        os.chown(self.dir, 0, 0)
        self.assert_whole_spin(self.record_as(prefix, self.spinner(), 100))
        self.assertEqual(self.backend, "perf")
        self.assertIn("user namespace", self.doctor(prefix)[1]["ebpf"]["fix"])


@optimised_only
class ShortProcesses(Access):
    @alone
    def test_a_loop_of_thousands_gets_its_due_samples(self):
        """The shell's own account of its time is the judge."""
        loop = "for ((i = 0; i < 2000; i++)); do /bin/true; done; times"
        times = self.wick("record", "bash", "-c", loop, env={"LC_ALL": "C"}).stdout
        due = 999 * sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", times))
        stacks = self.folded("--annotate", "profile.wick")
        self.assertAlmostEqual(weight_of(stacks) / due, 1, delta=0.15)
        self.assertGreater(share_of(stacks, lambda stack: stack[0] == "true"), 0.3)
        roots = {entry_frame(path)
                 for path in ("/bin/bash", "/bin/true", "/lib64/ld-linux-x86-64.so.2")
                 if os.path.exists(path)}
        check_roots(self, stacks, 0.97, roots.__contains__)
