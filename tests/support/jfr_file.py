"""Writes small flight recordings, and reads real ones through the JDK's `jfr print`."""

import json
import re
import struct
from collections import Counter
from decimal import Decimal

from harness import run

START = 1_700_000_000 * 10**9
EVENT = "startTime:long! eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace "
# A field is NAME:TYPE. * marks the key of a constant, [ an array, and ! a count of ticks.
TYPES = {
    "boolean": "", "int": "", "long": "", "float": "", "java.lang.String": "",
    "java.lang.Thread": "osName:java.lang.String osThreadId:long javaName:java.lang.String",
    "java.lang.Class": "name:*jdk.types.Symbol",
    "jdk.types.Symbol": "string:java.lang.String",
    "jdk.types.Method": "type:*java.lang.Class name:*jdk.types.Symbol",
    "jdk.types.FrameType": "description:java.lang.String",
    "jdk.types.ThreadState": "name:java.lang.String",
    "jdk.types.StackFrame": "method:*jdk.types.Method lineNumber:int type:*jdk.types.FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[jdk.types.StackFrame",
    "jdk.ExecutionSample": EVENT + "state:*jdk.types.ThreadState",
    "jdk.CPUTimeSample": EVENT + "samplingPeriod:long!",
    "jdk.CPUTimeSamplesLost": "startTime:long! lostSamples:int",
    "jdk.ObjectAllocationSample": EVENT + "weight:long",
    "jdk.ObjectAllocationInNewTLAB": EVENT + "allocationSize:long tlabSize:long",
    "jdk.JavaMonitorEnter": EVENT + "duration:long!",
    "jdk.ThreadPark": EVENT + "duration:long!",
    "jdk.ActiveSetting": "startTime:long! name:java.lang.String value:java.lang.String",
    "jdk.JVMInformation": "startTime:long! load:float pid:long",
    "profiler.WallClockSample": EVENT + "state:*jdk.types.ThreadState samples:int timeSpan:long!",
}
IDS = {name: number for number, name in enumerate(TYPES, 20)}


def varint(number):
    number %= 2**64
    parts = bytearray()
    while number >= 0x80 and len(parts) < 8:
        parts.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(parts) + bytes([number])


def pack(*values):
    """Numbers, strings, lists and ready bytes, one after another."""
    def one(value):
        if isinstance(value, str):
            return b"\3" + varint(len(value.encode())) + value.encode()
        if isinstance(value, list):
            return varint(len(value)) + pack(*value)
        return value if isinstance(value, bytes) else varint(value)
    return b"".join(map(one, values))


def sized(body):
    size = len(body) + 4
    return bytes(size >> shift & 0x7f | (shift < 21) << 7 for shift in (0, 7, 14, 21)) + body


def metadata():
    words = {}

    def element(tag, children=(), **attributes):
        def word(text):
            return words.setdefault(str(text), len(words))
        pairs = [pack(word(key.rstrip("_")), word(value)) for key, value in attributes.items()]
        return pack(word(tag), pairs, list(children))

    def field(text):
        name, mark, kind, ticks = re.fullmatch(r"(\w+):([*[]?)([\w.]+)(!?)", text).groups()
        marks = {"*": {"constantPool": "true"}, "[": {"dimension": 1}, "": {}}[mark]
        notes = [element("annotation", value="TICKS")] if ticks else []
        return element("field", notes, name=name, class_=IDS[kind], **marks)

    classes = [element("class", map(field, fields.split()), name=name, id=IDS[name])
               for name, fields in TYPES.items()]
    root = element("root", [element("metadata", classes)])
    return sized(pack(0, 0, 0, 1, list(words), root))


