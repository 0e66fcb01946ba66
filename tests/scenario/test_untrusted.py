"""As root, on files that another user controls: no hang, no crash, and nothing revealed."""

import os
import shutil
import stat
import struct
import subprocess
from pathlib import Path

import perf_file as pf
from addresses import build_id, file_offsets, functions, output, unnamed_profile
from bounded import bounded
from harness import Scenario, compile_program, need, need_root, parse_folded, wait_until
from terminal import TerminalScenario

OTHER = 65534
START = 0x400000


def give(path):
    os.lchown(path, OTHER, OTHER)
    return path


def link(path, target):
    path.symlink_to(target)
    return give(path)


def device(path):
    """Like /dev/zero, or a link to that where no device may be made."""
    try:
        os.mknod(path, stat.S_IFCHR | 0o644, os.stat("/dev/zero").st_rdev)
    except PermissionError:
        path.symlink_to("/dev/zero")


def huge(path):
    with open(path, "ab") as file:
        file.truncate(1 << 40)


# What may stand where a file is expected, and what wick says of it.
TRAPS = {"FIFO": (os.mkfifo, "not a regular file"),
         "device": (device, ""),
         "loop": (lambda path: path.symlink_to(path), ""),
         "huge": (huge, "")}

SHRINK = """
import os, random, sys, time
files = [(os.open(path, os.O_RDWR), open(path, "rb").read()) for path in sys.argv[1:-1]]
open(sys.argv[-1], "w")
while True:
    for fd, data in files:
        os.pwrite(fd, data, 0)
        time.sleep(0.0002)
        os.ftruncate(fd, random.randrange(len(data)))
"""


class AsRoot(Scenario):
    def setUp(self):
        need_root()
        super().setUp()
        self.dir.chmod(0o755)
        self.program = compile_program("names/inlined.c", "-g")
        self.offset, = file_offsets(self.program, [functions(self.program)["outer"][0]])

    def place(self, name, source=None, mode=0o755):
        path = Path(shutil.copy(source or self.program, self.dir / name))
        path.chmod(mode)
        return path

    def traps(self, path):
        for kind, (make, message) in TRAPS.items():
            path.unlink(missing_ok=True)
            make(path)
            give(path)
            yield kind, message

    def shrink(self, *paths):
        """Keeps cutting the files short and restoring them, until the test ends."""
        shrinker = self.spawn("python3", "-c", SHRINK, *paths, "ready")
        wait_until((self.dir / "ready").exists, "the files to shrink")
        return shrinker

    def assert_survives_shrinking(self, paths, *flags):
        shrinker = self.shrink(*paths)
        for _ in range(15):
            self.assertTrue(self.names("perf.data", *flags))
        self.assertIsNone(shrinker.poll())

    def recording(self, *paths, owner=OTHER):
        """A perf.data file with samples in `outer`, which lies in the first of PATHS."""
        made = pf.PerfFile(architecture=os.uname().machine)
        made.data = made.comm(1, "app")
        for index, path in enumerate(paths, 1):
            made.data += made.mmap(1, START * index, str(path))
        made.data += made.sample(2, [pf.USER, START + self.offset]) * 10
        made.add_build_id(str(paths[0]), bytes.fromhex(build_id(self.program)))
        os.chown(self.write("perf.data", made.file()), owner, owner)
        return "perf.data"

    def names(self, *arguments):
        done = self.command(*bounded(), "export", *arguments)
        self.said = done.stderr
        return {name for stack in parse_folded(done.stdout) for name in stack}


