"""The share of stacks that reach their root, beside perf record --call-graph dwarf."""

import json
import shutil
import subprocess
import unittest
from pathlib import Path

from bare_paths import BUSYBOX_WORK, DEEP_THREADS, NO_TABLES, busybox_arguments
from exact_paths import THREAD_ROOT
from harness import WICK, build_with, compile_program, need
from measure import cost_of, median_costs, peer, report

FFMPEG = "ffmpeg -nostdin -f lavfi -i testsrc2=s=640x360:d=4 {} -f null -"
PYTHON = "def f(n): return n if n < 2 else f(n - 1) + f(n - 2)\nf(32)"
LUA = "local t = {} for i = 1, 2e6 do t[i % 1000 + 1] = tostring(i) .. math.sin(i) end"
ERLANG = ("[lists:sort([erlang:phash2(X) || X <- lists:seq(1, 20000)]) || _ <- lists:seq(1, 40)], "
          "halt().")
NO_TARGET = ("LuaJIT", "Erlang", ".NET")


def musl(*flags):
    need("musl-gcc")
    return [compile_program("hard_places.c", DEEP_THREADS, *flags, compiler="musl-gcc"), 80]


def pascal():
    need("fpc")
    return [build_with("runtimes/mixed.pas", "fpc", "-O2", "-Xs", "-FE.", "-o{}")]


def dotnet(scratch):
    """Its own compiler serves as the program."""
    need("dotnet")
    version, folder = run_in(scratch, "dotnet", "--list-sdks").splitlines()[-1].split(" ", 1)
    compiler = Path(folder.strip("[]"), version, "Roslyn/bincore/csc.dll")
    core = next(compiler.parents[4].glob("shared/*/*/System.Private.CoreLib.dll"))
    (scratch / "many.cs").write_text("".join(
        f"class C{i} {{ int F(int n) => n < 2 ? n : F(n - 1) + {i}; }}\n" for i in range(5000)))
    return ["dotnet", compiler, "-nologo", "-t:library", f"-r:{core}", "many.cs"]


def workloads(scratch):
    """Each is a function that gives a command."""
    return {
        "xz, which has tables": lambda: ["xz", "-kf", "text"],
        "C with -fno-asynchronous-unwind-tables, stripped":
            lambda: [compile_program("bare_shapes.c", *NO_TABLES, "-s"), 150],
        "C with musl, static and stripped": lambda: musl("-static", "-s"),
        "C with musl, dynamic": musl,
        **{f"BusyBox {applet}": lambda name=applet: ["busybox", *busybox_arguments(name, 200000)]
           for applet in BUSYBOX_WORK},
        "Free Pascal": pascal,
        "ffmpeg with x264": FFMPEG.format("-pix_fmt yuv420p -c:v libx264").split,
        "ffmpeg with libvpx": FFMPEG.format("-c:v libvpx -cpu-used 5").split,
        "ffmpeg with libswscale": FFMPEG.format("-vf scale=1900:1000,format=rgb24").split,
        "grep -P": lambda: ["grep", "-cP", r"\b(\w+)\W.*\b\1\b;|(?:[a-z]+_){3,}\d", *["text"] * 4],
        "Python 3.12 with -X perf": lambda: ["python3.12", "-X", "perf", "-c", PYTHON],
        "LuaJIT": lambda: ["luajit", "-e", LUA],
        "Erlang": lambda: ["erl", "-noshell", "-eval", ERLANG],
        ".NET": lambda: dotnet(scratch),
    }


def run_in(scratch, *command):
    """grep stops at its first match if its output goes to /dev/null, so this takes it."""
    return subprocess.run([str(word) for word in command], cwd=scratch, check=True,
                          capture_output=True, text=True, errors="replace").stdout


def roots_in_wick(scratch, command):
    """The whole share, and the offsets in their pages at which whole stacks end."""
    run_in(scratch, WICK, "record", "--", *command)
    event = json.loads(run_in(scratch, WICK, "info", "--json", "profile.wick"))["events"][0]
    stacks = run_in(scratch, WICK, "collapse", "profile.wick").splitlines()
    roots = {stack.rsplit(" ", 1)[0].split(";")[1] for stack in stacks}
    starts = {int(root.rsplit("+", 1)[1], 16) for root in roots if "+0x" in root}
    return event["complete"] / event["samples"], starts


def share_in_perf(scratch, perf, command, starts):
    """A stack is whole if it ends at a root's name, or just past where a nameless root starts."""
    run_in(scratch, perf, "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 499,
           "--call-graph", "dwarf", "--", *command)
    text = run_in(scratch, perf, "script", "-i", "perf.data", "--no-inline", "-F", "tid,ip,sym")
    stacks = [sample.splitlines()[1:] for sample in text.strip().split("\n\n")]

    def is_whole(frames):
        address, name = frames[-1].split(maxsplit=1) if frames else ("0", "")
        return THREAD_ROOT.fullmatch(name) or (name == "[unknown]" and any(
            (int(address, 16) - start) % 4096 < 64 for start in starts))

    return sum(1 for frames in stacks if is_whole(frames)) / len(stacks)


def measure_deriving(scratch):
    """What wick itself uses, beside what it takes to record `true`."""
    bare = ["busybox", *busybox_arguments("awk", 10000000)]
    start, = median_costs([WICK, "record", "--", "true"], alone=True, cwd=scratch)
    ours = cost_of([WICK, "record", "--", *bare], alone=True, cwd=scratch).cpu
    event = json.loads(run_in(scratch, WICK, "info", "--json", "profile.wick"))["events"][0]
    work = event["cpu_time_ns"] / 1e9
    report("wick's CPU time for BusyBox, as a share of BusyBox's", 100 * ours / work, "%",
           f"{1000 * ours:.0f} ms for {work:.1f} s; {1000 * start.cpu:.0f} ms of it is for any "
           "recording", at_most=2)


def run(scratch):
    perf = peer("perf")
    subprocess.run("cat /usr/include/*.h /usr/include/linux/*.h >text", shell=True, cwd=scratch,
                   check=True)
    for name, make_command in workloads(scratch).items():
        try:
            command = make_command()
            need(str(command[0]))
        except unittest.SkipTest as reason:
            print(f"  {name}: skipped: {reason}")
            continue
        share, starts = roots_in_wick(scratch, command)
        theirs = f"perf: {share_in_perf(scratch, perf, command, starts):.1%}" if perf else ""
        report(name, 100 * share, "%", theirs, at_least=None if name in NO_TARGET else 99)
    if shutil.which("busybox"):
        measure_deriving(scratch)