class Chunk:
    """Its clock ticks twice a nanosecond. Keys are given out in order of first use."""

    def __init__(self, start=START, async_profiler=False):
        self.start, self.body, self.keys, self.unwritten = start, metadata(), {}, {}
        if async_profiler:
            self.constant("jdk.types.FrameType", "Kernel")

    def constant(self, kind, *fields):
        keys, value = self.keys.setdefault(kind, {}), pack(*fields)
        if value not in keys:
            keys[value] = len(keys) + 1
            self.unwritten.setdefault(kind, []).append(pack(keys[value], value))
        return keys[value]

    def frame(self, text):
        """CLASS#METHOD, then perhaps #LINE and #TYPE."""
        parts = text.split("#")
        owner, name, line, kind = parts + [2**32 - 1, "Interpreted"][len(parts) - 2:]
        owner = self.constant("java.lang.Class", self.constant("jdk.types.Symbol", owner))
        method = self.constant("jdk.types.Method", owner, self.constant("jdk.types.Symbol", name))
        return pack(method, int(line), self.constant("jdk.types.FrameType", kind))

    def event(self, kind, *fields):
        self.body += sized(pack(IDS[kind], *fields))

    def sample(self, kind, time, frames, *fields, thread=("os", 7, "main"), truncated=False):
        """FRAMES has the root first, and TIME is in nanoseconds since the chunk's start."""
        stack = self.constant("jdk.types.StackTrace", truncated,
                              [self.frame(frame) for frame in reversed(frames)])
        self.event(kind, 1000 + 2 * time, self.constant("java.lang.Thread", *thread), stack,
                   *fields)

    def execution(self, time, frames, state="STATE_RUNNABLE", **options):
        self.sample("jdk.ExecutionSample", time, frames,
                    self.constant("jdk.types.ThreadState", state), **options)

    def flush(self):
        pools = [pack(IDS[kind], values) for kind, values in self.unwritten.items()]
        self.body += sized(pack(1, 0, 0, 0, b"\1", pools))
        self.unwritten = {}

    def file(self, version=(2, 1), state=0):
        self.flush()
        return b"FLR\0" + struct.pack(">HH7QB3x", *version, 68 + len(self.body), 0, 68, self.start,
                                      10**9, 1000, 2 * 10**9, state) + self.body


def example():
    """Two chunks, of the JDK and of async-profiler. The first was flushed half way."""
    first, second = Chunk(), Chunk(START + 10**9, async_profiler=True)
    first.event("jdk.JVMInformation", 0, b"\x80\x80\x80\x80", 4242)
    first.execution(10**8, ["com/example/Main#main#3", "com/example/Parser#feed#17#Inlined"])
    first.flush()
    first.sample("jdk.JavaMonitorEnter", 2 * 10**8, ["com/example/Main#main#4"], 6000)
    first.sample("jdk.ObjectAllocationSample", 3 * 10**8, ["a/B#c"], 4096, truncated=True)
    second.event("jdk.ActiveSetting", 0, "event", "cpu")
    second.execution(10**8, ["a/B#c", "libc.so.6#read#0#Native", "#vfs_read#0#Kernel"])
    asleep = second.constant("jdk.types.ThreadState", "STATE_SLEEPING")
    second.sample("profiler.WallClockSample", 0, ["a/B#c"], asleep, 20, 19 * 10**8)
    return first.file() + second.file()


WEIGHTS = {
    "jdk.ExecutionSample": None, "jdk.NativeMethodSample": None,
    "jdk.CPUTimeSample": "samplingPeriod", "jdk.ObjectAllocationSample": "weight",
    "jdk.ObjectAllocationInNewTLAB": "tlabSize", "jdk.JavaMonitorEnter": "duration",
    "jdk.ObjectAllocationOutsideTLAB": "allocationSize", "jdk.ThreadPark": "duration",
    "profiler.WallClockSample": "samples", "profiler.Malloc": "size",
}


def printed_stacks(path, jfr="jfr"):
    """By type of event, the weight of each (thread, method, ...) that `jfr print` shows."""
    def amount(value):
        if isinstance(value, int):
            return value
        minutes, seconds = re.fullmatch(r"PT(?:(\d+)M)?(?:([\d.]+)S)?", value).groups("0")
        return int((60 * int(minutes) + Decimal(seconds)) * 10**9)

    def name(method):
        owner = re.sub(r"([/.+]\d[^/.+]*)+$", "", method["type"]["name"]).replace("/", ".")
        return method["name"] if method["descriptor"].endswith(")L;") else (
            f"{owner}.{method['name']}")

    text = run(jfr, "print", "--json", "--stack-depth", "2048", "--events", ",".join(WEIGHTS), path)
    stacks = {}
    for event in json.loads(text)["recording"]["events"]:
        values, field = event["values"], WEIGHTS[event["type"]]
        thread = values.get("sampledThread") or values.get("eventThread") or {}
        trace = values["stackTrace"] or {"truncated": False, "frames": []}
        frames = [name(frame["method"]) for frame in reversed(trace["frames"])] or ["[unknown]"]
        task = thread.get("javaName") or thread.get("osName") or "[unknown]"
        stack = (task.replace(" ", "_"), *["[truncated]"] * trace["truncated"], *frames,
                 *["[sleeping]"] * (values.get("state") == "STATE_SLEEPING"))
        stacks.setdefault(event["type"], Counter())[stack] += amount(values[field]) if field else 1
    return stacks
