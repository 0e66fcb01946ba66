"""Seeds for v8.c: the memory of a thread in which the interpreted `a` calls the baseline `b`, which
calls the optimised `c`, into which `d` was inlined. Each is on a line of its own in a.js."""

import struct

BASE = 0x100000000
SHARED, SCOPE, SCRIPT, DEBUG, CODE, STREAM, BYTECODE, BYTES, TRUSTED, WRAPPER, PAIR, OTHER = range(
    200, 212)
FLAT, JOINED = 8, 9
BASELINE, OPTIMISED = 11, 13


def integer(value):
    return value << 32


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def position(offset, inlined=0):
    return (offset + 1) << 1 | inlined << 31


class Heap:
    def __init__(self, is_new):
        self.memory, self.is_new, self.maps = bytearray(0x200), is_new, {}

    def add(self, kind, words=(), tail=b"", alignment=8):
        """WORDS are by their offsets. TAIL follows the last of them."""
        if kind not in self.maps:
            self.maps[kind] = BASE + len(self.memory) + 1
            self.memory += struct.pack("<QQ", 0, kind << 32)
        self.memory += bytes(-len(self.memory) % alignment)
        address, words = BASE + len(self.memory) + 1, {0: self.maps[kind], **dict(words)}
        for offset in range(0, max(words) + 8, 8):
            self.memory += struct.pack("<Q", words.get(offset, 0))
        self.memory += tail + bytes(-len(tail) % 8)
        return address

    def bytes(self, kind, data):
        return self.add(kind, {8: integer(len(data))}, data)

    def array(self, *items):
        return self.add(OTHER, {8: integer(len(items)),
                                **{16 + 8 * index: item for index, item in enumerate(items)}})

    def function(self, name, script):
        """Gives its closure, shared part and bytecode."""
        line = "abcd".index(name)
        table = self.bytes(BYTES, number(2) + number(2 * position(2 * line)))
        bytecode = self.add(BYTECODE, {8: integer(2), 32: table, 48: 0}, b"\5\5")
        scope = self.add(SCOPE, {8: integer(3 << 12), 32: self.bytes(FLAT, name.encode())})
        shared = self.add(SHARED, {8: bytecode, 16: scope, 32: script, 48: integer(line), 56: 0})
        return self.add(OTHER, {24: shared}), shared, bytecode

    def code(self, kind, data, table):
        """Gives an address among its instructions."""
        members = {16: data, 24: table, 40: 64, 48: kind}
        size = 32 if self.is_new else 128
        header = (self.add(STREAM, {8: self.add(CODE, members), 24: 0}, bytes(64), 32)
                  if self.is_new else self.add(CODE, {**members, 120: 0}, bytes(64), 32))
        return header - 1 + size + 40


def image(is_new):
    heap = Heap(is_new)
    path = heap.add(JOINED, {8: integer(5), 16: heap.bytes(FLAT, b"/a"),
                             24: heap.bytes(FLAT, b".js")})
    script = heap.add(SCRIPT, {8: heap.bytes(FLAT, b"a\nb\nc\nd\n"), 16: path, 64: integer(7)})
    a, b, c, d = (heap.function(name, script) for name in "abcd")
    calls = heap.bytes(BYTES, struct.pack("<Qii", position(4), 0, 0))
    data = heap.array(0, 0, heap.array(d[1] | 3), 0, 0, integer(1), c[1], calls)
    in_c = heap.code(OPTIMISED, data, heap.bytes(BYTES, number(2) + number(2 * position(6, 1))))
    in_b = heap.code(BASELINE, b[2], heap.bytes(BYTES, bytes([20, 20, 20])))
    struct.pack_into("<Q", heap.memory, 0, in_c)
    for fp, function, at, link, returns_to in ((0x40, c, 0, BASE + 0x80, in_b),
                                               (0x80, b, 0, BASE + 0xc0, 0x1000),
                                               (0xc0, a, integer(55), 0, 0)):
        struct.pack_into("<7Q", heap.memory, fp - 40, at, function[2], 0, function[0], script, link,
                         returns_to)
    return bytes([is_new]) + bytes(heap.memory.ljust(0x1000, b"\0"))


def images(_):
    return [image(False), image(True)]
