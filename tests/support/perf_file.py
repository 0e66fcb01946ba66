"""Builds perf.data files, for what this machine's perf and kernel can't record."""

import struct

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, BRANCHES = 1, 2, 4, 16, 32, 128, 256, 1 << 11
REGISTERS, STACK, IDENTIFIER = 1 << 12, 1 << 13, 1 << 16
KERNEL, USER, DEFERRED = (2**64 - n for n in (128, 512, 640))
IN_KERNEL, IN_USER, IN_GUEST = 1, 2, 4
TEXT = 0xffffffff81000000
KALLSYMS = "".join(f"{TEXT + 0x1000 * i:x} T {name}\n"
                   for i, name in enumerate(["_text", "entry", "work", "_etext"]))
ENTRY, WORK = TEXT + 0x1010, TEXT + 0x2010


def padded(text):
    data = text.encode() + b"\0"
    return data + b"\0" * (-len(data) % 8)


class PerfFile:
    """Event N has the id N + 1. Add records to `data`, then take file() or stream()."""

    def __init__(self, names=("cpu-clock",), order="<", architecture="x86_64", fields=0,
                 read_format=0, branch_type=0, registers=0):
        self.names, self.order, self.architecture = names, order, architecture
        self.fields = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN | fields
        self.read_format, self.branch_type, self.registers = read_format, branch_type, registers
        self.data, self.build_ids = b"", b""

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def sideband(self, kind, body, time, tid=1, misc=IN_USER, event=0):
        return self.record(kind, body + self.pack("IIQIIQ", tid, tid, time, 0, 0, event + 1), misc)

    def comm(self, time, name, tid=1):
        return self.sideband(3, self.pack("II", tid, tid) + padded(name), time, tid)

    def mmap(self, time, start, path, tid=1, length=0x10000, offset=0, misc=IN_USER):
        body = self.pack("IIQQQ", tid, tid, start, length, offset) + padded(path)
        return self.sideband(1, body, time, tid, misc)

    def kernel(self):
        return self.mmap(0, TEXT, "[kernel.kallsyms]_text", 2**32 - 1, offset=TEXT, misc=IN_KERNEL)

    def sample(self, time, chain, period=1, tid=1, event=0, misc=IN_USER, read=(), rest=b""):
        ip = chain[1] if len(chain) > 1 else 0
        head = self.pack("QQIIQIIQ", event + 1, ip, tid, tid, time, 0, 0, period)
        return self.record(9, head + self.words(*read, len(chain), *chain) + rest, misc)

    def deferred(self, time, cookie, chain, tid=1):
        return self.sideband(22, self.words(cookie, len(chain), *chain), time, tid)

    def round(self):
        return self.record(68)

    def compressed(self, records, kind, piece=50):
        """One unfinished zstd frame of stored blocks, which cuts records in two as perf does."""
        result, start = b"", b"\x28\xb5\x2f\xfd\x00\x38"
        for at in range(0, len(records), piece):
            part = records[at:at + piece]
            part, start = start + (len(part) << 3).to_bytes(3, "little") + part, b""
            if kind == 83:
                part = self.words(len(part)) + part + b"\0" * (-len(part) % 8)
            result += self.record(kind, part)
        return result

    def add_build_id(self, path, build_id):
        body = self.pack("i", -1) + build_id.ljust(24, b"\0") + padded(path)
        self.build_ids += self.record(67, body, IN_USER)

    def attribute(self, name):
        kind, config = (1, 0) if name == "cpu-clock" else (4, 0x3c)
        sample_id_all = bytes([0, 0, 0x04 if self.order == "<" else 0x20, 0, 0, 0, 0, 0])
        return (self.pack("IIQQQQ", kind, 96, config, 1000, self.fields, self.read_format)
                + sample_id_all + self.words(0, 0, 0, self.branch_type, self.registers, 0))

    def text(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def features(self):
        names = self.pack("II", len(self.names), 96) + b"".join(
            self.attribute(name) + self.pack("I", 1) + self.text(name) + self.words(i + 1)
            for i, name in enumerate(self.names))
        return {2: self.build_ids, 3: self.text("example"), 4: self.text("1.0"),
                5: self.text("6.1"), 6: self.text(self.architecture), 7: self.pack("II", 1, 1),
                12: names}

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def stream(self):
        attributes = [self.record(64, self.attribute(name) + self.words(i + 1))
                      for i, name in enumerate(self.names)]
        features = [self.record(80, self.words(number) + contents)
                    for number, contents in self.features().items()]
        return b"".join([self.magic(), self.words(16), *attributes, *features, self.data])

    def file(self, finished=True):
        count = len(self.names)
        attributes = b"".join(self.attribute(name) + self.words(104 + 8 * i, 8)
                              for i, name in enumerate(self.names))
        start = 104 + 8 * count + len(attributes)
        features = self.features()
        header = self.magic() + self.words(
            104, 112, 104 + 8 * count, len(attributes), start, len(self.data) * finished, 0, 0,
            sum(1 << number for number in features), 0, 0, 0)
        table, at = b"", start + len(self.data) + 16 * len(features)
        for contents in features.values():
            table += self.words(at, len(contents))
            at += len(contents)
        return (header + self.words(*range(1, count + 1)) + attributes + self.data
                + (table + b"".join(features.values())) * finished)
