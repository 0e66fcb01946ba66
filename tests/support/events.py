"""Reading what the programs known_waits, known_allocations and known_calls did, for any machine."""

from collections import namedtuple

from harness import weight_of

WAITS = ("[sleeping]", "[disk wait]", "[uninterruptible sleep]", "[waiting for a CPU]")
# Beside a name with tcmalloc's prefix, wick takes the C++ library's `new` for an allocator's own.
OWN_NEW = ("-static", "-Wl,--defsym=tc_malloc=malloc")
# The calls that looping_entries makes.
LOOPING_ENTRIES = {"loop": 10, "two_ways": 10, "two_returns": 10, "split": 10, "by_table": 10,
                   "then_jumps": 10, "refused": 20, "ping": 55, "twin": 10}


def printed_amounts(output, column=1):
    """{function: amount}, from the lines that a program printed about itself."""
    return {words[0]: int(words[column]) for words in map(str.split, output.splitlines())}


PrintedLock = namedtuple("PrintedLock", "total count longest address")


def printed_locks(output):
    """{name: PrintedLock}, from the lines of known_locks."""
    return {words[0]: PrintedLock(*map(int, words[1:4]), words[4])
            for words in map(str.split, output.splitlines())}


def under(stacks, *frames):
    """The weight of the stacks that hold all these frames."""
    return weight_of(stacks, lambda stack: all(frame in stack for frame in frames))


def on_cpu(stacks):
    return {stack: weight for stack, weight in stacks.items() if not set(stack) & set(WAITS)}


class ByProbes:
    """For a Scenario: its recordings of memory use the probes, and not the preloaded library."""

    @staticmethod
    def with_probes(command):
        at = command.index("record") + 1 if "record" in command else None
        return command if at is None else (*command[:at], "--backend", "bpf", *command[at:])

    def command(self, *command, **options):
        return super().command(*self.with_probes(command), **options)

    def spawn(self, *command, **options):
        return super().spawn(*self.with_probes(command), **options)


class LockChecks:
    """For a Scenario with EventChecks."""

    def assert_locks(self, seen, printed, by_address=False, tolerance=0.05):
        """SEEN is the report's locks by name. Threads may meet by chance at others, briefly."""
        names = {lock.address if by_address else name: lock for name, lock in printed.items()}
        for name, lock in names.items():
            self.assertIn(name, seen)
            self.assert_near(seen[name]["total"], lock.total, tolerance, name)
            self.assert_near(seen[name]["longest"], lock.longest, 4 * tolerance, name)
            self.assertEqual(seen[name]["count"], lock.count, name)
        brief = (200 if printed else 18) * 10**6
        self.assertEqual([lock for name, lock in seen.items()
                          if name not in names and lock["longest"] > brief], [])


class EventChecks:
    """For a Scenario."""

    def assert_near(self, actual, expected, tolerance, what=None):
        self.assertAlmostEqual(actual, expected, delta=expected * tolerance, msg=what)

    def assert_amounts(self, stacks, amounts, tolerance):
        self.assertTrue(amounts)
        for function, amount in amounts.items():
            self.assert_near(under(stacks, function), amount, tolerance, function)

    def assert_transfers(self, stacks, count):
        """Of `known_calls io COUNT`."""
        self.assert_amounts(stacks, {"write_small": 7 * count, "read_large": 1000 * count,
                                     "write_pieces": 300, "read_short": 300, "copy_file": 250,
                                     "send_messages": 33}, 0)

    def assert_calls(self, stacks, count, every=1):
        """Of `known_calls calls COUNT`."""
        self.assertEqual((under(stacks, "main", "often", "shop::checkout"),
                          under(stacks, "seldom", "shop::checkout")),
                         (3 * count // every * every, count // every * every))

    def assert_looping_entries(self, info):
        self.assertEqual({event["name"].split(":")[-1]: event["weight"]
                          for event in info["events"]}, LOOPING_ENTRIES)

    def assert_wakeups(self, stacks, count):
        """Of `known_wakeups COUNT`. An interrupt may wake others too, even within a wake-up."""
        own = {stack: weight for stack, weight in stacks.items()
               if not any("irq" in frame or "sysvec" in frame for frame in stack)}
        self.assertEqual(under(own, "waker", "futex_wake"), count)
        self.assertEqual({stack[0] for stack in stacks}, {"known_wakeups"})

    def assert_failures(self, allocated, output):
        """Of `failed_allocations`. Its exceptions take a little memory of their own."""
        self.assert_amounts(allocated, printed_amounts(output), 0)
        self.assertLess(under(allocated) - under(allocated, "granted"), 10**7)

    def assert_problem(self, info, words):
        self.assertIn(words, " ".join(problem["what"] for problem in info["problems"]))
