"""Runs wick under caps, for input that is made to exhaust it."""

from harness import SANITIZED, WICK


def bounded(megabytes=512, seconds=10):
    """The start of a command line. Time is CPU time, so that a loaded machine changes nothing."""
    if SANITIZED:
        return [WICK]
    return ["prlimit", f"--data={megabytes << 20}", f"--cpu={seconds}", f"--stack={1 << 20}",
            "--core=0", WICK]
