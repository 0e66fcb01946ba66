"""Names from symbol tables, DWARF, Go's table and separate debug files, for chosen addresses."""

import os
import re
import shutil
import socket
import subprocess
import unittest
import urllib.request
from pathlib import Path

from addresses import AddressScenario, build_id, functions, output
from harness import PROGRAMS, build_with, compile_program, need, optimised_only, slow, wait_until

SOURCE = PROGRAMS / "names/inlined.c"
CHAIN = ("outer", "middle", "inner")


def line_of(source, text):
    return next(number for number, line in enumerate(source.read_text().split("\n"), 1)
                if text in line)


def inlined(*flags, **options):
    return compile_program("names/inlined.c", "-g", *flags, **options)


def system_libc():
    return Path(re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0])


class SymbolTables(AddressScenario):
    def stubs(self, program, objdump="objdump"):
        """{address of each instruction in a stub: the name that binutils gives the stub}"""
        found, name = {}, None
        for line in output(objdump, "-d", program).splitlines():
            if label := re.match(r"\w+ <(.*)>:", line):
                name = label[1] if re.fullmatch(r"\w+@plt", label[1]) else None
            elif name and (instruction := re.match(r" +(\w+):", line)):
                found[int(instruction[1], 16)] = (name,)
        self.assertIn(("clock@plt",), found.values())
        return found

    def test_plt_stubs_are_named_as_binutils_names_them(self):
        for flags in [(), ("-no-pie",), ("-fuse-ld=lld",), ("-fuse-ld=gold",), ("-Wl,-z,now",),
                      ("-fcf-protection", "-Wl,-z,ibtplt")]:
            if os.uname().machine != "x86_64" and "-fcf-protection" in flags:
                continue
            with self.subTest(flags):
                program = inlined("-s", *flags)
                stubs = self.stubs(program)
                self.assertEqual(self.names(program, list(stubs)), list(stubs.values()))

    def test_plt_stubs_of_aarch64(self):
        need("aarch64-linux-gnu-gcc")
        for flags in [(), ("-no-pie", "-Wl,-z,force-bti,-z,pac-plt,--no-warnings")]:
            with self.subTest(flags):
                program = inlined("-s", *flags, compiler="aarch64-linux-gnu-gcc")
                stubs = self.stubs(program, "aarch64-linux-gnu-objdump")
                self.assertEqual(self.names(program, list(stubs)), list(stubs.values()))

    def test_a_static_program_names_stubs_by_their_ifunc(self):
        program = inlined("-static")
        start, size = (int(number, 16) for number in re.search(
            r" \.i?plt +PROGBITS +(\w+) \w+ (\w+)", output("readelf", "-SW", program)).groups())
        names = self.names(program, range(start, start + size, 8))
        self.assertIn(("strlen@plt",), names)
        self.assertEqual([name for name, in names if not name.endswith("@plt")], [])

    def test_stripped_code_is_named_by_its_start_and_never_by_a_neighbour(self):
        whole = inlined("-rdynamic")
        self.command("strip", whole, "-o", "stripped")
        outer, main = functions(whole)["outer"], functions(whole)["main"]
        self.assertEqual(self.names(self.dir / "stripped", [outer[0], outer[-1], main[5]]),
                         [(f"stripped+{outer[0]:#x}",)] * 2 + [("main",)])

    def test_a_file_without_section_headers_keeps_its_exported_names(self):
        whole = inlined("-rdynamic")
        image = bytearray(whole.read_bytes())
        image[40:48], image[60:64] = bytes(8), bytes(4)
        outer, main = functions(whole)["outer"], functions(whole)["main"]
        self.assertEqual(self.names(self.write("bare", image), [outer[3], main[5]]),
                         [(f"bare+{outer[0]:#x}",), ("main",)])

    def test_the_best_known_alias_is_chosen(self):
        libc, wanted = system_libc(), ["malloc", "free", "read", "pthread_create", "qsort"]
        exported = functions(libc, "-D", "--without-symbol-versions")
        names = self.names(libc, [exported[name][0] for name in wanted])
        self.assertEqual([name[0] for name in names], wanted)

    def test_a_module_without_a_file_is_named_by_address(self):
        frames = self.frames_at("/gone/libx.so", "ab" * 20, [0x1234])
        self.assertEqual(frames[0][0].name, "libx.so+0x1234")


