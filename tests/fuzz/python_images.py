"""Seeds for python.c: for each version, the memory of a thread that runs f, at line 8 of a.py.

And for runtime_file.c, small files that pass for CPython.
"""

import re
import struct

from harness import ROOT, compile_program

BASE = 0x10000
INTERPRETER, THREAD, FRAME, CODE, NAME, FILE, LINES, TYPE, COPIES = range(0x900, 0x1200, 0x100)
ON_STACK = 0x800


def layouts(pattern=r"\{\{(.*?)\}"):
    table = (ROOT / "src/runtime/python/layouts.c").read_text()
    return [{name: int(value) for name, value in re.findall(r"\.(\w+) = (\d+)", row)}
            for row in re.findall(pattern, table, re.S)]


def image(layout):
    memory = bytearray(0x2800)
    minor, header = layout["minor"], 16 + 16 * layout.get("free_threaded", 0)

    def put(at, member, value, form="Q"):
        struct.pack_into("<" + form, memory, at + layout.get(member, 0), value)

    def link(at, member, target):
        put(at, member, BASE + target)

    link(0, "runtime_interpreters", INTERPRETER)
    link(INTERPRETER, "interpreter_threads", THREAD)
    link(THREAD, "thread_id", 0x2000)
    if "thread_cframe" in layout:
        link(THREAD, "thread_cframe", ON_STACK + 0x80)
    link(*((THREAD, "thread_frame") if "thread_frame" in layout
           else (ON_STACK + 0x80, "cframe_frame")), FRAME)
    link(FRAME, "frame_code", CODE)
    if "frame_state" in layout:
        put(FRAME, "frame_state", layout.get("running_state", 0), "B")
    if minor >= 11:
        link(FRAME, "frame_position", CODE + layout["code_size"])
        put(ON_STACK if minor >= 12 else FRAME, "frame_mark", layout["entry_mark"], "B")
    if minor >= 12:
        link(FRAME, "frame_previous", ON_STACK)
    if "code_copies" in layout:
        link(CODE, "code_copies", COPIES)
        link(COPIES + 8, None, CODE + layout["code_size"])
    link(CODE + header - 8, None, TYPE)
    link(TYPE + header + 8, None, TYPE + 0x80)
    put(TYPE + 0x80, None, b"code", "4s")
    put(CODE, "code_first_line", 7, "I")
    for at, member, text in ((NAME, "code_name", b"f"), (FILE, "code_file", b"/a.py")):
        link(CODE, member, at)
        compact_ascii = 25 << layout["text_kind_shift"]
        struct.pack_into("<qqI", memory, at + header, len(text), -1, compact_ascii)
        put(at, "ascii_size", text, "8s")
    link(CODE, "code_lines", LINES)
    struct.pack_into("<qq4s", memory, LINES + header, 4, -1,
                     {9: b"\0\1", 10: b"\2\1"}.get(minor, b"\xd8"))
    return bytes(memory)


def images(_):
    return [bytes([index]) + image(layout) for index, layout in enumerate(layouts())]


def files(flags):
    """For runtime_file.c: with either kind of hash table, and with a stated layout."""
    newest, stated_at = layouts()[-1], layouts(r"\},\n +\{(\..*?)\}")[-1]
    stated = {0: int.from_bytes(b"xdebugpy", "little"), 16: newest["free_threaded"],
              **{at: newest.get(name, 0) for name, at in stated_at.items()}}
    words = ",".join(f"[{at // 8}]={value}" for at, value in stated.items())
    for minor, start, more in ((9, 1, ["-s", "-Wl,--hash-style=sysv"]), (11, 1, ["-s"]),
                               (newest["minor"], words, []), (99, words, [])):
        yield compile_program("runtimes/like_python.c", *flags, f"-DMINOR={minor}",
                              f"-DSTATED={start}", *more).read_bytes()
