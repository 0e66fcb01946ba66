"""The commands of docs/manual.md, as they stand there, but for less time.

Those that record more than this test's own processes are only parsed.
"""

import os
import re
import shlex
import shutil
import unittest
from pathlib import Path

from harness import PROGRAMS, ROOT, WICK, need_root, optimised_only, share_of, slow
from repositories import BenchScenario

MANUAL = (ROOT / "docs/manual.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^##? (.*?)\n(.*?)(?=^## |\Z)", MANUAL))
# The board is a folder, and its programs are stripped.
STAND_INS = {
    "sudo": 'exec "$@"',
    "pidof": 'echo "$PID"',
    "scp": 'cp "$1" "board/${2##*/}"',
    "ssh": 'shift; cd board; program=./${1##*/}; shift; exec "$program" "$@"',
}
MAKEFILE = "program: program.c Makefile\n\tcc -O1 -g -DWORK={} -o program program.c\n"


def commands_in(text):
    """The lines of shell blocks, the workflow's calls of wick, and the tables' last column."""
    places = r"(?ms)^```(sh\n.*?|yaml\n.*?)```|^\| `[^\n]* \| `([^`]*)` \|$"
    for block, row in re.findall(places, text):
        if block.startswith("yaml"):
            yield from re.findall(r"(?m)^ +(wick .*)", block)
        else:
            yield from [row.replace("\\|", "|")] if row else block.splitlines()[1:]


def calls_of_wick(line):
    """The arguments of each."""
    return [shlex.split(arguments, comments=True)
            for arguments in re.findall(r"(?:^| )(?:/tmp/)?wick ([^|>]*)", line.split(" #")[0])]


def records_others(arguments):
    wide = any(re.fullmatch(r"-[a-z]*[aC].*|--(all-cpus|cpu|cgroup).*", word) for word in arguments)
    untargeted = arguments[0] in ("top", "profile") and "-p" not in arguments
    return wide or untargeted or ("--all" in arguments and arguments[0] != "collapse")


def shortened(line):
    line = re.sub(r"(-d|wick profile .*) \d+\b", r"\1 1", line).replace("-d 1", "-d 0.4")
    line = line.replace("wick top", "wick top -d 0.4")
    # These stop once they are sure, which takes longer on a busy machine.
    return re.sub(r"(bench (compare|history|check))", r"\1 --budget 3m", line)


@optimised_only
class Pages(unittest.TestCase):
    def test_every_link_leads_somewhere_and_the_readme_lists_every_page(self):
        readme = ROOT / "README.md"
        for page in [readme, *ROOT.glob("docs/*.md")]:
            self.assertTrue(page == readme or f"(docs/{page.name})" in readme.read_text(), page)
            for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", heading).replace(" ", "-")
                                               for heading in headings])


@slow
@optimised_only
class Manual(BenchScenario):
    def setUp(self):
        super().setUp()
        need_root()
        self.project = self.repository.path
        self.repository.commit("Start", {
            "program.c": (PROGRAMS / "manual_program.c").read_text(),
            "Makefile": MAKEFILE.format(20),
            "own_frames.h": (PROGRAMS / "own_frames.h").read_text(),
            "wick.json": re.search(r"(?s)```json\n(.*?)```", MANUAL)[1]})
        self.repository.git("tag", "v1.2")
        self.repository.commit("Do more", {"Makefile": MAKEFILE.format(80)})
        self.repository.write({".git/info/exclude": "*"})
        self.command("make", cwd=self.project)
        for folder in ("bin", "board", "build"):
            (self.project / folder).mkdir()
        for copy in ("server", "build/program"):
            shutil.copy(self.project / "program", self.project / copy)
        self.command("strip", "program", "-o", "board/program", cwd=self.project)
        (self.project / "bin/wick").symlink_to(WICK)
        for name, script in STAND_INS.items():
            self.write(self.project / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        self.env = {**self.repository.env, "PATH": f"{self.project}/bin:{os.environ['PATH']}",
                    "PID": str(self.spawn("./server", cwd=self.project).pid),
                    "GITHUB_STEP_SUMMARY": "summary.md"}

    def shell(self, line, status=0):
        # perf takes a pipe on standard input for its data.
        return self.command("bash", "-o", "pipefail", "-c", f"exec </dev/null; {line}",
                            cwd=self.project, env=self.env, status=status).stdout

    def follow(self, section):
        """Runs its commands; gives all that they printed."""
        printed = ""
        lines = list(commands_in(SECTIONS[section]))
        self.assertTrue(lines)
        for line in lines:
            if any(map(records_others, calls_of_wick(line))):
                for arguments in calls_of_wick(line):
                    self.assertNotIn("--", arguments)
                    self.assertIn("Usage:", self.wick(*arguments, "--help").stdout)
                continue
            printed += self.shell(shortened(line), status=3 if "bench check" in line else 0)
            for name in re.findall(r"(?:-o|>) ([\w.]+\.\w+)", line):
                self.assertGreater((self.project / name).stat().st_size, 0, line)
        return printed

    def test_every_section_has_its_test(self):
        tested = re.findall(r'self\.follow\("(.*?)"\)', Path(__file__).read_text())
        self.assertEqual(set(tested), set(SECTIONS))

    def test_a_program(self):
        self.assertIn("perf_event", self.follow("Manual"))
        self.assertIn("parse", self.follow("Profile a program"))

    def test_a_service(self):
        self.assertIn("server", self.follow("Profile a running service"))

    def test_a_board_and_then_commits(self):
        self.assertIn("parse", self.follow("Profile an embedded board"))
        self.assertNotIn("parse", self.shell("wick export board.wick"))
        self.shell("wick record ./program")
        self.repository.write({"Makefile": MAKEFILE.format(20)})
        printed = self.follow("Compare commits")
        for word in ("faster", "slower", "parse", "Do more"):
            self.assertIn(word, printed)

    def test_waiting(self):
        self.assertIn("on_timeout", self.follow("Find why it waits"))

    def test_a_lock(self):
        self.assertIn("queue_lock, released by hold_mutex", self.follow("Find a contended lock"))

    def test_a_peak(self):
        printed = self.follow("Find what filled the heap")
        self.assertRegex(printed, r"heap: 4.00 MiB at the peak, at .*\n\n.*\n.* remember ")

    def test_a_slow_file(self):
        self.assertRegex(self.follow("Find a slow file"), r"total +read.* file\n(.*\n)*.*/libc.so")

    def test_a_leak(self):
        self.follow("Find a leak")
        leaks = self.folded(self.project / "leaks.wick")
        self.assertGreater(share_of(leaks, lambda stack: "remember" in stack), 0.8)

    def test_the_gate(self):
        self.follow("Gate in CI")
        self.assertIn("parse", (self.project / "summary.md").read_text())
        self.assertTrue((self.project / ".git/hooks/pre-commit").exists())

    def test_the_tables(self):
        self.shell("perf record -N -B -g -e cpu-clock -o perf.data ./program && "
                   "cp perf.data perf.data.old && wick collapse perf.data > old.folded")
        self.follow("Come from perf, FlameGraph or bcc")
        self.assertIn("parse", (self.project / "parse.svg").read_text())