class Binaries(AsRoot):
    def test_a_profile_leads_only_to_files_that_its_owner_may_read(self):
        secret = self.place("secret", mode=0o700)
        self.assertIn("outer", self.names(self.recording(secret, owner=0)))
        self.assertNotIn("outer", self.names(self.recording(secret)))
        self.assertIn("user 65534 chose that path but may not read it", self.said)
        self.assertNotIn("outer", self.names("perf.data", "--sysroot", "/"))
        secret.chmod(0o755)
        self.assertIn("outer", self.names("perf.data"))

    def test_the_same_holds_when_a_profile_is_named_again(self):
        secret, empty = self.place("secret", mode=0o700), self.dir / "empty"
        empty.mkdir()
        profile = self.write("in.pb", unnamed_profile(secret, build_id(secret), [self.offset]))
        self.assertIn("outer", self.names(profile, "--symbols", empty))
        self.assertNotIn("outer", self.names(give(profile), "--symbols", empty))

    def test_a_folder_that_root_gives_is_trusted_and_no_path_leaves_it(self):
        self.place("secret", mode=0o700)
        (self.dir / "own").mkdir(0o700)
        self.assertNotIn("outer", self.names(self.recording("/../secret"), "--symbols", "own"))
        self.place("own/secret", mode=0o700)
        self.assertIn("outer", self.names("perf.data", "--symbols", "own"))

    def test_a_link_leads_only_where_its_owner_may_read(self):
        planted = link(self.dir / "app", self.place("secret", mode=0o700))
        self.assertNotIn("outer", self.names(self.recording(planted, owner=0)))

    def test_what_is_no_file_is_passed_over(self):
        for kind, message in self.traps(self.dir / "app"):
            self.assertNotIn("outer", self.names(self.recording(self.dir / "app")), kind)
            self.assertIn(message, self.said)

    def test_one_that_shrinks_while_it_is_read(self):
        self.recording(give(self.place("app")))
        self.assert_survives_shrinking(["app"])

    def test_sections_that_are_huge_holes_cost_no_memory(self):
        image = bytearray(self.program.read_bytes())
        table, count = struct.unpack_from("<Q12xH", image, 40)
        for index in range(1, count - 1):
            struct.pack_into("<Q", image, table + 64 * index + 32, 200 << 20)
        huge(give(self.write("app", bytes(image))))
        process = self.spawn(*bounded(4096), "export", self.recording(self.dir / "app"),
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        self.assertLess(usage.ru_maxrss, 150 << 10)


class DebugFiles(AsRoot):
    def setUp(self):
        super().setUp()
        self.debug = self.dir / "app.debug"
        output("objcopy", "--only-keep-debug", self.program, self.debug)
        output("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", self.program,
               self.dir / "app")
        self.recording(give(self.dir / "app"), owner=0)

    def test_one_is_read_only_if_the_binarys_owner_may(self):
        self.assertIn("outer", self.names("perf.data"))
        self.debug.chmod(0o600)
        self.assertNotIn("outer", self.names("perf.data"))
        link(self.debug, self.debug.rename(self.dir / "secret"))
        self.assertNotIn("outer", self.names("perf.data"))

    def test_what_is_no_file_is_passed_over(self):
        for kind, _ in self.traps(self.debug):
            self.assertNotIn("outer", self.names("perf.data"), kind)

    def test_one_that_shrinks_while_it_is_read(self):
        self.assert_survives_shrinking([give(self.debug)])

    def test_the_same_holds_for_dwzs_file(self):
        need("dwz")
        app, common = give(self.place("one")), self.dir / "common"
        output("dwz", "-m", common, app, self.place("two"))
        self.offset, = file_offsets(app, [functions(app)["outer"][-10]])
        self.recording(give(app), owner=0)
        self.assertIn("middle", self.names("perf.data"))
        common.chmod(0o600)
        self.assertEqual(self.names("perf.data"), {"app", "outer"})
        for kind, _ in self.traps(common):
            self.assertEqual(self.names("perf.data"), {"app", "outer"}, kind)

    def test_a_fifo_as_split_dwarf_is_never_opened(self):
        output("gcc", "-O2", "-g", "-gsplit-dwarf", "-o", self.dir / "split",
               Path(__file__).parents[1] / "programs/names/inlined.c")
        self.program = give(self.dir / "split")
        self.offset, = file_offsets(self.program, [functions(self.program)["outer"][0]])
        part, = self.dir.glob("*.dwo")
        part.unlink()
        os.mkfifo(part)
        self.assertIn("outer", self.names(self.recording(self.program)))


class JitFiles(AsRoot):
    def setUp(self):
        super().setUp()
        self.dump = self.dir / "jit-1.dump"
        made = pf.PerfFile()
        # No process has this pid, so that no map of this machine is looked at.
        task = {"tid": 1 << 23}
        made.data = (made.mmap(1, START, "//anon", **task)
                     + made.mmap(1, 2 * START, str(self.dump), **task)
                     + made.sample(2, [pf.USER, START + 1], **task))
        give(self.write("perf.data", made.file()))
        self.contents = (struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0) + struct.pack(
            "<IIQII4Q", 0, 63, 1, 1, 1, START, START, 16, 1) + b"secret\0")

    def test_a_jitdump_is_read_only_if_the_profiles_owner_may(self):
        self.write(self.dump, self.contents)
        self.assertIn("secret", self.names("perf.data"))
        self.dump.chmod(0o600)
        self.assertNotIn("secret", self.names("perf.data"))
        self.assertIn("may not read", self.said)

    def test_a_jitdump_is_never_read_through_a_link(self):
        secret = self.write("secret", self.contents)
        for make, message in ((os.symlink, "symbolic link"), (os.link, "hard link")):
            make(secret, self.dump)
            self.assertNotIn("secret", self.names("perf.data"))
            self.assertIn(message, self.said)
            self.dump.unlink()

    def test_what_is_no_file_is_passed_over(self):
        for kind, _ in self.traps(self.dump):
            self.names("perf.data")
            self.assertIn("JIT names are left out", self.said, kind)

    def test_a_jitdump_that_shrinks_while_it_is_read(self):
        give(self.write(self.dump, self.contents + self.contents[40:] * 9999))
        self.assert_survives_shrinking([self.dump])

    def test_a_perf_map_that_shrinks_while_it_is_read(self):
        give(self.write("map", "".join(f"{START + i:x} 1 f{i}\n" for i in range(9999))))
        self.assert_survives_shrinking(["map"], "--perf-map", "map")


