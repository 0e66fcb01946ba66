"""Sampling on machines unlike the host: with many CPUs, idle ones, and hardware counters."""

import re

import guest
from events import EventChecks, under
from harness import weight_of

BACKENDS = ("bpf", "perf")


class Sampling(EventChecks, guest.GuestScenario):
    @classmethod
    def files(cls):
        return [guest.guest_program(cls.architecture, "hard_to_sample.c"),
                *(guest.guest_program(cls.architecture, "named_spinner.c", f"-DNAME={name}",
                                      name=name) for name in ("left", "right"))]

    def stacks_of(self, arguments):
        self.said = self.sh(f"wick record {arguments}").stderr
        return self.guest_folded()


@guest.in_guests()
class Ticks(Sampling):
    cpus = guest.STEADY

    def test_ticks_inside_calls_on_ebpf_maps(self):
        stacks = self.stacks_of("-F 499 hard_to_sample map_calls 600")
        # The program looks at its clock only now and then, and so runs for longer than it is told.
        event, = self.guest_info()["events"]
        self.assertGreater(event["cpu_time_ns"], 550e6)
        self.assert_near(event["weight"], event["cpu_time_ns"], 0.08)
        self.assertGreater(under(stacks, "main", "map_calls"), 0.95 * weight_of(stacks))
        self.assertLess(under(stacks, "hrtimer_interrupt"), 15)


@guest.in_guests("6.1-aarch64")
class HardwareCounters(Sampling):
    cpus = guest.STEADY

    def test_an_event_that_shares_its_counter_is_scaled_up(self):
        def instructions(rivals):
            self.stacks_of("--backend perf -U -e instructions -c 2000000 "
                           f"hard_to_sample counted {rivals} 400000")
            return self.guest_info()["events"][0]["weight"]
        alone = instructions(0)
        self.assertNotIn("hardware counter", self.said)
        self.assert_near(instructions(15), alone, 0.2)
        self.assertRegex(self.said, r"had a hardware counter for only [1-6]\d\.\d%")


@guest.in_guests("6.1-x86_64")
class IdleCpus(Sampling):
    def test_softirqs_on_an_idle_cpu_are_work(self):
        # The second CPU does the receiving for the first, in this guest's own loopback device.
        self.sh("ip link set lo up && echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus")
        sender = "taskset 1 hard_to_sample datagrams 3000"
        for backend in BACKENDS:
            with self.subTest(backend):
                # In an emulator, wick itself would keep the second CPU from being idle.
                self.sh(f"taskset 1 wick record -a -F 499 --backend {backend} -- {sender}")
                idle = {stack: weight for stack, weight in self.guest_folded().items()
                        if stack[0] == "swapper/1"}
                self.assertGreater(under(idle, "net_rx_action"), 0)
                self.assertEqual([stack for stack in idle if "irq" not in "".join(stack)
                                  and "sysvec" not in "".join(stack)], [])
        hits = self.stacks_of(f"-a -e tracepoint:net:netif_receive_skb -- {sender}")
        self.assertGreater(under(hits, "swapper/1"), 0)


@guest.in_guests("6.1-x86_64")
class ManyCpus(Sampling):
    cpus = ["-accel", "tcg,thread=single", "-smp", "6"]

    def test_only_the_target_is_recorded_though_whole_cpus_report_mappings(self):
        self.start("sh -c 'while :; do left 50; done & left 600000'")
        stacks = self.stacks_of("--command-lines sh -c 'right 1500; right 1500; true'")
        self.assertGreater(under(stacks, "_start", "main", "right"), 0.8 * under(stacks, "right"))
        self.assertGreater(under(stacks, "right"), 20)
        self.assertNotIn(b"/bin/left", self.fetch("profile.wick").read_bytes())
        self.assertLessEqual({stack[0] for stack in stacks}, {"sh", "right"})

    def test_a_running_target_and_its_descendants(self):
        pid = self.start("sh -c 'right 600000 & left 600000'")
        stacks = self.stacks_of(f"-p {pid} -d 2")
        self.sh("killall right")
        self.assertGreater(under(stacks, "_start", "main", "right"), 0)
        self.assertGreater(under(stacks, "_start", "main"), 0.8 * weight_of(stacks))

    def test_a_new_thread_inherits_no_event(self):
        def events_inherited(backend):
            # Each inherited event is one object of this cache, which is in use while its task is.
            script = ("count() { awk '$1 == \"perf_event\" { print $2 }' /proc/slabinfo; }; count; "
                      "threads() { ls /proc/$(pidof hard_to_sample)/task | wc -l; }; "
                      "(until [ $(threads) -gt 100 ]; do sleep 1; done; count >during; echo) | "
                      "hard_to_sample threads 100 0; cat during")
            self.sh(f"cat >script <<'END'\n{script}\nEND")
            before, during = re.findall(r"\d+", self.sh(
                f"wick record --backend {backend} sh script").stdout)
            return int(during) - int(before)
        self.assertGreater(events_inherited("perf"), 100 * 6)
        self.assertLess(events_inherited("bpf"), 50)