class DwarfScenario(AddressScenario):
    def assert_chain(self, program, *flags, symbols=None, **options):
        """The loop has both inlined calls, each with the line that it is called on."""
        found = self.frames(program, functions(symbols or program)["outer"], *flags, **options)
        lines = [line_of(SOURCE, text) for text in ("calls middle", "calls inner", "the loop")]
        self.assertIn([(name, str(SOURCE), line) for name, line in zip(CHAIN, lines)], found)

    def assert_call(self, program, symbol, source, outer, inner, symbols=None):
        code = next(code for name, code in functions(symbols or program).items()
                    if re.search(symbol, name))
        source = PROGRAMS / "names" / source
        calls = {(frames[0], frames[1].name) for frames in self.frames(program, code) if frames[1:]}
        self.assertIn(((outer, str(source), line_of(source, "calls inner")), inner), calls)


class Dwarf(DwarfScenario):
    def test_gcc_and_clang_in_each_version_and_compression(self):
        for compiler, *flags in [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-gdwarf-4"),
                                 ("clang", "-gdwarf-5", "-fuse-ld=lld"), ("gcc", "-no-pie"),
                                 ("gcc", "-flto"), ("gcc", "-gz=zlib"), ("gcc", "-gz=zlib-gnu"),
                                 ("gcc", "-Wl,--compress-debug-sections=zstd")]:
            with self.subTest(compiler=compiler, flags=flags):
                self.assert_chain(inlined(*flags, compiler=compiler))

    def test_inlined_functions_have_qualified_names(self):
        for compiler in ["g++", "clang++"]:
            with self.subTest(compiler):
                program = compile_program("names/scopes.cc", "-g", compiler=compiler)
                names = max(self.names(program, functions(program)["_ZN6shapes4drawEm"]), key=len)
                self.assertEqual(names[0], "shapes::draw")
                self.assertRegex(names[1], r"^shapes::draw.*::(\{lambda.*|\$_0)::operator\(\)$")
                self.assertEqual(names[2:], ("shapes::(anonymous namespace)::Hidden::operator()",
                                             "shapes::Slot<int (char)>::fire"))

    def test_no_inline_leaves_dwarf_unread(self):
        program = inlined()
        found = self.frames(program, functions(program)["outer"], "--no-inline", "--symbols", ".")
        self.assertEqual({tuple(frames) for frames in found}, {(("outer", "", 0),)})

    def test_libc_agrees_with_addr2line(self):
        libc = system_libc()
        identity = build_id(libc)
        debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
        if not debug.exists():
            raise unittest.SkipTest("needs libc6-dbg")
        addresses = functions(debug)["_int_malloc"][::97]
        expected = [[int(line) for line in reversed(re.findall(r":(\d+)", answer))]
                    for answer in output("addr2line", "-ai", "-e", debug,
                                         *map(hex, addresses)).split("0x")[1:]]
        found = self.frames(libc, addresses)
        self.assertEqual([[frame.line for frame in frames] for frames in found], expected)
        self.assertEqual({frames[0].name for frames in found}, {"_int_malloc"})
        self.assertGreater(max(map(len, found)), 1)


