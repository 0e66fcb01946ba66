"""`wick annotate` and the viewer's view of instructions, held against objdump and perf."""

import json
import os
import re
import shutil
import time

from harness import PROGRAMS, Scenario, compile_program, need, need_root, run, slow
from perf_file import PerfFile
from viewing import ViewerScenario

SOURCE = (PROGRAMS / "hot_loop.c").read_text()
USER = 2**64 - 512
ROUNDS = 2000


def line_of(remark):
    return SOURCE[:SOURCE.index(remark)].count("\n") + 1


def objdump(program, function, tool="objdump"):
    """{address: text} of a function."""
    listing = run(tool, "-d", "--no-show-raw-insn", f"--disassemble={function}", program).decode()
    return {int(address, 16): text for address, text in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)}


def addresses(annotation):
    return [int(row["address"], 16) for row in annotation["instructions"]]


class Annotating(Scenario):
    def build(self, *flags):
        self.dir.chmod(0o777)  # Once a program is gone, root is shown only what all may read.
        self.write("hot.c", SOURCE)
        self.command("gcc", "-O2", "-g", *flags, self.dir / "hot.c", "-o", "hot")

    def build_and_record(self, *flags, **options):
        self.build(*flags)
        self.wick("record", "--", "./hot", ROUNDS, **options)

    def annotate(self, *arguments):
        return json.loads(self.wick("annotate", "--json", *arguments).stdout)


