"""Comparing what known_files did with the roots that --group file gives, for any machine."""

from collections import Counter


def by_file(stacks):
    """{(name, operation): weight}, from folded stacks."""
    weights = Counter()
    for stack, weight in stacks.items():
        weights[stack[0], stack[1].strip("[]") if len(stack) > 1 else ""] += weight
    return weights


def printed_by_file(output):
    weights = Counter()
    for line in output.splitlines():
        amount, operation, name = line.split("\t")
        weights[name, operation] += int(amount)
    return weights


class FileChecks:
    """For a Scenario."""

    def assert_files(self, output, moved, timed):
        """Each name has just the bytes that known_files printed, and some time."""
        expected, moved, timed = printed_by_file(output), by_file(moved), by_file(timed)
        self.assertTrue(expected)
        self.assertEqual({key: moved[key] for key in expected}, dict(expected))
        self.assertEqual([key for key in expected if not timed[key]], [])
