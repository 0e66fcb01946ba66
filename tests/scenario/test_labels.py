"""Labels on their way through pprof and .wick files, and what else a pprof file asks for."""

import gzip
import re

import perf_file as pf
from harness import FIXTURES, Scenario, need, slow, spinner
from pprof_file import PprofFile, number_in
from viewing import ViewerScenario

DOCKER = "/system.slice/docker-" + "4f2a9c81d07e" + 52 * "0" + ".scope"


def labelled():
    made = PprofFile(("space", "bytes"))
    stack = [made.location("work"), made.location("main")]
    made.sample(stack, [1], container="web", route="/a", size=(4, "kilobytes"), pid=7)
    made.sample(stack, [2], route="/b", container="web", offset=-5, pid=7)
    made.sample(stack, [4], container="db;1", systemd_unit="ignored.service")
    made.sample(stack, [8], systemd_unit="cron.service")
    made.sample(stack, [16], cgroup=DOCKER)
    made.sample(stack, [32], cgroup="/")
    made.sample(stack, [64], route="/a")
    return made.bytes()


ROOTS = {"web": 3, "db:1": 4, "cron.service": 8, "docker-4f2a9c81d07e": 16, "[no container]": 32,
         "[unknown container]": 64}


class Labels(Scenario):
    def roots(self, *arguments):
        stacks = self.folded(*arguments, "--weight", "value")
        self.assertEqual({stack[1:] for stack in stacks}, {("main", "work")})
        return {stack[0]: weight for stack, weight in stacks.items()}

    def convert(self, *names):
        self.write("in.pb", labelled())
        for source, target in zip(("in.pb", *names), names):
            self.wick("export", source, "-o", target)

    def test_containers_are_roots_after_any_conversion(self):
        self.convert("a.wick", "b.pb.gz", "c.wick")
        for name in ("in.pb", "a.wick", "b.pb.gz", "c.wick"):
            self.assertEqual(self.roots(name, "--group", "container"), ROOTS)
        self.assertEqual(self.roots("a.wick", "b.pb.gz", "--group", "container"),
                         {root: 2 * weight for root, weight in ROOTS.items()})
        self.wick("export", "c.wick", "--group", "container", "-o", "grouped.speedscope.json")
        self.assertEqual(self.roots("grouped.speedscope.json"), ROOTS)

    def test_perf_data_with_all_cgroups(self):
        cgroup, page_size, cgroup_record = 1 << 21, 1 << 23, 19
        for order in "<>":
            made = pf.PerfFile(fields=cgroup | page_size, order=order)
            made.data = made.comm(0, "app") + b"".join(
                made.sideband(cgroup_record, made.words(number) + pf.padded(path), 0)
                for number, path in ((1, "/"), (70, DOCKER), (80, "/unused.service")))
            for time, (number, weight) in enumerate(((1, 1), (70, 2), (99, 4), (70, 8)), 1):
                made.data += made.sample(time, [pf.USER, 0x10], weight,
                                         rest=made.words(number, 4096))
            stacks = self.folded("-", "--group", "container", "--weight", "value",
                                 stdin=made.file())
            self.assertEqual({stack[0]: weight for stack, weight in stacks.items()}, {
                "[no container]": 1, "docker-4f2a9c81d07e": 10, "[unknown container]": 4})

    def test_a_stored_file_with_labels_still_opens(self):
        """Its first event has labels on samples, and its second on threads."""
        stored = (FIXTURES / "wick/version-1-labels.wick", "--group", "container")
        self.assertEqual(self.roots(*stored), ROOTS)
        stacks = self.folded(*stored, "--event", "cpu-clock", "--weight", "value")
        self.assertEqual({stack[0]: weight for stack, weight in stacks.items()},
                         {"[no container]": 1, "docker-4f2a9c81d07e": 2, "cron.service": 4})

    def test_a_profile_without_containers_is_refused(self):
        said = self.wick("report", FIXTURES / "wick/version-1.wick", "--group", "container",
                         status=1).stderr
        self.assertIn("has no containers or cgroups", said)

    def test_too_many_labels_are_refused(self):
        for count, status in ((256, 0), (257, 1)):
            made = PprofFile(("space", "bytes"))
            made.sample([made.location("main")], [1], **{f"key{n}": n for n in range(count)})
            said = self.wick("export", "-", "-o", "out.wick", stdin=made.bytes(), status=status)
        self.assertIn("limit of 256", said.stderr)

    @slow
    def test_go_tool_pprof_finds_the_same_labels(self):
        need("go")
        self.convert("a.wick", "out.pb.gz")
        self.write("in.pb.gz", gzip.compress(labelled()))
        before, after = (self.command("go", "tool", "pprof", "-tags", "-taghide=^tid$", name).stdout
                         for name in ("in.pb.gz", "out.pb.gz"))
        self.assertRegex(before, re.compile(r"offset.*-5.*route.*/a.*size.*4kB", re.S))
        self.assertEqual(after, before)


