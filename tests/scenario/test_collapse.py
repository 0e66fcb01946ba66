"""`wick collapse`, the stand-in for stackcollapse-perf.pl."""

import gzip
import re
from collections import Counter

from harness import CORPUS, FIXTURES, WICK, Scenario, need_corpus, parse_folded

CASES = FIXTURES / "text/cases"
MIXED = """java 10/11 1.000001: 5 cycles:
\tffffffff81000010 sys_read+0x1 ([kernel.kallsyms])
\t    7ffc00000a00 __vdso_time+0x1 ([vdso])
\t    7f0000002000 Lp/A;::f->Lp/B;::g+0x4 (/tmp/perf-10.map)
\t           27249 [unknown] (/lib/libc.so.6)
\t             bad [unknown] ([unknown])

"""


class Collapse(Scenario):
    def collapse(self, *arguments, **options):
        return self.wick("collapse", *arguments, **options).stdout

    def test_cases(self):
        cases = sorted(CASES.glob("*.in"))
        self.assertEqual(len(cases), 25)
        for case in cases:
            with self.subTest(case.name):
                self.assertEqual(self.collapse(case), case.with_suffix(".folded").read_text())

    def test_flags(self):
        plain = "java;[unknown];[libc.so.6];p/A:::f;p/B:::g_[i];__vdso_time;sys_read 5\n"
        kernel = plain.replace("sys_read", "sys_read_[k]")
        for flags, expected in {
            "": plain,
            "--pid": plain.replace("java", "java-10"),
            "--tid --pid": plain.replace("java", "java-10/11"),
            "--kernel": kernel,
            "-K": kernel,
            "--jit": plain.replace(":::f", ":::f_[j]"),
            "--al": kernel.replace(":::f", ":::f_[j]"),
            "--addrs": plain.replace("[unknown];[libc.so.6]",
                                     "[unknown <bad>];[libc.so.6 <27249>]"),
            "--no-inline": plain.replace("p/B:::g_[i];", ""),
        }.items():
            with self.subTest(flags):
                self.assertEqual(self.collapse(*flags.split(), stdin=MIXED), expected)

    def test_source_lines(self):
        root = "app;__libc_start_call_main:libc.so.6;main:main.c:9"
        self.assertEqual(self.collapse("--srcline", CASES / "srcline-lines.in"),
                         f"{root};step:step.c:41 900\n{root};step:step.c:47 100\n")

    def test_inline_without_the_programs_keeps_the_names(self):
        done = self.wick("collapse", "--inline", CASES / "comm-one-letter.in")
        self.assertEqual(done.stdout, "q;main;spin 500000\n")
        self.assertIn("--inline found none", done.stderr)

    def test_events(self):
        path = CASES / "two-events.in"
        self.assertRegex(self.wick("collapse", path).stderr, "cycles.*--event-filter: cache-misses")
        self.assertEqual(self.collapse("--event=cache-misses", path),
                         "app;main;evict 60\napp;main;scan 40\n")
        self.assertIn("one of: cycles, cache-misses",
                      self.wick("collapse", "--event-filter", "x", path, status=1).stderr)

    def test_a_link_and_several_files(self):
        link = self.dir / "stackcollapse-perf.pl"
        link.symlink_to(WICK)
        path = CASES / "comm-one-letter.in"
        self.assertEqual(self.command(link, "-tid", path, path).stdout,
                         "q-?/52011;main;spin 1000000\n")

    def test_other_formats(self):
        self.wick("export", CASES / "no-callchain.in", "-o", "saved.wick")
        self.assertEqual(self.collapse("--kernel", "--pid", "saved.wick"),
                         "app-5150;clear_page_erms_[k] 1300\napp-5150;parse 2600\n")


def kept_by_the_script(stack):
    """What a stack has in common with the script's, given that script's mistakes with names."""
    kept = []
    for frame in stack:
        if not frame.startswith("(anonymous namespace)"):
            frame = re.sub(r"\((?!anonymous namespace\)).*", "", frame)
            kept.append(re.sub(r"^(\[\[vdso\]\]|\[anon:.*)_\[k\]$", r"\1", frame))
    return tuple(kept)


class AgainstTheScript(Scenario):
    def totals(self, folded, rust):
        totals = Counter()
        for stack, weight in parse_folded(folded).items():
            totals[len(stack) if rust else kept_by_the_script(stack)] += weight
        return totals

    def test_corpus(self):
        need_corpus()
        paths = sorted((CORPUS / "perf-script").glob("*.txt*"))
        self.assertGreater(len(paths), 20)
        for path in paths:
            text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            # The script drops what follows the last blank line.
            text = text[:text.rfind(b"\n\n") + 2]
            for variant, flags in (("default", []), ("all", ["--all"]), ("tid", ["--tid"])):
                theirs = (path.parent / f"{path.name.split('.')[0]}.{variant}.folded").read_text()
                if not theirs:
                    continue
                with self.subTest(path=path.name, variant=variant):
                    ours = self.wick("collapse", *flags, stdin=text).stdout
                    if re.search("cpp|firefox|rust|example", path.name):
                        rust = "rust" in path.name
                        self.assertEqual(self.totals(ours, rust), self.totals(theirs, rust))
                        self.assertNotRegex(ours, r"\$LT\$|::h[0-9a-f]{16}")
                    else:
                        self.assertEqual(ours, theirs)
