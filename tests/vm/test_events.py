"""Every event on every kernel; and what only a guest may do: kprobes, and the whole system."""

import json

import guest
from events import OWN_NEW, EventChecks, on_cpu, printed_amounts, printed_locks, under
from files import FileChecks, by_file
from harness import weight_of

CHECKOUT = "uprobe:known_calls:shop::checkout"
SECOND = 10**9


@guest.in_guests()
class Events(EventChecks, FileChecks, guest.GuestScenario):
    @classmethod
    def files(cls):
        failing = guest.guest_program(cls.architecture, "failed_allocations.cc", *OWN_NEW)
        bare = guest.guest_program(cls.architecture, "known_locks.c", "-s", name="bare_locks")
        return [failing, bare, *(guest.guest_program(cls.architecture, source) for source in (
            "known_waits.c", "known_calls.cc", "known_allocations.cc", "on_terminal.c",
            "known_files.c", "known_locks.c", "known_heap.c"))]

    def record(self, arguments, backend="bpf"):
        self.recorded = self.sh(f"wick record --backend {backend} {arguments}")
        return self.guest_folded()

    def make_cgroup(self, name):
        self.sh(f"cd /sys/fs/cgroup && echo +pids >cgroup.subtree_control && mkdir {name}")

    def start_sleeper(self, before=""):
        pid = int(self.sh(f"sh -c '{before} exec known_waits asleep 0' >/dev/null 2>&1 & echo $!; "
                          "until [ $(cat /proc/$!/task/*/stat | grep -c 'waits) S') = 2 ]; "
                          "do sleep 0.1; done").stdout)
        self.addCleanup(self.sh, f"kill -9 {pid}")
        return pid

    def test_waits(self):
        wall = self.record("-e wall -F 499 known_waits mixed 300")
        self.assert_amounts(wall, printed_amounts(self.recorded.stdout), 0.1)
        self.assertGreater(under(wall, "on_lock", "[woken by holder]"), 0)
        self.assertGreater(under(on_cpu(wall), "computing"), 0.25 * SECOND)
        self.assertNotIn("bpf_", str([stack for stack in wall if "[sleeping]" in stack]))

    def files_of(self, event):
        return self.guest_folded(f"--group file --weight value --event {event} profile.wick")

    def test_files_and_sockets(self):
        self.record("-e io -- sh -c 'ip link set lo up; cd $(mktemp -d); for part in "
                    "files sockets ipv6 lists mounts; do known_files $part || exit; done'")
        self.assert_files(self.recorded.stdout, self.files_of("io"), self.files_of("io-time"))

    def test_files_of_a_container(self):
        cgroup = f"docker-{64 * 'e'}.scope"
        self.make_cgroup(cgroup)
        self.record(f"-e io -- sh -c 'echo $$ >/sys/fs/cgroup/{cgroup}/cgroup.procs; "
                    "cd $(mktemp -d); exec known_files mounts'")
        moved = by_file(self.files_of("io"))
        self.assertEqual(moved[f"/bound/a (in docker-{12 * 'e'})", "write"], 803)
        self.assertEqual([size for (name, _), size in moved.items() if name.endswith("/outer")],
                         [804])

    def test_locks_with_and_without_symbols(self):
        self.record("-e lock sh -c 'known_locks two 1; bare_locks kinds 100; bare_locks idle 30'")
        report = json.loads(self.wick("report", "--json", self.fetch("profile.wick")).stdout)
        seen = {lock["name"]: lock for lock in report["locks"]}
        printed = printed_locks(self.recorded.stdout)
        self.assertEqual(seen["queue_lock"]["released_by"], "hold_mutex")
        self.assertEqual(seen["table_lock"]["released_by"], "hold_to_write")
        expected = {name if name.endswith("_lock") else lock.address
                    for name, lock in printed.items()}
        self.assertEqual({name for name, lock in seen.items() if lock["total"] > SECOND / 50},
                         expected)

    def test_storm_of_switches(self):
        wall = self.record("-e wall -F 99 known_waits storm 15000")
        self.assert_amounts(wall, {"ping": printed_amounts(self.recorded.stdout)["ping"]}, 0.1)

    def test_sleepers_in_a_process_a_cgroup_and_the_whole_system(self):
        self.make_cgroup("sleepers")
        pid = self.start_sleeper("echo $$ >/sys/fs/cgroup/sleepers/cgroup.procs;")
        for target in (f"-p {pid}", "--cgroup sleepers", "-a"):
            with self.subTest(target):
                stacks = self.record(f"-e off-cpu -d 4 {target}")
                duration = self.guest_info()["duration_ns"]
                self.assert_amounts(stacks, {"on_pipe": duration, "asleep_already": duration}, 0.15)
                self.assertEqual(under(stacks, "kthreadd") > 0, target == "-a")

    def test_a_task_that_leaves_the_cgroup_is_counted_until_then(self):
        self.make_cgroup("visited")
        visit = ("echo $$ >/sys/fs/cgroup/visited/cgroup.procs; sleep 0.5; "
                 "echo $$ >/sys/fs/cgroup/cgroup.procs; sleep 5; true")
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.record(f"-e wall -F 199 --cgroup visited -- sh -c '{visit}'", backend)
                self.assertGreater(under(stacks, "sh", "[sleeping]"), 0.45 * SECOND)
                self.assertLess(under(stacks, "sh"), self.guest_info()["duration_ns"] - 3 * SECOND)

    def test_a_process_that_has_exited_does_not_sleep(self):
        self.make_cgroup("mortal")
        # Without a nap, the child might end before any tick or switch has seen its new name.
        unreaped = "echo $$ >/sys/fs/cgroup/mortal/cgroup.procs; /bin/usleep 50000 & exec sleep 4"
        for backend in ("bpf", "perf"):
            for target in ("--cgroup mortal", "-a"):
                with self.subTest(backend=backend, target=target):
                    stacks = self.record(f"-e wall -F 99 {target} -- sh -c '{unreaped}'", backend)
                    self.assertGreater(under(stacks, "usleep"), 0)
                    self.assertLess(under(stacks, "usleep", "[sleeping]"), SECOND)
                    self.assertGreater(under(stacks, "sleep", "[sleeping]"), 3.5 * SECOND)

    def test_a_set_user_id_program_sleeps_though_it_is_reported_to_exit(self):
        self.sh("mkdir /tmp/set-id && cp $(which known_waits) /tmp/set-id && "
                "chown 1234 /tmp/set-id/known_waits && chmod u+s /tmp/set-id/known_waits")
        stacks = self.record("-e wall -F 99 -a -- /tmp/set-id/known_waits mixed 300", "perf")
        self.assert_near(under(stacks, "known_waits"),
                         printed_amounts(self.recorded.stdout)["main"], 0.2)

    def test_sleepers_in_a_threaded_cgroup(self):
        self.make_cgroup("threaded")
        self.sh("cd /sys/fs/cgroup/threaded && mkdir part && echo threaded >part/cgroup.type")
        self.start_sleeper("echo $$ >/sys/fs/cgroup/threaded/part/cgroup.procs;")
        for backend in ("bpf", "perf"):
            with self.subTest(backend):
                stacks = self.record("-e off-cpu -d 4 --cgroup threaded/part", backend)
                self.assert_near(under(stacks, "known_waits", "[sleeping]"),
                                 2 * self.guest_info()["duration_ns"], 0.15)

    def test_waits_without_root(self):
        self.sh("sysctl kernel.perf_event_paranoid=2")
        done = self.sh("wick record -e wall -F 199 -o /tmp/own.wick known_waits mixed 500",
                       user="user")
        self.assertIn("approximate", done.stderr)
        amounts = printed_amounts(done.stdout)
        self.assertGreater(under(self.guest_folded("/tmp/own.wick"), "known_waits", "[sleeping]"),
                           0.7 * (amounts["on_lock"] + amounts["on_pipe"] + amounts["in_sleeps"]))

    def test_the_heaps_peak_through_a_fork(self):
        self.assert_amounts(self.record("-e heap known_heap forks"),
                            {"base": 8 << 20, "seed": 32 << 20, "grown": 32 << 20, "spike": 0}, 0)

    def test_allocations_and_leaks(self):
        for events in ("-e alloc", "-e alloc -e leaks"):
            allocated = self.record(f"{events} known_allocations")
            self.assert_amounts(allocated, printed_amounts(self.recorded.stdout), 0.15)
        self.assert_amounts(self.guest_folded("--event leaks profile.wick"),
                            printed_amounts(self.recorded.stdout, 2), 0.15)

    def test_failed_allocations(self):
        self.sh("sysctl -w vm.overcommit_memory=1")
        for events in ("-e alloc", "-e alloc -e leaks"):
            self.assert_failures(self.record(f"{events} failed_allocations"), self.recorded.stdout)
        self.assert_amounts(self.guest_folded("--event leaks profile.wick"),
                            printed_amounts(self.recorded.stdout, 2), 0)

    def test_io(self):
        self.assert_transfers(self.record("-e io known_calls io 12000"), 12000)

    def test_every_kind_of_probe(self):
        call = {"x86_64": "__x64_sys_getppid", "aarch64": "__arm64_sys_getppid"}[self.architecture]
        events = [f"kprobe:{call}", "tracepoint:syscalls:sys_enter_getppid", CHECKOUT]
        for backend, count in (("bpf", 500), ("perf", 10)):
            self.sh(f"wick record --backend {backend} -e {' -e '.join(events)} "
                    f"known_calls calls {count}")
            for event in events:
                with self.subTest(backend=backend, event=event):
                    self.assert_calls(self.guest_folded(f"--event {event} profile.wick"), count)
            for stack in self.guest_folded():
                self.assertRegex(stack[-1], "_sys_getppid$")
        self.assertEqual(self.sh("cat /sys/kernel/tracing/dynamic_events").stdout, "")

    def test_kprobes_that_cannot_be(self):
        for function, advice in {"vfs_reed": "nearest: vfs_read", "vfs_read+3": "has no function",
                                 "notify_die": "cannot probe notify_die"}.items():
            with self.subTest(function):
                done = self.sh(f"wick record -e kprobe:{function} true", status=None)
                self.assertIn(advice, done.stderr)
                self.assertNotEqual(done.returncode, 0)

    def test_user_probes_follow_relatives(self):
        self.make_cgroup("family")
        for target, before in (("", ""), ("-a", ""),
                               ("--cgroup family", "echo $$ >/sys/fs/cgroup/family/cgroup.procs;")):
            with self.subTest(target):
                stacks = self.record(f"-e {CHECKOUT} {target} -- "
                                     f"sh -c '{before} (known_calls family 10; true); true'")
                self.assertEqual((under(stacks, "often"), under(stacks, "seldom")), (300, 200))

    def test_all_together_on_the_whole_system(self):
        self.record("-a -e cpu -e wall -e io -e leaks -e page-faults -- known_calls io 100")
        self.assert_transfers(self.guest_folded("--event io profile.wick"), 100)
        for event in ("cpu", "wall", "leaks", "page-faults"):
            self.assertTrue(self.guest_folded(f"--event {event} profile.wick"), event)

    def test_a_trigger_freezes_top(self):
        screen = self.sh("""
            : >screen
            on_terminal screen sh -c 'echo $$ >pid
                exec wick top --window 10s --trigger kprobe:ksys_sync -o frozen.wick' &
            until grep -q md5sum screen || ! kill -0 $!; do head -c 3000000 /dev/zero | md5sum; done
            head -c 3000000 /dev/zero | md5sum; sync
            until grep -q frozen screen || ! kill -0 $!; do sleep 0.1; done
            head -c 3000000 /dev/zero | sha1sum
            kill $(cat pid); wait; cat screen""").stdout
        self.assertIn("frozen", screen)
        tasks = {stack[0] for stack in self.guest_folded("frozen.wick")}
        self.assertEqual(tasks & {"md5sum", "sha1sum"}, {"md5sum"})
        self.assertEqual(weight_of(self.guest_folded("--event kprobe:ksys_sync frozen.wick")), 1)
