"""The agent as the packages' systemd service, which records the whole system."""

import re
import tarfile

import guest
import service_guest
from harness import need, share_of
from push_server import from_pyroscope, total_stacks
from service_guest import AGENT_PID, JOURNAL, SERVE, start_agent

CONTAINER = f"/sys/fs/cgroup/docker/{64 * 'a'}"


@guest.in_guests(service_guest.GUEST)
class Service(guest.GuestScenario):
    kernel_options = service_guest.KERNEL_OPTIONS

    @classmethod
    def files(cls):
        return service_guest.files(*(
            guest.guest_program(cls.architecture, "named_spinner.c", f"-DNAME={name}", name=name)
            for name in ("in_unit", "in_container", "in_neither")))

    def start_services(self):
        """The unit's program is one that only its user may read. Gives the others' pids."""
        self.sh("chown user /bin/in_unit; chmod 700 /bin/in_unit\n"
                "printf '[Service]\\nUser=user\\nExecStart=/bin/in_unit 900000\\n' "
                f">/etc/systemd/system/shop.service; systemctl start shop; mkdir -p {CONTAINER}")
        homes = {"in_container": CONTAINER, "in_neither": "/sys/fs/cgroup"}
        return [self.start(f"sh -c 'echo $$ >{cgroup}/cgroup.procs; exec {program} 900000'")
                for program, cgroup in homes.items()]

    def wait_for_requests(self, folder, count):
        self.sh(f"until [ $(ls {folder} | wc -l) -ge {count} ]; do\n"
                f"[ {AGENT_PID} != 0 ] || {{ {JOURNAL} >&2; exit 1; }}; sleep 1; done")

    def test_it_names_every_service_and_loses_nothing_to_a_restart_in_an_outage(self):
        need("decode-push")
        self.assertEqual(self.sh("systemctl is-enabled wick-agent", status=1).stdout, "disabled\n")
        self.sh("umask 077; echo 'X-Scope-OrgID: tenant' >/etc/wick/agent.headers")
        self.sh(start_agent("--every 2 --label env=test"))
        others = self.start_services()
        status = self.sh(f"cat /proc/{AGENT_PID}/status").stdout
        self.assertRegex(status, r"(?s)Uid:\t6\d{4}\t.*NoNewPrivs:\t1\nSeccomp:\t2")

        spool = "/var/lib/wick-agent/spool"
        self.wait_for_requests(spool, int(self.sh(f"ls {spool} | wc -l").stdout) + 12)
        # An agent that ends gives its last requests ten seconds, which a busy guest may overrun.
        self.sh(f"kill -STOP {' '.join(map(str, others))}; systemctl stop wick-agent shop")
        self.assertEqual(self.sh(f"stat -c %a {spool} {spool}/* | uniq").stdout, "700\n600\n")
        waiting = self.sh(f"md5sum {spool}/* | cut -c-32").stdout.split()
        self.sh(f"{SERVE}; systemctl start wick-agent")
        self.wait_for_requests("got", len(waiting))
        self.sh("systemctl stop wick-agent; journalctl --sync; tar -cf got.tar got")
        journal = self.sh(JOURNAL).stdout
        self.assertIn(f"; {len(waiting)} left in the spool", journal)
        self.assertEqual(len(re.findall("Deactivated successfully", journal)), 2, journal)
        self.assertNotIn("perf_event back end", journal)
        got = self.sh("md5sum got/tenant-* | cut -c-32").stdout.split()
        self.assertEqual({got.count(digest) for digest in waiting}, {1})

        with tarfile.open(self.fetch("got.tar")) as archive:
            profiles = [from_pyroscope(archive.extractfile(member).read())
                        for member in archive if member.isfile()]
        self.assertEqual({profile.labels["env"] for profile in profiles}, {"test"})
        for service, program in (("shop.service", "in_unit"), ("in_neither", "in_neither"),
                                 (f"docker-{12 * 'a'}", "in_container")):
            with self.subTest(service):
                stacks = total_stacks(profile for profile in profiles
                                      if profile.labels["service_name"] == service)
                self.assertTrue(stacks, journal)
                self.assertGreater(share_of(stacks, lambda stack: stack[:2] == (program, "_start")
                                            and program in stack[2:]), 0.3, stacks)
        self.assertIn("do_syscall_64", {name for stack in total_stacks(profiles) for name in stack})