class Languages(DwarfScenario):
    def test_rust_in_both_manglings(self):
        need("rustc")
        for flags in [(), ("-Csymbol-mangling-version=v0",)]:
            with self.subTest(flags):
                program = build_with("names/inlined.rs", "rustc", "-O", "-g", *flags, "-o", "{}")
                self.assert_call(program, "4work5outer", "inlined.rs", "inlined::work::outer",
                                 "inlined::work::inner")

    def test_go_whole_and_stripped(self):
        need("go")
        for flags in [(), ("-buildmode=pie",)]:
            whole = build_with("names/inlined.go", "go", "build", *flags, "-o", "{}")
            stripped = build_with("names/inlined.go", "go", "build", *flags, "-ldflags=-s -w",
                                  "-o", "{}")
            for program in whole, stripped:
                with self.subTest(flags=flags, stripped=program == stripped):
                    self.assert_call(program, r"^main\.outer$", "inlined.go", "main.outer",
                                     "main.(*counter).inner", symbols=whole)

    def test_zig(self):
        need("zig")
        program = build_with("names/inlined.zig", "zig", "build-lib", "-dynamic", "-OReleaseFast",
                             "-fno-strip", "-fno-compiler-rt", "-femit-bin={}")
        self.assert_call(program, "outer", "inlined.zig", "inlined.outer", "inlined.inner")


class DebugFileScenario(DwarfScenario):
    def split(self, whole, debug="program.debug", link=False):
        """Leaves ./program stripped, and its debug information in DEBUG."""
        (self.dir / debug).parent.mkdir(parents=True, exist_ok=True)
        self.command("objcopy", "--only-keep-debug", whole, debug)
        self.command("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, whole,
                     "program")
        return self.dir / "program"

    def assert_unnamed(self, program, whole, *flags, **options):
        names = self.names(program, functions(whole)["outer"][:1], *flags, **options)
        self.assertRegex(names[0][0], r"\+0x")


