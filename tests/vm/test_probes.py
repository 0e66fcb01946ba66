"""What probes and system calls count, on each kernel and architecture."""

import guest
from events import LOOPING_ENTRIES, EventChecks, printed_amounts, under
from harness import build_with, need

GO_MACHINES = {"x86_64": "amd64", "aarch64": "arm64"}


@guest.in_guests()
class Counts(EventChecks, guest.GuestScenario):
    @classmethod
    def files(cls):
        need("go")
        go = build_with("growing_stacks.go", "go", "build", "-o", "{}",
                        env={"GOARCH": GO_MACHINES[cls.architecture]})
        return [go, *(guest.guest_program(cls.architecture, source) for source in (
            "looping_entries.c", "odd_transfers.c", "known_growth.c", "known_wakeups.c"))]

    def record(self, arguments, backend="bpf"):
        self.recorded = self.sh(f"wick record --backend {backend} {arguments}")
        return self.guest_folded()

    def test_a_first_instruction_that_runs_again_is_one_call(self):
        events = " ".join(f"-e uprobe:looping_entries:{name}" for name in LOOPING_ENTRIES)
        for backend in ("bpf", "perf"):
            self.record(f"{events} looping_entries", backend)
            self.assert_looping_entries(self.guest_info())
        self.assertEqual(under(self.record("-e alloc looping_entries"), "je_malloc"), 70)

    def test_a_go_function_that_grows_its_stack_is_called_once(self):
        stacks = self.record("-e uprobe:growing_stacks:main.leaf growing_stacks")
        self.assertEqual(under(stacks, "main.main.func1", "main.leaf"), 1000)

    def test_calls_whose_result_is_not_their_bytes(self):
        self.sh("ip link set lo up")
        self.assert_amounts(self.record("-e io odd_transfers"),
                            printed_amounts(self.recorded.stdout), 0)

    def test_memory_that_no_allocator_gave_is_reported(self):
        self.assertEqual(under(self.record("-e alloc known_growth mmap"), "each_function"), 40000)
        self.assert_problem(self.guest_info(), "memory of known_growth grew by")

    def test_a_target_under_seccomp_survives_the_probes_of_returns(self):
        self.assertEqual(under(self.record("-e leaks known_growth seccomp"), "each_function"), 3000)

    def test_a_wakeup_counts_once(self):
        for backend in ("bpf", "perf"):
            stacks = self.record("-e tracepoint:sched:sched_waking known_wakeups 20", backend)
            self.assert_wakeups(stacks, 20)
