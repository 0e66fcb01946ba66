"""pprof profiles with negative values: Go's delta profiles, and pprof's own diffs."""

import json

from harness import need, slow
from imported import Imported
from pprof_file import PprofFile

CHANGES = "main;serve 0 320\nmain;warm 896 0\n"


def heap(*rows):
    made = PprofFile(("alloc_space", "bytes"), ("inuse_objects", "count"), ("inuse_space", "bytes"))
    for name, *values in rows:
        made.sample([made.location(name), made.location("main")], values)
    return made.bytes()


class Negative(Imported):
    def setUp(self):
        super().setUp()
        self.write("delta", heap(("serve", 4800, 2, 320), ("warm", 640, -7, -896)))

    def exported(self, *arguments):
        return self.wick("export", *arguments).stdout

    def test_a_type_without_negatives_reads_as_usual(self):
        self.assertEqual(self.exported("delta", "--event", "alloc_space"),
                         "main;serve 4800\nmain;warm 640\n")

    def test_the_others_are_differences(self):
        self.assertEqual(self.exported("delta"), CHANGES)
        self.assertEqual(self.wick("collapse", "delta").stdout, CHANGES)
        self.assertEqual(self.exported("delta", "--event", "inuse_objects"),
                         "main;serve 0 2\nmain;warm 7 0\n")
        self.assertEqual(self.folded("delta", "--event", "inuse_space-before"),
                         {("main", "warm"): 896})
        self.assertIn("negative values of inuse_objects, inuse_space", self.problems("delta"))
        listed = json.loads(self.wick("diff", "delta", "--json", "--event", "inuse_objects").stdout)
        self.assertEqual((listed["event"], listed["old_total"], listed["new_total"]),
                         ("inuse_objects", 7, 2))

    def test_a_difference_survives_conversion_and_merging(self):
        for name in "a.wick", "a.pb.gz":
            self.exported("delta", "-o", name)
            self.assertEqual(self.exported(name), CHANGES)
            self.exported("delta", "--event", "inuse_objects", "-o", name)
            self.assertEqual(self.exported(name), "main;serve 0 2\nmain;warm 7 0\n")
        self.assertEqual(self.exported("delta", "delta"), "main;serve 0 640\nmain;warm 1792 0\n")

    def test_one_side_is_never_taken_for_the_whole(self):
        self.assertIn("is a difference",
                      self.wick("report", "delta", "--event", "inuse_space", status=1).stderr)
        self.assertIn("is a diff already", self.wick("diff", "delta", "delta", status=2).stderr)
        self.wick("diff", "delta", "delta", "--event", "alloc_space")

    @slow
    def test_the_diff_that_pprof_makes(self):
        need("go")
        self.write("old", heap(("serve", 1, 1, 100), ("warm", 1, 1, 900)))
        self.write("new", heap(("serve", 1, 1, 420), ("warm", 1, 1, 4)))
        for option, expected in (("-base", CHANGES),
                                 ("-diff_base", "main;serve 100 420\nmain;warm 900 4\n")):
            self.command("go", "tool", "pprof", "-symbolize=none", "-proto", "-output", "diff",
                         option, "old", "new")
            self.assertEqual(self.exported("diff"), expected)
