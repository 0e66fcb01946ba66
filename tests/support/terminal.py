"""Tests in a real terminal. The driver is tools/tmux.py, which also makes the README's pictures."""

import importlib
import shlex
import sys

from harness import ROOT, WICK, Scenario

sys.path.append(str(ROOT / "tools"))
Terminal = importlib.import_module("tmux").Terminal


class TerminalScenario(Scenario):
    def terminal(self, command, **options):
        """Run a shell command line, in which `wick` is the program under test."""
        path = f"PATH={shlex.quote(str(WICK.parent))}:$PATH"
        terminal = Terminal(self.dir, f"{path}; {command}", **options)
        self.addCleanup(terminal.close)
        return terminal