class Recordings(Annotating):
    def test_the_hottest_function_with_its_lines_jumps_and_calls(self):
        self.build_and_record()
        churn = self.annotate("profile.wick")
        self.assertEqual((churn["function"], churn["module"]), ("churn", "hot"))
        self.assertEqual(addresses(churn), list(objdump(self.dir / "hot", "churn")))
        report = json.loads(self.wick("report", "profile.wick", "--json", "--no-inline").stdout)
        self.assertEqual((churn["self"], churn["unit"]),
                         (report["functions"][0]["self"], report["unit"]))
        for rows in ("instructions", "lines"):
            self.assertEqual(sum(row["self"] for row in churn[rows]), churn["self"])
        hottest = max(churn["lines"], key=lambda row: row["self"])
        self.assertEqual(hottest["file"], str(self.dir / "hot.c"))
        self.assertIn(hottest["line"], (line_of("the hot line") - 1, line_of("the hot line")))
        flat = self.annotate("profile.wick", "--no-inline")
        self.assertEqual(max(flat["lines"], key=lambda row: row["self"])["line"],
                         line_of("where it is inlined"))

        done = self.wick("annotate", "profile.wick", "stir", "--ascii")
        self.assertIn("stir is inlined", done.stderr)
        self.assertRegex(done.stdout, r"hot\.c:\d+ .*\[inlined stir\]  value = value \* STEP")
        self.assertRegex(done.stdout, r"(?s),-*> .*\n.*`-+ +(jne|b\.ne) ")

        main = self.annotate("profile.wick", "main")
        calls = {row["target_name"]: row for row in main["instructions"] if "target_name" in row}
        self.assertEqual(set(calls), {"churn", "never_runs", "strtol@plt"})
        self.assertEqual(calls["churn"]["calls"], churn["total"])
        self.assertEqual(calls["churn"]["line"], line_of("the call"))

    def test_after_a_rebuild_the_code_that_ran_is_shown_and_the_new_source_is_not(self):
        self.build_and_record()
        before = self.annotate("profile.wick")
        self.write("hot.c", SOURCE.replace("value * STEP", "value * 12345"))
        self.command("gcc", "-O1", "-g", self.dir / "hot.c", "-o", "hot")
        os.utime(self.dir / "hot.c", (1, 1))
        self.wick("export", "profile.wick", "--focus", "churn", "-o", "part.wick")
        for path in ("profile.wick", "part.wick"):
            after = self.annotate(path)
            self.assertEqual(*([(row["address"], row["text"], row["self"])
                                for row in annotation["instructions"]]
                               for annotation in (before, after)))
        done = self.wick("annotate", "profile.wick")
        self.assertNotIn("12345", done.stdout)
        self.assertIn("hot.c is not shown: it has changed since the recording", done.stderr)
        self.assertIn("<churn>", self.wick("annotate", "profile.wick", "main").stdout)

        # As on another machine: no program, and a new checkout of the same source.
        (self.dir / "hot").unlink()
        (self.dir / "hot.c").unlink()
        self.write("checkout/hot.c", SOURCE)
        self.assertRegex(self.wick("annotate", "../profile.wick", cwd=self.dir / "checkout").stdout,
                         r"value = value \* STEP|i < 20000")

    def test_a_source_that_was_edited_before_the_recording_is_not_shown(self):
        self.build()
        self.write("hot.c", "\n" + SOURCE)
        os.utime(self.dir / "hot", (time.time() - 9,) * 2)
        self.wick("record", "--", "./hot", ROUNDS)
        done = self.wick("annotate", "profile.wick")
        self.assertNotIn("value", done.stdout)
        self.assertIn("had changed since the program was built", done.stderr)

    def test_a_stripped_program_without_a_build_id(self):
        self.build_and_record("-no-pie", "-Wl,--build-id=none")
        expected = list(objdump(self.dir / "hot", "churn"))
        self.command("strip", "hot")
        self.wick("record", "--", "./hot", ROUNDS)
        (self.dir / "hot").unlink()
        found = self.annotate("profile.wick")
        self.assertEqual((found["function"], addresses(found)), (f"hot+{expected[0]:#x}", expected))

    def test_a_hot_function_is_kept_however_large_but_not_a_cold_one(self):
        filler = '    __asm__ volatile(".rept 30000; nop; .endr");\n'
        large = SOURCE
        for start in ("    return stir(", "    volatile unsigned long sum"):
            large = large.replace(start, filler + start)
        self.command("gcc", "-O2", self.write("hot.c", large), "-o", "hot")
        self.wick("record", "--", "./hot", ROUNDS)
        (self.dir / "hot").unlink()
        self.assertGreater(len(self.annotate("profile.wick", "churn")["instructions"]), 30000)
        self.assertEqual(self.annotate("profile.wick", "main")["instructions"], [])

    def test_under_sudo_no_code_is_kept_of_a_program_that_the_caller_may_only_run(self):
        need_root()
        self.build()
        for mode, is_kept in ((0o755, True), (0o711, False)):
            shutil.copy(self.dir / "hot", self.dir / "copy")
            (self.dir / "copy").chmod(mode)
            self.wick("record", "--", "./copy", ROUNDS,
                      env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
            (self.dir / "copy").unlink()
            self.assertEqual(bool(self.annotate("profile.wick", "churn")["instructions"]), is_kept)


class OtherFormats(Annotating):
    def made_up(self, program, architecture, weights):
        """A perf.data file with samples at these addresses of a program."""
        data = PerfFile(architecture=architecture)
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).decode())[1]
        data.add_build_id(str(program), bytes.fromhex(build_id))
        data.data = data.comm(1, "hot") + data.mmap(2, 0x550000000000, str(program), length=2**21)
        for tick, (address, weight) in enumerate(weights.items()):
            data.data += data.sample(1000 + tick, [USER, 0x550000000000 + address], weight)
        return self.write("perf.data", data.file())

    def test_a_profile_of_either_processor(self):
        for architecture in ("x86_64", "aarch64"):
            if not shutil.which(f"{architecture}-linux-gnu-gcc"):
                continue
            program = compile_program("hot_loop.c", "-g", compiler=f"{architecture}-linux-gnu-gcc")
            expected = objdump(program, "main", f"{architecture}-linux-gnu-objdump")
            weights = {address: 10 + address % 7 for address in list(expected)[::3]}
            found = self.annotate(self.made_up(program, architecture, weights))
            self.assertEqual(addresses(found), list(expected))
            for row, (address, text) in zip(found["instructions"], expected.items()):
                self.assertEqual(row["self"], weights.get(address, 0))
                if re.search(r"<[\w@]+>$", text):
                    self.assertEqual(row["text"].split()[1:], text.split()[1:])

    def test_an_aarch64_library(self):
        library = "/usr/aarch64-linux-gnu/lib/libc.so.6"
        expected = objdump(library, "strsignal", "aarch64-linux-gnu-objdump")
        found = self.annotate(self.made_up(library, "aarch64", {list(expected)[4]: 5}))
        self.assertEqual(addresses(found), list(expected))
        self.assertEqual([row["text"].split()[0][0] for row in found["instructions"]],
                         [text[0] for text in expected.values()])
        self.assertEqual(found["instructions"][4]["self"], 5)

    def test_another_builds_code_is_never_shown(self):
        self.build()
        address = list(objdump(self.dir / "hot", "churn"))[2]
        self.made_up(self.dir / "hot", "x86_64", {address: 5})
        self.wick("export", "perf.data", "-o", "named.wick")
        self.assertTrue(self.annotate("named.wick")["instructions"])
        self.build("-DSTEP=11")
        done = self.wick("annotate", "named.wick", "--json")
        self.assertEqual(json.loads(done.stdout)["instructions"], [])
        self.assertIn("build id differs", done.stderr)
        self.assertNotIn("value", self.wick("annotate", "named.wick").stdout)

    @slow
    def test_the_shares_are_those_of_perf_annotate(self):
        need("perf")
        self.build()
        private = {"PERF_BUILDID_DIR": str(self.dir / "cache"), "HOME": str(self.dir)}
        self.command("perf", "record", "-o", "perf.data", "-g", "-e", "cpu-clock", "./hot", ROUNDS,
                     env=private)
        listing = self.command("perf", "annotate", "-i", "perf.data", "--stdio", "-s", "churn",
                               env=private).stdout
        theirs = {int(address, 16): float(share)
                  for share, address in re.findall(r"(?m)^ +([\d.]+) +: +([0-9a-f]+): ", listing)}
        churn = self.annotate("perf.data", "churn")
        self.assertEqual(addresses(churn), list(theirs))
        for row, share in zip(churn["instructions"], theirs.values()):
            self.assertAlmostEqual(100 * row["self"] / churn["self"], share, delta=0.006)

    def test_a_scripts_function_has_lines(self):
        script = self.write("app.py", "".join(f"statement_{n}\n" for n in range(1, 41)))
        frames = [{"name": "work", "file": str(script), "line": line} for line in (10, 12, 30)]
        self.write("app.speedscope.json", json.dumps({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "shared": {"frames": frames + [{"name": "helper"}]},
            "profiles": [{"type": "sampled", "name": "app", "unit": "none", "startValue": 0,
                          "endValue": 8, "samples": [[0], [1], [2, 3]], "weights": [1, 3, 2]}]}))
        found = self.annotate("app.speedscope.json")
        self.assertEqual([(row["line"], row["self"], row["calls"]) for row in found["lines"]],
                         [(10, 1, 0), (12, 3, 0), (30, 0, 2)])
        done = self.wick("annotate", "app.speedscope.json")
        self.assertRegex(done.stdout, r"11 +statement_11\n +75\.0% +12 +statement_12\n")
        self.assertNotIn("statement_20", done.stdout)
        self.assertIn("has no addresses", done.stderr)

    def test_what_cannot_be_annotated_says_why(self):
        self.write("a.folded", "main;parse_word 3\nmain;parse_line 1\n")
        for arguments, message in (([], "this profile (folded) has no addresses or lines"),
                                   (["parse"], "name one of: parse_word, parse_line"),
                                   (["lex"], "no function named lex has samples")):
            self.assertIn(message, self.wick("annotate", "a.folded", *arguments, status=1).stderr)
        self.wick("annotate", "a.folded", "main", "more", status=2)


