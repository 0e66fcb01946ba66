"""Python as people use it, and its functions in each of wick's views."""

import re
import unittest

from harness import PROGRAMS, need_root, share_of, slow, weight_of
from repositories import BenchScenario
from test_python import PYTHON, SETTLE, SPIN, PythonScenario, functions, runs
from viewing import ViewerScenario

WEB_APP = PROGRAMS / "runtimes/web_app.py"


def stages(parse):
    return SETTLE + SPIN + f"""def parse(): spin({parse})
def emit(): spin(0.03)
parse()
emit()
"""


class Programs(PythonScenario):
    def setUp(self):
        need_root()
        super().setUp()

    def test_numpy_and_its_callbacks_in_a_virtual_environment(self):
        if self.command(PYTHON, "-c", "import numpy", status=None).returncode:
            raise unittest.SkipTest("needs python3-numpy")
        self.command(PYTHON, "-m", "venv", "--without-pip", "--copies", "--system-site-packages",
                     "venv")
        stacks = self.record("--", "venv/bin/python", "-c", SPIN + """import numpy
def callback(_): spin(0.02)
def work(): numpy.frompyfunc(callback, 1, 1)(numpy.arange(5))
work()""")
        called = {stack: weight for stack, weight in stacks.items() if runs("callback")(stack)}
        self.assertGreater(weight_of(called), 50, stacks)
        self.assertGreater(share_of(called, lambda stack: re.search(
            r";work \(<string>\);(_multiarray_umath[^;]*;)+callback \(<string>\)",
            ";".join(stack))), 0.9, called)

    @slow
    def test_a_web_application_is_named_and_whole(self):
        self.record("--", PYTHON, WEB_APP, 900)
        roots = ("<module> (web_app.py)", "Thread._bootstrap (threading.py)")
        # Its start is left out: a busy machine may keep wick from seeing that in time.
        script, native = (self.folded("--from", "300ms", "--frames", frames, "profile.wick")
                          for frames in ("script", "native"))
        whole = weight_of(script, lambda stack: len(stack) > 1 and stack[1] in roots and not any(
            frame.startswith("[") for frame in stack))
        interpreting = weight_of(native, lambda stack: "_PyEval_EvalFrameDefault" in stack)
        self.assertGreater(interpreting, 200)
        self.assertGreater(whole, 0.99 * interpreting - 3)

    @slow
    def test_the_line_that_waits_in_a_web_application(self):
        self.record("-e", "wall", "--", PYTHON, WEB_APP, 100)
        number, = (number for number, line in enumerate(WEB_APP.read_text().split("\n"), 1)
                   if "# the line that waits" in line)
        self.assertGreater(self.lines()[f"{WEB_APP}:{number}"], 0.85 * 10 * 20e6)


class Views(ViewerScenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.dir.chmod(0o777)

    def record_stages(self, parse, name):
        self.wick("record", "-o", name, "--", PYTHON, self.write("stages.py", stages(parse)))

    def test_exports_annotate_and_diff(self):
        self.record_stages(0.03, "old.wick")
        self.record_stages(0.2, "new.wick")

        def paths(name):
            stacks = self.folded(name)
            return {path: weight_of(stacks, lambda stack: tuple(functions(stack)) == path)
                    for path in {tuple(functions(stack)) for stack in stacks} if "spin" in path}
        self.assertIn(("<module>", "parse", "spin"), paths("new.wick"))
        for name in ("a.folded", "a.pb.gz", "a.speedscope.json", "a.firefox.json"):
            self.wick("export", "-o", name, "new.wick")
            self.assertEqual(paths(name).keys(), paths("new.wick").keys(), name)
        for kind in ("svg", "html"):
            picture = self.wick("export", "-f", kind, "new.wick").stdout
            self.assertIn("parse (stages.py)", picture)

        listing = self.wick("annotate", "new.wick", "parse").stdout
        self.assertRegex(listing, r"\d\d\.\d% +\d+ +def parse\(\): spin")
        change = self.wick("diff", "--frames", "script", "old.wick", "new.wick").stdout
        self.assertRegex(change, r"function\n.* \+\d+%  spin \(stages\.py\)\n")

    def test_the_live_viewer(self):
        self.write("stages.py", stages(600))
        terminal = self.view(f"--live -- {PYTHON} stages.py")
        terminal.expect("parse (stages.py)", "spin (stages.py)")
        terminal.keys("q")


class Verdicts(BenchScenario):
    @slow
    def test_a_slower_function_is_named(self):
        need_root()
        program = """import time
def parse():
    while time.thread_time() < {}:
        for _ in range(5000): pass
parse()"""
        self.repository.commit("Start", {"stages.py": program.format(0.03)})
        self.repository.write({"stages.py": program.format(0.25)})
        result, = self.results("compare", "--metric", "cpu", "--", PYTHON, "stages.py")
        self.assertEqual((result["verdict"], result["functions"][0]["name"]),
                         ("slower", "parse (stages.py)"))
