"""Java flight recordings: synthetic, made by the JDK, and public ones."""

import gzip
import random
import struct
from collections import Counter

from harness import CORPUS, FIXTURES, PROGRAMS, need, need_corpus, slow
from imported import Imported
from jfr_file import START, Chunk, example, pack, printed_stacks

MAIN, FEED = "com.example.Main.main", "com.example.Parser.feed"


class Made(Imported):
    def test_the_fixture_is_the_example(self):
        self.assertEqual((FIXTURES / "jfr/two-chunks.jfr").read_bytes(), example())

    def test_events_names_and_kinds_across_chunks(self):
        path = self.write("a", example())
        self.assertEqual(self.events(path), [("cpu", "samples", 2), ("wall", "samples", 20),
                                             ("alloc", "bytes", 4096),
                                             ("lock", "nanoseconds", 3000)])
        self.assertEqual(self.folded(path, "--annotate"),
                         {("main", MAIN + "_[j]", FEED + "_[i]"): 1,
                          ("main", "a.B.c_[j]", "read", "vfs_read_[k]"): 1})
        self.assertEqual(self.folded(path, "--event", "alloc"),
                         {("main", "[truncated]", "a.B.c"): 4096})
        self.assertIn("cut 1 of its 5 stacks", self.problems(path))

    def test_times_tasks_and_lines_are_kept(self):
        path = self.write("a", example())
        self.assertEqual(self.folded(path, "--to", "0.5", "--only-pid", "4242", "--only-tid", "7"),
                         {("main", MAIN, FEED): 1})
        self.assertEqual(self.folded(path, "--from", "0.5"),
                         {("main", "a.B.c", "read", "vfs_read"): 1})
        # The 20 samples of one sleep lie between 1 s and 1.95 s.
        self.assertEqual(self.folded(path, "--event", "wall", "--from", "1.6"),
                         {("main", "a.B.c", "[sleeping]"): 8})
        self.assertIn((FEED, None, 17), self.frames(path))

    def test_a_compressed_pipe(self):
        self.assertEqual(self.folded("-", stdin=gzip.compress(example())),
                         self.folded(self.write("a", example())))

    def test_names(self):
        chunk = Chunk()
        jvm_utf8 = b"\3\7w\xed\xa0\xbd\xed\xb8\x80"
        utf16 = b"\4" + pack([0x78, 0xd83d, 0xde00])
        chunk.execution(1, ["a/Main$$Lambda+0x00007f8177090218/543846639#run"],
                        thread=("os", 1, jvm_utf8))
        chunk.execution(2, ["a/Main$$Lambda$3.0x0000000800c00a00#run"], thread=("os", 2, utf16))
        chunk.execution(3, ["java/lang/Object#wait0#-1#Native"], thread=(b"\5\1\xe9", 3, b"\0"))
        chunk.execution(4, [])
        self.assertEqual(self.folded(self.write("a", chunk.file())),
                         {("w😀", "a.Main$$Lambda.run"): 1, ("x😀", "a.Main$$Lambda$3.run"): 1,
                          ("é", "java.lang.Object.wait0"): 1, ("main", "[unknown]"): 1})

    def test_numbers_of_every_length_in_frames(self):
        chunk, chance = Chunk(), random.Random(1)
        for depth in range(1, 60):
            lines = [chance.getrandbits(chance.choice([7, 21, 49, 56, 63, 64]))
                     for _ in range(depth)]
            chunk.execution(1, [f"A#a#{line}" for line in lines])
        self.assertEqual(self.folded(self.write("a", chunk.file())),
                         {("main", *["A.a"] * depth): 1 for depth in range(1, 60)})

    def test_two_measures_of_one_thing_are_not_added_up(self):
        alone, both = Chunk(), Chunk()
        for chunk in alone, both:
            chunk.sample("jdk.ObjectAllocationInNewTLAB", 1, ["A#a"], 16, 1000)
            chunk.sample("jdk.CPUTimeSample", 1, ["A#a"], 2 * 10**7)
            chunk.event("jdk.CPUTimeSamplesLost", 0, 3)
        both.sample("jdk.ObjectAllocationSample", 1, ["A#a"], 900)
        both.execution(1, ["A#a"])
        self.assertEqual(self.events(self.write("alone", alone.file())),
                         [("cpu", "nanoseconds", 10**7), ("alloc", "bytes", 1000)])
        self.assertEqual(self.events(self.write("both", both.file())),
                         [("cpu", "samples", 1), ("cpu-time", "nanoseconds", 10**7),
                          ("alloc", "bytes", 900), ("alloc-tlab", "bytes", 1000)])
        self.assertIn("lost 3 of its samples", self.problems("both"))

    def test_async_profilers_settings_say_what_its_samples_are(self):
        for settings, expected in (({"event": "wall"}, [("wall", 2)]),
                                   ({"event": "cache-misses"}, [("cache-misses", 2)]),
                                   ({"event": "itimer", "wall": "10"}, [("cpu", 1), ("wall", 1)])):
            chunk = Chunk(async_profiler=True)
            for setting in settings.items():
                chunk.event("jdk.ActiveSetting", 0, *setting)
            chunk.execution(1, ["A#a"], "STATE_DEFAULT")
            chunk.execution(2, ["A#a"], "STATE_SLEEPING")
            chunk.sample("jdk.ThreadPark", 3, ["A#a"], 10)
            found = self.events(self.write("a", chunk.file() * 2))
            self.assertEqual([(name, weight // 2) for name, _, weight in found],
                             expected + [("lock", 5)])

    def test_a_cut_chunk_is_read_up_to_its_last_flush(self):
        whole = example()
        first_size = struct.unpack_from(">Q", whole, 8)[0]
        for size, names in ((first_size - 1, ["cpu"]), (len(whole) - 1, ["cpu", "alloc", "lock"])):
            found = self.info(self.write("a", whole[:size]))
            self.assertTrue(found["truncated"])
            self.assertEqual([event["name"] for event in found["events"]], names)
            self.assertEqual(self.folded("a"), {("main", MAIN, FEED): 1})
        self.assertIn("ends before its first sample", self.refusal(whole[:500]))

    def test_a_chunk_that_is_still_being_written(self):
        chunk = Chunk()
        chunk.execution(1, ["A#a"])
        path = self.write("a", chunk.file(state=3) + bytes(range(1, 200)))
        self.assertTrue(self.info(path)["truncated"])
        self.assertEqual(self.folded(path), {("main", "A.a"): 1})

    def test_damage_keeps_the_chunks_before_it(self):
        path = self.write("a", example() + example()[:68] + bytes(len(example())))
        self.assertIn("damaged in its metadata", self.problems(path))
        self.assertEqual(sum(self.folded(path).values()), 2)

    def test_refusals(self):
        deep, long_names = Chunk(), Chunk()
        deep.sample("jdk.ThreadPark", 1, [], 1)
        frames = [deep.frame("A#a")] * 100_001
        deep.event("jdk.ThreadPark", 0, 1, deep.constant("jdk.types.StackTrace", 0, frames), 1)
        long_names.execution(1, [f"{'x' * 100_000}#m{i}" for i in range(700)])
        huge = b"FLR\0" + struct.pack(">HH7Q4x", 2, 1, 2**40, 0, 68, START, 0, 0, 1)
        for content, message in ((Chunk().file(version=(0, 9)), "Oracle's JDK 7 and 8"),
                                 (Chunk().file(version=(3, 0)), "version 3.0"),
                                 (Chunk().file(), "holds no samples"),
                                 (deep.file(), "deeper than the limit of 100000"),
                                 (long_names.file(), "limit of 16 times its size"),
                                 (huge, "larger than the limit of 1.00 GiB")):
            self.assertIn(message, self.refusal(content))


class Real(Imported):
    def check_against_jfr_print(self, path):
        printed = printed_stacks(path)
        ours = {name: Counter(self.folded(path, "--event", name, "--weight", "value"))
                for name, _, _ in self.events(path)}
        self.assertEqual(ours["cpu"], printed["jdk.ExecutionSample"])
        self.assertEqual(sum(ours.values(), Counter()), sum(printed.values(), Counter()))
        return ours

    @slow
    def test_the_jdks_recording_of_two_chunks_equals_jfr_print(self):
        need("java", "jfr")
        self.command("java", "-XX:StartFlightRecording=filename=one.jfr,settings=profile",
                     PROGRAMS / "runtimes/Recorded.java", "800")
        path = self.write("two.jfr", (self.dir / "one.jfr").read_bytes() * 2)
        ours = self.check_against_jfr_print(path)
        self.assertIn("alloc", ours)
        self.assertTrue({"lock", "park"} & set(ours))
        self.assertIn("com.example.Recorded.compute", {stack[-1] for stack in ours["cpu"]})

    def test_the_public_recording(self):
        need_corpus()
        found = self.events(CORPUS / "more/heavy.jfr")
        self.assertEqual(found[0], ("cpu", "samples", 346))
        self.assertIn(("native", "samples", 44), found)
