#!/usr/bin/env python3
"""Print src/runtime/python/layouts.c, given the include folder of each version of CPython."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

COMPILER = os.environ.get("CC", "cc")
HEAD = """\
/* Where each version of CPython keeps what wick reads. tools/python_layouts.py writes this file. */
#include "runtime/python/file.h"

/* clang-format off */
const struct python_version python_versions[] = {"""
TAIL = """};
/* clang-format on */

const size_t python_version_count = ARRAY_SIZE(python_versions);"""

PROBE = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include <stddef.h>
static int kind_shift(void)
{
    PyASCIIObject text = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &text.state, sizeof(state));
    return __builtin_ctz(state);
}
"""

# What _PyRuntime states of itself, from 3.13.
STATED = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "thread_next": "thread_state.next",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_size": "interpreter_frame.localsplus",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_position": "interpreter_frame.instr_ptr",
    "frame_mark": "interpreter_frame.owner",
    "frame_copy": "interpreter_frame.tlbc_index",
    "code_size": "code_object.co_code_adaptive",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_first_line": "code_object.firstlineno",
    "code_lines": "code_object.linetable",
    "code_copies": "code_object.co_tlbc",
    "ascii_size": "unicode_object.asciiobject_size",
}


def expressions(minor: int, free_threaded: bool) -> dict[str, str]:
    """C for each member of struct python_layout that this version has."""
    def since(first: int, new: str, old: str = "") -> str:
        return new if minor >= first else old

    def until(last: int, member: str) -> str:
        return member if minor <= last else ""

    frame = since(11, "_PyInterpreterFrame", "PyFrameObject")
    cframe = since(11, "_PyCFrame", "CFrame")
    has_copies = free_threaded and minor >= 14
    members = {
        "runtime_interpreters": ("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": ("PyInterpreterState", "next"),
        "interpreter_threads": ("PyInterpreterState", since(11, "threads.head", "tstate_head")),
        "thread_next": ("PyThreadState", "next"),
        "thread_id": ("PyThreadState", "thread_id"),
        "thread_frame": ("PyThreadState", since(13, "current_frame", until(10, "frame"))),
        "thread_cframe": ("PyThreadState", since(10, until(12, "cframe"))),
        "cframe_previous": (cframe, since(10, until(12, "previous"))),
        "cframe_frame": (cframe, since(11, until(12, "current_frame"))),
        "frame_size": (frame, since(11, "localsplus", "f_lineno")),
        "frame_previous": (frame, since(11, "previous", "f_back")),
        "frame_code": (frame, since(13, "f_executable", "f_code")),
        "frame_position": (frame, since(13, "instr_ptr", since(11, "prev_instr", "f_lasti"))),
        "frame_state": (frame, until(10, since(10, "f_state", "f_executing"))),
        "frame_mark": (frame, since(12, "owner", since(11, "is_entry"))),
        "frame_copy": (frame, "tlbc_index" if has_copies else ""),
        "code_size": ("PyCodeObject", since(11, "co_code_adaptive", "co_zombieframe")),
        "code_name": ("PyCodeObject", since(11, "co_qualname", "co_name")),
        "code_file": ("PyCodeObject", "co_filename"),
        "code_first_line": ("PyCodeObject", "co_firstlineno"),
        "code_lines": ("PyCodeObject", since(10, "co_linetable", "co_lnotab")),
        "code_version": ("PyCodeObject", since(12, "co_version")),
        "code_copies": ("PyCodeObject", "co_tlbc" if has_copies else ""),
    }
    return {
        "minor": str(minor),
        "free_threaded": str(int(free_threaded)),
        **{name: f"offsetof({kind}, {member})"
           for name, (kind, member) in members.items() if member},
        "entry_mark": since(14, "FRAME_OWNED_BY_INTERPRETER",
                            since(12, "FRAME_OWNED_BY_CSTACK", since(11, "1", "0"))),
        "running_state": since(11, "0", since(10, "FRAME_EXECUTING", "1")),
        "ascii_size": "sizeof(PyASCIIObject)",
        "compact_size": "sizeof(PyCompactUnicodeObject)",
        "text_kind_shift": "kind_shift()",
    }


def evaluate(include: Path, wanted: dict[str, str]) -> str:
    """An initializer with the values of the WANTED expressions."""
    prints = "".join(f'printf("%d\\n", (int)({text}));\n' for text in wanted.values())
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([COMPILER, "-w", f"-I{include}", "-xc", "-", "-o",
                        f"{folder}/probe"], input=f"{PROBE}int main(void) {{ {prints} }}",
                       text=True, check=True)
        values = subprocess.check_output([f"{folder}/probe"], text=True).split()
    lines = [""]
    for item in (f".{name} = {value}," for name, value in zip(wanted, values) if value != "0"):
        if len(lines[-1]) + len(item) > 92:
            lines.append("")
        lines[-1] += " " + item
    return "{" + "\n     ".join(lines).strip(" ,") + "}"


def row(include: Path) -> tuple[int, bool, str]:
    macros = subprocess.check_output([COMPILER, f"-I{include}", "-E", "-dM", "-xc", "-"],
                                     input="#include <Python.h>", text=True)
    minor = int(re.findall(r"#define PY_MINOR_VERSION (\d+)", macros)[0])
    free_threaded = "#define Py_GIL_DISABLED " in macros
    wanted = expressions(minor, free_threaded)
    parts = [evaluate(include, wanted)]
    if minor >= 13:
        parts.append(evaluate(include, {name: f"offsetof(_Py_DebugOffsets, {member})"
                                        for name, member in STATED.items() if name in wanted}))
    return minor, free_threaded, "    {" + ",\n     ".join(parts) + "},"


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rows = sorted(row(Path(folder)) for folder in sys.argv[1:])
    print(HEAD, *(text for _, _, text in rows), TAIL, sep="\n")


if __name__ == "__main__":
    main()
