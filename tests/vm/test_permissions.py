"""What a user without root gets and is told, at each of the kernel's settings."""

import json
import re

import guest
from harness import share_of

SYS_PTRACE, SYSLOG, PERFMON, BPF = (1 << number for number in (19, 34, 38, 39))
IN_KERNEL = "dd if=/dev/zero of=/dev/null bs=64k count=3000"


@guest.in_guests()
class Permissions(guest.GuestScenario):
    cpus = guest.STEADY

    @classmethod
    def files(cls):
        return [guest.guest_program(cls.architecture, "confined.c"),
                guest.guest_program(cls.architecture, "undumpable.c"),
                guest.guest_program(cls.architecture, "named_spinner.c", "-DNAME=spin",
                                    name="spinner")]

    def set_kernel(self, paranoid, restrict=0):
        self.sh(f"rm -f profile.wick*; sysctl -w kernel.perf_event_paranoid={paranoid} "
                f"kernel.kptr_restrict={restrict} kernel.perf_event_max_sample_rate=10000")

    def as_user(self, command, capabilities=0, status=0):
        return self.sh(f"confined {capabilities} {command}", status=status)

    def doctor(self, capabilities=0):
        report = json.loads(self.as_user("wick doctor --json", capabilities).stdout)
        return report["backend"], {check["name"]: check for check in report["checks"]}

    def mend(self, name, capabilities=0):
        """Run the doctor's command for a lack, which must then be gone."""
        check = self.doctor(capabilities)[1][name]
        self.assertFalse(check["ok"], check)
        self.sh(check["command"].replace("sudo sysctl", "sysctl -w"))
        self.assertTrue(self.doctor(capabilities)[1][name]["ok"], check)

    def follow(self, said):
        """Run the sysctl command that a message holds."""
        self.sh("sysctl -w " + re.search(r"`(?:sudo )?sysctl (\S+)`", said)[1])

    def assert_whole_spin(self, backend):
        self.assertEqual(self.guest_info()["backend"], backend)
        stacks = {stack: weight for stack, weight in self.guest_folded().items()
                  if stack[0] == "spinner"}
        self.assertGreater(share_of(stacks, lambda stack: stack[1] == "_start" and "spin" in stack),
                           0.8, stacks)

    def test_paranoid_3_refuses_everything_and_says_what_to_do(self):
        self.set_kernel(3)
        for capabilities in (0, BPF | PERFMON):
            said = self.as_user("wick record -- touch ran", capabilities, status=125).stderr
            self.assertRegex(said,
                             r"^wick: no permission.*paranoid is 3.*sudo.*paranoid=2`[^\n]*\n$")
        self.assertEqual(self.sh("ls; sysctl -n kernel.perf_event_paranoid").stdout, "3\n")
        self.assertIsNone(self.doctor()[0])
        self.mend("sampling")
        self.set_kernel(3)
        self.follow(said)
        self.as_user("wick record -F 199 -- spinner 500")
        self.assert_whole_spin("perf")

    def test_paranoid_2_allows_the_users_own_programs(self):
        self.set_kernel(2)
        said = self.as_user("wick record -F 199 -- spinner 500").stderr
        self.assertEqual(said.count("perf_event back end, which misses kernel frames"), 1, said)
        self.assert_whole_spin("perf")
        for target in ("-a", "-C 0", "--cgroup /"):
            said = self.as_user(f"wick record {target} -d 1", status=1).stderr
            self.assertRegex(said, "no permission to record whole CPUs.*is 2.*sudo.*paranoid=0")
        self.assertIn("belongs to another user", self.as_user("wick record -p 1", status=1).stderr)
        self.follow(said)
        self.as_user("wick record -a -d 0.1")

    def test_paranoid_1_adds_kernel_frames(self):
        self.set_kernel(2)
        self.follow(self.as_user("wick record -K -- true", status=125).stderr)
        self.as_user("wick record -K -- true")
        self.assertNotIn("kernel frames", self.as_user(f"wick record -F 199 -- {IN_KERNEL}").stderr)
        self.assertGreater(share_of(self.guest_folded(), lambda stack: "vfs_read" in stack), 0.2)

    def test_capabilities_give_ebpf_at_paranoid_2(self):
        self.set_kernel(2)
        self.as_user("wick record -F 199 -- spinner 500", BPF | PERFMON)
        self.assert_whole_spin("bpf")
        self.assertIn("CAP_SYSLOG",
                      self.as_user(f"wick record -F 199 -- {IN_KERNEL}", BPF | PERFMON).stderr)
        self.as_user(f"wick record -F 199 -- {IN_KERNEL}", BPF | PERFMON | SYSLOG)
        self.assertGreater(share_of(self.guest_folded(), lambda stack: "vfs_read" in stack), 0.2)

    def test_other_users_processes_need_cap_sys_ptrace(self):
        self.set_kernel(2)
        pid = self.start("spinner 600000")
        for target, status in ((f"-p {pid}", 1), ("-a", 0)):
            said = self.as_user(f"wick record {target} -d 1", BPF | PERFMON | SYSLOG, status).stderr
            self.assertIn("CAP_SYS_PTRACE", said)
            self.as_user(f"wick record {target} -F 99 -d 1", BPF | PERFMON | SYSLOG | SYS_PTRACE)
            self.assert_whole_spin("bpf")

    def test_the_doctor_mends_hidden_addresses_and_a_low_rate(self):
        self.set_kernel(2, restrict=2)
        self.mend("kernel-names", SYSLOG)
        self.sh("sysctl -w kernel.perf_event_max_sample_rate=250")
        self.assertIn("sampling at 250 Hz, not 999", self.sh("wick record -- true").stderr)
        self.mend("sample-rate")

    def test_a_timer_that_the_kernel_holds_back(self):
        def remedies(backend, rate, before=":"):
            self.sh(f"wick record --backend {backend} -F {rate} -- sh -c '{before}; spinner 100'")
            return " ".join(problem["fix"] for problem in self.guest_info()["problems"]
                            if "held the sampling" in problem["what"])

        lowering = "sysctl -w kernel.perf_event_max_sample_rate="
        self.set_kernel(2)
        self.assertIn("lower the rate with -F", remedies("perf", 2999, f"{lowering}1100"))
        self.assertEqual(remedies("perf", 99), "")
        self.set_kernel(2)
        self.follow(remedies("bpf", 999, f"{lowering}250"))
        self.assertEqual(remedies("bpf", 999), "")

    def test_root_is_told_the_setting_that_hides_the_kernels_names(self):
        self.set_kernel(2, restrict=2)
        said = self.sh(f"wick record -F 199 -- {IN_KERNEL}").stderr
        self.assertNotIn("sudo", said + self.sh("wick doctor").stdout)
        self.follow(said)
        self.sh(f"wick record -F 199 -- {IN_KERNEL}")
        self.assertGreater(share_of(self.guest_folded(), lambda stack: "vfs_read" in stack), 0.2)

    def test_yama_is_named_only_where_it_is_the_cause(self):
        self.set_kernel(2)
        self.addCleanup(self.sh, "sysctl -w kernel.yama.ptrace_scope=0")
        for scope, command, cause in ((1, "sleep 1", "are sampled"),
                                      (1, "undumpable 1000", "not dumpable"),
                                      (2, "sleep 1", "kernel.yama.ptrace_scope")):
            self.sh(f"sysctl -w kernel.yama.ptrace_scope={scope}")
            said = self.as_user(f"wick record -e off-cpu -- {command}").stderr
            self.assertIn(cause, said)
            self.assertEqual("yama" in said, scope == 2, said)
        self.assertIn("sudo and --backend bpf", said)
        self.assertNotIn("approximate",
                         self.sh("wick record --backend bpf -e off-cpu -- sleep 1").stderr)