class SourceFiles(AsRoot, TerminalScenario):
    def setUp(self):
        super().setUp()
        self.source = self.write("secret.c", "int main(void) { return 0; } /* hidden words */\n")
        self.program = self.build("program", self.source)
        self.offset, = file_offsets(self.program, [functions(self.program)["main"][0]])
        self.source.chmod(0o600)

    def build(self, name, source):
        """Every program gets the same build id."""
        output("gcc", "-g", f"-Wl,--build-id=0x{'ab' * 20}", "-o", self.dir / name, source)
        return self.dir / name

    def save(self, binary, owner=0):
        """Makes saved.wick, whose names and source paths come from BINARY as it is now."""
        self.wick("export", self.recording(binary, owner=0), "-o", "saved.wick")
        os.chown(self.dir / "saved.wick", owner, owner)

    def open(self, *expected, without=()):
        terminal = self.terminal(f"HOME={self.dir} wick saved.wick", size=(200, 20))
        terminal.expect("main")
        terminal.keys("End", "4")
        terminal.expect(*expected, without=without)
        return terminal

    def assert_shown(self):
        self.open("hidden words").quit()

    def assert_hidden(self):
        self.open("left unread", without="hidden words").quit()

    def test_it_is_shown_only_if_the_owners_of_profile_and_binary_may_read_it(self):
        self.save(self.program)
        self.assert_shown()
        self.save(self.program, owner=OTHER)
        self.assert_hidden()
        for theirs in give(self.place("theirs")), link(self.dir / "link", self.program):
            self.save(theirs)
            self.assert_hidden()
        give(self.source)
        self.assert_shown()

    def test_if_the_binary_is_gone_all_must_be_able_to_read_it(self):
        self.save(self.program)
        self.program.unlink()
        self.assert_hidden()
        self.source.chmod(0o644)
        self.assert_shown()

    def test_roots_binary_with_the_same_path_and_build_id_vouches_for_no_other(self):
        self.save(give(self.program))
        self.write(f".debug/.build-id/ab/{'ab' * 19}/elf", self.program.read_bytes())
        self.program.unlink()
        self.build("program", self.write("other.c", self.source.read_text()))
        self.assert_hidden()
        # Nor does the copy that root's perf kept, which is all the debug information there is now.
        output("strip", self.program)
        self.assert_hidden()

    def test_the_owner_of_the_debug_file_must_be_able_to_read_it(self):
        debug = self.dir / "program.debug"
        output("objcopy", "--only-keep-debug", self.program, debug)
        output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", self.program)
        self.save(self.program)
        self.assert_shown()
        give(debug)
        self.assert_hidden()

    def test_a_link_leads_only_where_its_owner_may_read(self):
        self.save(self.program)
        link(self.source, self.source.rename(self.dir / "moved.c"))
        self.assert_hidden()

    def test_what_is_no_file_is_passed_over(self):
        reasons = {"FIFO": "not a regular file", "device": "not a regular file",
                   "huge": "too large", "loop": "Too many levels"}
        self.save(self.program)
        for kind, _ in self.traps(self.source):
            self.open(reasons[kind]).quit()

    def test_one_that_shrinks_while_it_is_shown_or_read(self):
        self.save(self.program)
        self.write(self.source, self.source.read_text() + "/* more */\n" * 99999 + "the end\n")
        terminal = self.open("hidden words")
        os.truncate(self.source, 1 << 19)
        terminal.keys("End")
        terminal.expect("the end")
        terminal.quit()
        self.shrink(self.source)
        for _ in range(3):
            self.open("Total").quit()


class Contents(Scenario):
    def test_a_recording_is_private_and_holds_no_stack_argument_or_variable(self):
        # Arguments and the environment lie on the main thread's stack.
        spinner = compile_program("named_spinner.c", "-DNAME=spin")
        self.command("sh", "-c", 'umask 0; exec "$@"', "sh", *bounded(4096, 60), "record", "-o",
                     "a.wick", "-o", "a.svg", spinner, "100", "--token=hunter2",
                     env={"TOKEN": "hunter2"})
        self.assertEqual({path.stat().st_mode & 0o777 for path in self.dir.iterdir()}, {0o600})
        stream, at, frames = (self.dir / "a.wick").read_bytes(), 16, b""
        while at < len(stream):
            size, = struct.unpack_from("<I", stream, at + 4)
            frames += stream[at + 20:at + 20 + size]
            at += 20 + size
        contents = self.command("zstd", "-d", stdin=frames, binary=True).stdout
        self.assertIn(b"spin", contents)
        self.assertNotIn(b"hunter2", contents)