class Recordings(Scenario):
    def test_every_kind_of_file_has_the_cgroups(self):
        program = spinner()
        self.wick("record", "-o", "short.wick", "--", program, 20)
        self.wick("record", "--window", "200ms", "-o", "window.wick", "--", program, 400)
        self.wick("record", "--rotate", "1s", "-o", "part.wick", "--", "sh", "-c",
                  f"{program} 20; until test -e part.0002.wick; do sleep 0.1; done; {program} 20")
        files = list(self.dir.glob("*.wick"))
        self.assertGreaterEqual(len(files), 4)
        roots = {stack[0] for file in files for stack in self.folded(file, "--group", "container")}
        self.assertEqual(len(roots), 1, roots)
        self.assertNotIn("[unknown container]", roots)


class Viewer(ViewerScenario):
    def test_the_grouping_key_reaches_containers(self):
        self.write("in.pb", labelled())
        terminal = self.view("in.pb --group tree")
        terminal.keys("g")
        terminal.expect("by container", "[no container]", "[unknown container]")


class PprofPreferences(Scenario):
    def stacks(self, made, *arguments):
        stacks = self.folded("-", "--weight", "value", *arguments, stdin=made.bytes())
        return {";".join(stack): weight for stack, weight in stacks.items()}

    def test_the_default_sample_type_is_shown_or_else_the_last(self):
        for default, weight in (("", 3), ("second", 2), ("first", 1), ("absent", 3)):
            made = PprofFile(("first", "count"), ("second", "bytes"), ("third", "count"))
            made.fields.append((14, made.text(default)))
            made.sample([made.location("main")], [1, 2, 3])
            self.assertEqual(self.stacks(made), {"main": weight})
            self.wick("export", "-", "-o", "a.wick", stdin=made.bytes())
            self.wick("export", "a.wick", "-o", "b.pb.gz")
            self.assertEqual(self.folded("b.pb.gz"), {("main",): weight})

    def dropping(self, drop, keep=""):
        made = PprofFile(("space", "bytes"))
        made.fields += [(7, made.text(drop)), (8, made.text(keep))]
        paths = ["main;grow;malloc;refill", "main;pool_big;malloc", "main;pool_small;carve",
                 "main;my_malloc;mallocs", "main;outer+malloc+inner;refill", "malloc;setup;malloc",
                 "main;run;operator new(unsigned long);sbrk"]
        for index, path in enumerate(paths):
            made.sample([made.location(*reversed(inlined.split("+")))
                         for inlined in reversed(path.split(";"))], [1 << index])
        return made

    def test_dropped_frames_go_with_their_callees(self):
        made = self.dropping(r"malloc|(?:pool_\pL+?)|operator new", "pool_big")
        self.assertEqual(self.stacks(made), {
            "main;grow": 1, "main;pool_big": 2, "main": 4, "main;my_malloc;mallocs": 8,
            "main;outer": 16, "malloc;setup": 32, "main;run": 64})

    def test_a_faulty_expression_drops_nothing_and_says_so(self):
        made = self.dropping("malloc", "(")
        self.assertIn("main;grow;malloc;refill", self.stacks(made))
        self.assertIn("keep_frames", str(self.info("-", stdin=made.bytes())["problems"]))


class Dates(Scenario):
    def date(self, *arguments):
        """The time_nanos of a pprof export."""
        self.wick("export", *arguments, "-o", "out.pb.gz")
        return number_in(gzip.decompress((self.dir / "out.pb.gz").read_bytes()), 9)

    def test_a_pprof_file_with_timed_samples_keeps_its_date(self):
        made = PprofFile(("samples", "count"))
        made.fields.append((9, 10**18))
        made.sample([made.location("main")], [1], timestamp_ns=5)
        self.assertEqual(self.date(self.write("in.pb", made.bytes())), 10**18)

    def test_a_later_range_has_a_later_date(self):
        path = FIXTURES / "wick/version-1.wick"
        self.assertEqual(self.date(path, "--from", "50ms") - self.date(path, "--from", "20ms"),
                         30 * 10**6)


class CostlyPatterns(Scenario):
    def test_one_that_passes_the_limits_is_an_error(self):
        said = self.wick("report", "-", "--ignore", r"(a*)(a*)(a*)(a*)\1\2\3\4x",
                         stdin=f"main;{200 * 'a'}!x 2\n", status=2).stderr
        self.assertIn("takes too much work", said)
