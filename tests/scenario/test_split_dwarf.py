"""DWARF in .dwo and .dwp files names each address as the same DWARF does in the program."""

import shutil

from addresses import AddressScenario, functions
from harness import PROGRAMS, need, optimised_only, slow

SOURCES = [PROGRAMS / "names/scopes.cc", PROGRAMS / "names/inlined.c"]


@optimised_only
class SplitDwarf(AddressScenario):
    def every_frame(self, program, *flags, wanted=lambda name: True):
        """{function: the frames of each of its bytes}"""
        codes = {name: code for name, code in functions(self.dir / program).items() if wanted(name)}
        found = iter(self.frames(self.dir / program,
                                 [address for code in codes.values() for address in code], *flags))
        return {name: [next(found) for _ in code] for name, code in codes.items()}

    def build(self, program, compiler, *flags):
        """Of two units, so that the second's tables do not start at 0."""
        objects = [f"{program}-{source.stem}.o" for source in SOURCES]
        for source, made, renamed in zip(SOURCES, objects, ["-Dmain=other_main", "-Dunused"]):
            self.command(compiler, "-O2", "-g", *flags, renamed, "-c", source, "-o", made)
        self.command("g++", *objects, "-o", program)
        return [made[:-1] + "dwo" for made in objects]

    def check(self, compiler, packer, *flags):
        need(compiler, packer or compiler)
        self.build("whole", compiler, *flags)
        expected = self.every_frame("whole")
        self.assertIn(3, map(len, expected["outer"]))
        parts = self.build("split", compiler, *flags, "-gsplit-dwarf")
        self.assertEqual(self.every_frame("split"), expected)
        if not packer:
            return
        self.command(packer, *parts, "-o", "split.dwp")
        for part in parts:
            (self.dir / part).unlink()
        self.assertEqual(self.every_frame("split"), expected)

    def test_gcc(self):
        # Neither of Debian's packers can read gcc's DWARF 5.
        self.check("gcc", None)

    @slow
    def test_gcc_with_dwarf_4(self):
        self.check("gcc", "dwp", "-gdwarf-4")

    def test_clang(self):
        self.check("clang", "llvm-dwp", "-ffunction-sections")

    @slow
    def test_clang_with_dwarf_4(self):
        self.check("clang", "llvm-dwp", "-gdwarf-4")

    @slow
    def test_rustc(self):
        need("rustc")
        found = []
        for how in ["off", "unpacked", "packed"]:
            self.command("rustc", "-O", "-g", f"-Csplit-debuginfo={how}",
                         PROGRAMS / "names/inlined.rs", "-o", how)
            found += self.every_frame(how, wanted=lambda name: "4work5outer" in name).values()
        names = {frame.name for frames in found[0] for frame in frames}
        self.assertIn("inlined::work::inner", names)
        self.assertEqual(found[1:], [found[0]] * 2)

    def test_a_file_of_another_build_is_not_used_and_the_right_one_may_lie_elsewhere(self):
        part = self.dir / self.build("split", "gcc", "-gsplit-dwarf")[1]
        (self.dir / "kept").mkdir()
        shutil.move(part, self.dir / "kept")
        other = self.build("other", "gcc", "-gsplit-dwarf", "-Dinner=impostor")[1]
        shutil.copy(self.dir / other, part)
        self.assertEqual(set(map(len, self.every_frame("split")["outer"])), {1})
        self.assertIn(f"no {part.name} or split.dwp of this build", self.named.stderr)
        self.assertIn(3, map(len, self.every_frame("split", "--symbols", "kept")["outer"]))
