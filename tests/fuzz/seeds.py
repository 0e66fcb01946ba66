"""Each fuzz target's first inputs, made from the fixtures and the test programs.

A function of SEEDS takes a scratch folder and yields bytes.
"""

import gzip
import lzma
import os
import shutil
import struct
from pathlib import Path

import perf_file as pf
import hotspot_images
import python_images
import v8_images
from harness import FIXTURES, PROGRAMS, WICK, cached_build, run

FINDINGS = FIXTURES / "fuzz"
SMALL = ["-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code", "-Wl,--build-id",
         "-Wl,-z,max-page-size=16", "-Wl,-z,norelro"]


def fixtures(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def exported(kind):
    profiles = fixtures("perf-data/two-events.data", "pprof/inlined.pb", "fuzz/viewed.txt")
    return [run(WICK, "export", "-f", kind, "-", stdin=profile)
            for profile in [*profiles, b"a;b 1.5 2\na;c_[k] 3 0\n"]]


def any_format(_):
    folded = b"a;b_[i];c_[k] 12\na;d_[j] 0.25\n"
    yield from fixtures("text/*.txt", "text/cases/folded-*.in", "text/cases/two-events.in",
                        "pprof/*", "cpuprofile/*", "speedscope/*")
    yield from [gzip.compress(folded, mtime=0), lzma.compress(folded, preset=0),
                run("zstd", stdin=folded), folded.decode().encode("utf-16"),
                folded.decode().encode("utf-32"), b"a;b 1 2\na 0 3\n", *exported("wick")]


def command_line(_):
    lines = ["record -e alloc --alloc-interval=64k -F99 -p 1,2 -o a.svg -UK -- true 0,2-3",
             "record -a -C 0-3 --rotate 1m -f folded -o - -d 2.5s",
             "report --group thread --to 5ms",
             "flamegraph --tit=x -no-hash --colors java --minwidth 0.5%", "profile --freq 49 -df 5",
             "bench compare --bench parse HEAD~1 --cache-size 1GiB", r"main_7 (?i)^MA.n_\d",
             r"abc ab*[\w-]?c$"]
    return [line.replace(" ", "\0").encode() for line in lines]


def ctf_trace(scratch):
    """The metadata and the stream that perf converts a small recording to."""
    made = pf.PerfFile()
    made.data = made.kernel() + made.comm(0, "app") + made.mmap(0, 0x70000, "/example/app")
    for time in range(1, 4):
        made.data += made.sample(time, [pf.KERNEL, pf.WORK, pf.USER, 0x70010 * time], time)
    (scratch / "perf.data").write_bytes(made.file())
    run("perf", "data", "convert", "-i", "perf.data", "--all", "--to-ctf", "ctf", cwd=scratch)
    stream = (scratch / "ctf/perf_stream_0").read_bytes()
    # perf pads a packet to 32 KiB. Its content's and its own size in bits stand together.
    at = stream.index(struct.pack("<Q", len(stream) * 8))
    content = stream[at - 8:at]
    stream = (stream[:at] + content + stream[at + 8:])[:int.from_bytes(content, "little") // 8]
    return b" ".join((scratch / "ctf/metadata").read_bytes().split()), stream


def perf_data(_):
    made = pf.PerfFile()
    records = (made.kernel() + made.comm(1, "app") + made.mmap(1, 0x70000, "//anon")
               + made.sample(2, [pf.KERNEL, pf.WORK, pf.DEFERRED, 7], misc=pf.IN_KERNEL)
               + made.deferred(3, 7, [pf.USER, 0x70010]) + made.round())
    yield from fixtures("perf-data/*")
    for made.data in (records, made.compressed(records, 81), made.compressed(records, 83)):
        yield from (made.file(), made.stream())


def demangle(_):
    return [b"_ZNSt6vectorIiSaIiEE9push_backERKi.isra.0", b"_ZZ4mainENKUlvE_clEv", b"_ZN1AltERKS_",
            b"_ZN4core3fmt5write17h0123456789abcdefE", b"_RNvCs1234_7mycrate3foo", b"_Z1fIiEvT_"]


def library(*flags, compiler="gcc", source="names/inlined.c"):
    command = [compiler, *SMALL, *flags, PROGRAMS / source]
    return cached_build("seed", (command, command[-1].read_bytes()),
                        lambda output: run(*command, "-o", output)).read_bytes()


def go_table(scratch):
    """A Go program is megabytes, so this is a small library with a table of one function."""
    names, files, values = b"main.f\0\0", b"f.go\0\0\0\0", b"\0\x02\x80\x20\0\0\0\0"
    function = struct.pack("<11I", 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 0)
    parts = [names, struct.pack("<II", 0, 0), files, values, struct.pack("<4I", 0, 16, 4096, 0)]
    offsets = [72 + sum(map(len, parts[:index])) for index in range(len(parts))]
    table = struct.pack("<IHBB8Q", 0xfffffff1, 0, 1, 8, 1, 1, 0x100, *offsets)
    (scratch / "table").write_bytes(table + b"".join(parts) + function)
    (scratch / "go.so").write_bytes(library("-s"))
    run("objcopy", "--add-section", ".gopclntab=table", "go.so", cwd=scratch)
    return (scratch / "go.so").read_bytes()


def for_aarch64(*flags):
    # By itself clang finds these headers only beside a cross gcc, which is a heavy extra.
    headers = ["-nostdlibinc", "-isystem", "/usr/aarch64-linux-gnu/include"]
    return library("--target=aarch64-linux-gnu", *headers, "-fuse-ld=lld", *flags, compiler="clang")


def elf_names(scratch):
    (scratch / "mini").write_bytes(lzma.compress(library(), preset=0))
    (scratch / "mini.so").write_bytes(library("-s"))
    run("objcopy", "--add-section", ".gnu_debugdata=mini", "--add-gnu-debuglink=mini", "mini.so",
        cwd=scratch)
    return [library("-g"), library("-gdwarf-4", "-gz"), for_aarch64("-g"), go_table(scratch),
            (scratch / "mini.so").read_bytes()]


def split_dwarf(scratch):
    source = PROGRAMS / "names/inlined.c"
    ways = ("gcc", 5, None), ("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")
    for compiler, version, packer in ways:
        run(compiler, "-O2", "-fPIC", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", source,
            f"-fdebug-prefix-map={scratch}=.", "-o", "seed.o", cwd=scratch)
        run("gcc", *SMALL, "seed.o", "-o", "seed", cwd=scratch)
        program = (scratch / "seed").read_bytes()
        halves = ["seed.dwo"]
        if packer and shutil.which(packer):
            run(packer, "seed.dwo", "-o", "seed.dwp", cwd=scratch)
            halves.append("seed.dwp")
        for half in halves:
            yield struct.pack("<I", len(program)) + program + (scratch / half).read_bytes()


def unwind(scratch):
    frames = ["-s", "-Wl,-e,main", "-fno-inline"]
    return [library(*frames), library(*frames, "-O0", "-mstackrealign"), for_aarch64(*frames),
            library(*frames[1:], "-g1", "-fno-asynchronous-unwind-tables"), go_table(scratch),
            for_aarch64(*frames, "-mbranch-protection=standard")]


def machine_code(_):
    flags = ["-s", "-fno-inline", "-Wl,-z,noseparate-code,-z,max-page-size=16"]
    return [b"\0" + library(*flags), b"\0" + library(*flags, "-O0", "-mstackrealign"),
            b"\1" + for_aarch64(*flags)]


def settings(_):
    return [b'{"build": "make", "discover": "ls", "benchmarks": {"parse": {"run": "./bench", '
            b'"reference": "v1.2", "max_increase": "5%", "metric": "cpu"}}}',
            b'\xef\xbb\xbf// note\r\n{"benchmarks": {"a": {"run": "true",},}}',
            '{"benchmarks": {}}'.encode("utf-16"), b"main->rgb(1,2,3)\r\na->b->#aabbcc\n",
            b'main\thref=a&amp;b\ttitle=T\ttarget=_top\tg_extra=x="1"\n\tid=r\ta_extra=y=\'2\'\n']


def symbol_lists(_):
    header = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    load = struct.pack("<IIQII4Q", 0, 62, 5, 1, 1, 0x1000, 0x1000, 2, 1) + b"jit\0\x90\xc3"
    move = struct.pack("<IIQII5Q", 1, 64, 6, 1, 1, 0x2000, 0x1000, 0x2000, 2, 1)
    return [header + load + move, b"1000 20 first\n0x1010 0x40 LazyCompile:*f a.js:1\r\n",
            b"ffffffff81000000 T _text\nffffffff81000010 t work\nffffffff82000000 T _etext\n"
            b"ffffffffc0000000 t probe\t[module]\n"]


def system_text(_):
    entries = [(1, 6, 0), (2, 4, 1000), (4, 4, 0), (8, 4, 100), (16, 4, 0), (32, 0, 0)]
    return [b"Name:\tapp\nState:\tS (sleeping)\nTgid:\t42\nPPid:\t1\nUid:\t0\t1\t2\t3\n"
            b"NStgid:\t42\t7\nThreads:\t3\n", b"42 (a) b) S 1" + b" 5" * 20 + b"\n",
            b"7 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffd0000 0x401000\n", b"monotonic   -5  250\n",
            b"1\n0\n42\n",
            b"cpu  2 0 2 8 0 0 0 0\ncpu0 1 0 1 4 1 0 0 1\nintr 5\n",
            b"0000000000000000 T vfs_read\nffffffffc0000000 t probe\t[module]\n",
            b"400000-401000 r-xp 00001000 fd:01 77     /bin/app\n7f00-8f00 rw-p 00000000 00:00 0\n",
            b"glibc-ld.so.cache1.1\0\0libc.so.6\0/lib/libc.so.6\0/lib/libc-2.31.so\0",
            b"\2\0\0\0" + b"".join(struct.pack("<HHI", *entry) for entry in entries),
            b"160000 commit " + b"0123456789" * 4 + b"\tlib", b"submodule.a.b.path\nlib",
            b"commit " + b"0123456789" * 4 + b"\n:Subject\ncommit 12\n:\n"]


def heap_channel(_):
    def entry(kind, flags=0, rest=b""):
        return struct.pack("<IBBHIIQQ", 32 + len(rest), kind, flags, 0, 7, 7, 1, 4096) + rest

    block = struct.pack("<QQIIQQ", 100, 0, 4, 64, 0x401000, 0x7ffd0000).ljust(224, b"\1")
    entries = entry(2, 0, block) + entry(3) + entry(1) + entry(2, 3, block)
    program = Path("/bin/true").read_bytes()[:4096]
    return [struct.pack("<II", tail, len(entries)) + entries
            for tail in (0, 2**32 - 256)] + [program, b"#! /bin/sh -e\n"]


def terminal(_):
    printable = bytes(range(0x20, 0x7f)).replace(b"q", b"").replace(b"/", b"")
    typed = [b"\x1b[A\x1bOB\x1b[1;2C\x1b[5~\x1b[Z\r\t\x7f\x1b", b"/ma.n|\xc3\xa9\rnN",
             b"\x1b[<0;9;4M\x1b[<32;30;4M\x1b[<0;30;4m\x1b[<64;5;9M\x1b[<35;5;12M",
             b"\x1b]11;rgb:ffff/ffff/ffff\x1b\\", printable[:47], printable[47:],
             *(b"%dj\rkl" % view for view in range(1, 8))]
    return [size + keys for size in (b"\x4f\x17", b"\x20\x8a") for keys in typed]


def plain_blocks(stream):
    """A .wick stream in the form that wick_file.c takes."""
    at, blocks = 16, b""
    while at < len(stream):
        kind, stored, size = struct.unpack_from("<III", stream, at)
        blocks += struct.pack("<BH", kind, size)
        blocks += run("zstd", "-d", stdin=stream[at + 20:at + 20 + stored])
        at += 20 + stored
    return blocks


def wick_file(_):
    streams = [plain_blocks(stream) for stream in [*exported("wick"),
                                                   *fixtures("wick/version-2.wick")]]
    end, reset, clear = b"\1\0\0", b"\2\0\0", b"\x0b\1\0\0"
    return [*streams, streams[0][:-len(end)] + clear + reset + streams[0]]


SEEDS = {
    "any_format": any_format,
    "backtraces": lambda _: fixtures("text/dumps/*.txt"),
    "command_line": command_line,
    "ctf": lambda scratch: [b"\0".join(ctf_trace(scratch))],
    "demangle": demangle,
    "elf_names": elf_names,
    "firefox": lambda _: fixtures("firefox/*") + exported("firefox"),
    "heap_channel": heap_channel,
    "jfr": lambda _: fixtures("jfr/*"),
    "json_profiles": lambda _: fixtures("speedscope/*", "cpuprofile/*") + exported("speedscope"),
    "machine_code": machine_code,
    "perf_data": perf_data,
    "perf_script": lambda _: fixtures("text/cases/*.in", "fuzz/viewed.txt"),
    "pprof": lambda _: fixtures("pprof/*") + list(map(gzip.decompress, exported("pprof"))),
    "printed_stacks": lambda _: fixtures("text/*.txt", "text/cases/b*.in", "text/cases/s[ty]*.in"),
    "hotspot": hotspot_images.images,
    "python": python_images.images,
    "runtime_file": lambda _: python_images.files(SMALL),
    "settings": settings,
    "split_dwarf": split_dwarf,
    "symbol_lists": symbol_lists,
    "system_text": system_text,
    "terminal": terminal,
    "trace": lambda _: fixtures("trace/*"),
    "unwind": unwind,
    "v8": v8_images.images,
    "wick_file": wick_file,
}


def write_seeds(target, folder):
    """Fill FOLDER with the target's seeds and with the inputs that once failed."""
    scratch = folder / "scratch"
    scratch.mkdir(parents=True)
    for index, seed in enumerate(SEEDS[target](scratch)):
        (folder / f"seed-{index}").write_bytes(seed)
    shutil.rmtree(scratch)
    for finding in FINDINGS.glob(f"{target}/*"):
        shutil.copy(finding, folder)


def environment(target):
    return {**os.environ, "WICK_FUZZ_TARGET": target, "WICK_FUZZ_FIXTURES": str(FINDINGS),
            "DEBUGINFOD_URLS": ""}