class DebugFiles(DebugFileScenario):
    def test_debug_link(self):
        for debug in ["program.debug", ".debug/other.dbg"]:
            for whole in inlined(), inlined("-Wl,--build-id=none"):
                with self.subTest(debug=debug, whole=whole):
                    self.assert_chain(self.split(whole, debug, link=True), symbols=whole)

    def test_a_debug_link_with_another_checksum_is_refused(self):
        whole = inlined("-Wl,--build-id=none")
        program = self.split(whole, link=True)
        with open(self.dir / "program.debug", "ab") as debug:
            debug.write(b"x")
        self.assert_unnamed(program, whole)
        self.assertIn("checksum", self.named.stderr)

    def test_symbols_and_sysroot_name_a_program_from_another_machine(self):
        for whole in inlined(), inlined("-fuse-ld=lld", "-Wl,--build-id=sha1"), inlined("-no-pie"):
            by_id = f".build-id/{build_id(whole)[:2]}/{build_id(whole)[2:]}.debug"
            for flag, path in [("--symbols", "app"), ("--symbols", "app.debug"),
                               ("--symbols", by_id), ("--symbols", "deep/down/renamed"),
                               ("--sysroot", "opt/app"), ("--sysroot", f"usr/lib/debug/{by_id}")]:
                with self.subTest(whole=whole, flag=flag, path=path):
                    shutil.rmtree(self.dir / "place", ignore_errors=True)
                    self.split(whole, f"place/{path}")
                    self.assert_chain(whole, flag, "place", recorded_as="/opt/app")

    def test_another_build_is_never_used_and_wick_says_so(self):
        self.write("place/app", inlined("-O1").read_bytes())
        self.assert_unnamed(inlined(), inlined(), "--symbols", "place", recorded_as="/opt/app")
        self.assertEqual(self.named.stderr.count("place/app is not used: its build id differs"), 1)

    def test_a_missing_folder_is_an_error(self):
        self.frames(inlined(), functions(inlined())["outer"])
        done = self.wick("export", "unnamed.pb", "--symbols", "nowhere", status=1)
        self.assertIn("symbols folder nowhere: there is no such folder", done.stderr)

    def test_a_missing_file_of_names_is_an_error_even_if_no_frame_needs_it(self):
        self.frames(inlined(), functions(inlined())["outer"])
        for option, role in (("--kallsyms", "kallsyms file"), ("--perf-map", "perf map")):
            done = self.wick("export", "unnamed.pb", option, "nowhere", status=1)
            self.assertIn(f"{role} nowhere: there is no such file", done.stderr)

    def test_links_in_a_sysroot_stay_inside_it(self):
        self.write("root/real/app", inlined().read_bytes())
        (self.dir / "root/opt").symlink_to("/real")
        self.assert_chain(inlined(), "--sysroot", "root", recorded_as="/opt/app")

    def test_perfs_cache(self):
        identity = build_id(inlined())
        self.write(f".debug/.build-id/{identity[:2]}/{identity[2:]}/elf", inlined().read_bytes())
        self.assert_chain(inlined(), recorded_as="/opt/app", env={"HOME": str(self.dir)})

    def test_dwz(self):
        need("dwz")
        for name in "one", "two":
            shutil.copy(inlined(), self.dir / name)
        self.command("dwz", "-m", "common.debug", "-r", "one", "two")
        self.assert_chain(self.dir / "one")
        (self.dir / "common.debug").unlink()
        self.assertEqual(set(self.names(self.dir / "one", functions(inlined())["outer"])),
                         {("outer",)})

    def test_mini_debug_info(self):
        program = self.split(inlined(), "mini")
        self.command("strip", "--strip-debug", "mini")
        self.command("xz", "mini")
        self.command("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
        self.assertEqual(self.names(program, functions(inlined())["outer"][:1]), [("outer",)])

    def test_a_fifo_or_a_device_in_place_of_a_file_does_not_block(self):
        program = self.split(inlined(), link=True)
        (self.dir / "program.debug").unlink()
        os.mkfifo(self.dir / "program.debug")
        self.assert_unnamed(program, inlined())
        self.assert_unnamed(program, inlined(), recorded_as=self.dir / "program.debug")
        self.assert_unnamed(program, inlined(), recorded_as="/dev/zero")

    def test_a_huge_file_in_place_of_a_debug_file_is_passed_over(self):
        whole = inlined("-Wl,--build-id=none")
        program = self.split(whole, link=True)
        os.truncate(self.dir / "program.debug", 1 << 40)
        self.assert_unnamed(program, whole)


@slow
class Debuginfod(DebugFileScenario):
    def environment(self, port):
        return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
                "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache")}

    def test_a_real_server_gives_the_debug_file_and_dwzs(self):
        need("debuginfod", "debuginfod-find", "dwz")
        program = self.split(inlined(), "served/one")
        shutil.copy(self.dir / "served/one", self.dir / "served/two")
        self.command("dwz", "-m", "served/common", "-M", "/absent/common", "served/one",
                     "served/two")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.spawn("debuginfod", "-p", port, "-d", ":memory:", "-F", "served",
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   env={"PATH": os.environ["PATH"]})

        def is_served(name):
            url = f"http://127.0.0.1:{port}/buildid/{build_id(self.dir / name)}/debuginfo"
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
                    return True
            except OSError:
                return False

        wait_until(lambda: is_served("served/one") and is_served("served/common"), "debuginfod")
        self.assert_chain(program, symbols=inlined(), env=self.environment(port))
        self.assert_chain(inlined(), recorded_as="/opt/gone", env=self.environment(port))

    @optimised_only
    def test_a_silent_server_costs_no_sample_and_leaves_no_process(self):
        need("debuginfod-find")
        program = self.split(inlined(), "unseen/debug")
        with socket.create_server(("127.0.0.1", 0)) as server:
            stacks = self.record("--", program, 300, env=self.environment(server.getsockname()[1]))
            server.settimeout(10)
            with server.accept()[0] as client:
                client.settimeout(10)
                self.assertIn(b"/buildid/", client.makefile("rb").read())
        self.assertGreater(sum(stacks.values()), 200)
        self.assertIn("debuginfod is slow", self.recorded.stderr)
        self.assertIn(f"debuginfod-find debuginfo {build_id(program)}",
                      str(self.info("profile.wick")["problems"]))