class LockdownChecks:
    cpus = guest.STEADY
    TRACING = ["-e tracepoint:sched:sched_switch", "-e kprobe:vfs_read"]
    EBPF = ["--backend bpf", "-e io"]

    def assert_blamed(self, options, checks):
        for option in options:
            said = self.sh(f"wick record {option} -- true", status=125).stderr
            self.assertRegex(said, r"is in lockdown.*; .*boot with lockdown=integrity\n$")
            self.assertNotRegex(said, "sudo|5.19|built without")
        report = json.loads(self.sh("wick doctor --json").stdout)
        self.assertEqual([check["name"] for check in report["checks"]
                          if "lockdown=integrity" in (check["fix"] or "")], checks)
        self.assertRegex(self.sh(f"wick record -F 199 -- {IN_KERNEL}").stderr,
                         "is in lockdown.*uses the perf_event back end")
        self.assertGreater(share_of(self.guest_folded(), lambda stack: "vfs_read" in stack), 0.2)


@guest.in_guests("6.12-x86_64")
class LockdownFromBoot(LockdownChecks, guest.GuestScenario):
    kernel_options = "lockdown=confidentiality"

    def test_it_is_named_as_the_cause_to_root_and_to_a_user(self):
        self.assert_blamed(self.TRACING + self.EBPF, ["ebpf", "probes"])
        self.sh("sysctl -w kernel.perf_event_paranoid=2; rm profile.wick*")
        for option in self.TRACING + self.EBPF:
            said = self.sh(f"wick record {option} -- true", status=125, user="user").stderr
            self.assertIn("is in lockdown", said)
            self.assertNotIn("sudo", said)


@guest.in_guests("6.1-x86_64")
class LockdownRaisedLater(LockdownChecks, guest.GuestScenario):
    kernel_options = "lockdown=integrity"

    def test_the_remedy_allows_everything_until_it_is_raised(self):
        for option in self.TRACING + self.EBPF:
            self.assertNotIn("lockdown", self.sh(f"wick record {option} -- true").stderr)
        self.sh("mount -t securityfs securityfs /sys/kernel/security && "
                "echo confidentiality >/sys/kernel/security/lockdown")
        # The tracepoints that were listed before it was raised can still be opened.
        self.assert_blamed(["-e kprobe:vfs_read", *self.EBPF], ["ebpf", "probes"])
        # As in a container, nothing then shows it but the way in which eBPF is refused.
        self.sh("umount /sys/kernel/security")
        self.assert_blamed(self.EBPF, ["ebpf"])