class Viewer(ViewerScenario, Annotating):
    def test_hot_spots_and_following_calls(self):
        self.build_and_record()
        churn = self.annotate("profile.wick")
        by_heat = sorted(churn["instructions"], key=lambda row: (-row["self"], -row["calls"]))
        first, second = by_heat[:2]
        terminal = self.view("profile.wick")

        def expect_cursor(text):
            def is_there(screen):
                return screen.has(text) and screen.cell(text) != screen.cell("Calls") and all(
                    screen.cell(text).background != screen.cell(other).background
                    for other in ("Calls", "hot.c:"))
            terminal.until(is_there, f"the cursor on {text}")

        terminal.keys("2", "A")
        terminal.expect("8 Code", "[inlined stir]", "next hot spot")
        expect_cursor(f" {first['address'][2:]} ")
        terminal.keys("n")
        if second["self"]:
            expect_cursor(f" {second['address'][2:]} ")
        terminal.keys("Escape")
        terminal.expect("sort", without="8 Code")
        terminal.quit()

        terminal = self.view("profile.wick --annotate")
        terminal.keys("2", "B", "B", "B", "B")
        # Which of the loop's lines get the samples depends on the processor.
        lines = "|".join(str(row["line"]) for row in churn["lines"] if row["self"])
        place = re.compile(rf"hot\.c:({lines})\b")
        line = int(place.search(terminal.expect(place, without="working...").text)[1])
        terminal.keys("A")
        terminal.expect("stir is inlined", "[inlined stir]")
        hottest = next(row for row in by_heat if row["line"] == line)
        expect_cursor(f" {hottest['address'][2:]} ")
        terminal.quit()

        terminal = self.view("profile.wick")
        terminal.keys("/")
        terminal.type("^main$")
        terminal.keys("Enter", "2", "4")
        terminal.expect("/* the call */", "A instructions")
        terminal.keys("A")
        terminal.expect("<strtol@plt>")
        main = self.annotate("profile.wick", "main")["instructions"]
        hottest = max((row for row in main if row.get("line") == line_of("the call")),
                      key=lambda row: (row["self"], row["calls"]))
        expect_cursor(f" {hottest['address'][2:]} ")
        terminal.click(*terminal.screen().find("<churn>"))
        terminal.keys("Enter")
        terminal.expect("[inlined stir]", without="<churn>")
        terminal.keys("Escape")
        expect_cursor("<churn>")
        terminal.keys("End")
        terminal.click(*terminal.expect("<never_runs>").find("<never_runs>"))
        terminal.keys("Enter")
        terminal.expect("<strlen@plt>")

    def test_a_live_recording_has_lines_and_instructions(self):
        self.build()
        terminal = self.view("--live -- ./hot 999999999")
        terminal.expect("stir")
        terminal.keys("2", "4")
        terminal.expect("/* the hot line */")
        terminal.keys("A")
        terminal.expect("[inlined stir]", "value = value")
        terminal.keys("q")
