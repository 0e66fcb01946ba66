"""Images of a tiny JVM's memory, as tests/fuzz/hotspot.c takes them.

The interpreter runs p.A.run, which has called the compiled p.A.outer, with p.A.inner inlined.
Each field that wick asks for has an offset of its own, which the image's tables state.
"""

import re
import struct
from pathlib import Path

BASE, STRUCT, SEGMENT = 0x10000, 512, 1024
LAYOUT = Path(__file__).resolve().parents[2] / "src/runtime/hotspot/layout.c"
WANTED = re.findall(r'\{"([^"]+)", (?:"([^"]+)"|NULL), AT\((\w+)\)(?:, \.(first|last) = (\d+))?',
                    LAYOUT.read_text())
AT = {member: 8 * index for index, member in enumerate(dict.fromkeys(row[2] for row in WANTED))}
AT.update({member: STRUCT for member in AT if member.startswith("sizeof_")},
          heap_memory=0, heap_segment_map=16, heap_segment_shift=32, space_start=0, space_end=8,
          block_is_used=0, sizeof_block=8, pc_offset=0, pc_scope=4, sizeof_pc=8, codelet_size=0,
          codelet_description=8, symbol_length=0, symbol_body=8, array_length=0, array_items=8,
          method_constant=8)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Image:
    def __init__(self, release, is_arm):
        self.release, self.is_arm, self.bytes = release, is_arm, bytearray(STRUCT)

    def put(self, address, data):
        self.bytes[address - BASE:address - BASE + len(data)] = data

    def add(self, data):
        address = BASE + len(self.bytes)
        self.bytes += data + bytes(-len(data) % 16)
        return address

    def fill(self, address, **members):
        for member, value in members.items():
            self.put(address + AT[member], words(value))
        return address

    def new(self, tail=b"", **members):
        size = STRUCT if tail else max(AT[member] for member in members) + 8
        return self.fill(self.add(bytes(size) + tail), **members)

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def symbol(self, text):
        return self.add(words(len(text)) + text.encode())

    def method(self, name):
        """Sixteen bytecodes, on line 7 and from index 4 on line 8. Gives their address too."""
        owner = self.new(class_name=self.symbol("p/A"), class_source=2)
        pool = self.new(words(0, self.symbol(name), self.symbol("A.java")), pool_class=owner,
                        pool_length=3, pool_source=2)
        constant = self.new(bytes(16) + bytes([7, 4 << 3 | 1, 0]), constant_pool=pool,
                            constant_words=STRUCT // 8 + 3, constant_flags=1, constant_name=1,
                            constant_code_size=16)
        return self.new(method_constant=constant), constant + STRUCT

    def blob(self, block, name, code, **members):
        """Gives the addresses of the blob and of its code."""
        start = block + AT["sizeof_block"]
        self.put(block, b"\1")
        self.put(block + 640, code)
        self.fill(start, blob_name=self.text(name), blob_size=SEGMENT - 8,
                  blob_code=block + 640 - (start if self.release >= 25 else 0),
                  blob_data=632 + len(code), **members)
        return start, block + 640

    def compiled(self, block):
        """Gives the address of its code: a prologue, a body from 12, and an epilogue from 16."""
        code = bytes.fromhex("ff8300d1 fd7b01a9 1f2003d5 1f2003d5 fd7b41a9 ff830091 c0035fd6"
                             if self.is_arm else
                             "55 4883ec10 90909090909090 90909090 4883c410 5d c3")
        outer, inner = self.method("outer")[0], self.method("inner")[0]
        start, code_start = self.blob(block, "nmethod", code, blob_frame_words=4,
                                      blob_frame_complete=8, compiled_method=outer,
                                      compiled_stubs=SEGMENT)
        methods, scopes, pcs = block + 800, block + 816, block + 824
        numbers = bytes(number + (self.release >= 20) for number in (0, 0, 1, 1, 1, 2, 6, 0))
        self.put(methods, words(outer, inner) + numbers + struct.pack("<iIiI", -1, 0, 16, 4))
        if self.release < 25:
            self.fill(start, compiled_metadata=methods - start, compiled_scopes=scopes,
                      compiled_pcs=pcs - start, compiled_after_pcs=pcs + 16 - start)
        else:
            fixed = self.add(struct.pack("<iIiI", -1, 0, 16, 4) + numbers)
            self.fill(start, blob_mutable_data=methods, blob_mutable_size=16, compiled_scopes=16,
                      compiled_immutable_data=fixed, compiled_immutable_size=24)
        return code_start

    def tables(self, statics):
        fields, types = b"", b""
        for kind, field, member, bound, release in WANTED:
            if bound and (self.release < int(release) if bound == "first"
                          else self.release > int(release)):
                continue
            if field:
                fields += words(self.text(kind), self.text(field), member in statics, AT[member],
                                self.add(words(statics[member])) if member in statics else 0)
            else:
                types += words(self.text(kind), AT[member])
        self.put(BASE, words(self.add(fields + bytes(40)), 40, 0, 8, 16, 24, 32,
                             self.add(types + bytes(16)), 16, 0, 8))


def image_of(release, is_arm):
    image = Image(release, is_arm)
    heap = image.add(bytes(3 * SEGMENT))
    code = image.compiled(heap)
    codelet = words(64, image.text("return entry points")) + b"\x90" * 48
    interpreter = image.blob(heap + SEGMENT, "Interpreter", codelet)[1]
    adapters = bytes.fromhex("ffe0 58 4c8bec ffe1")
    stub = image.blob(heap + 2 * SEGMENT, "I2C/C2I adapters", adapters)[1]
    row = image.add(words(heap, heap + 3 * SEGMENT, image.add(bytes(3)), 0, 10))
    image.tables({"code_heaps": image.add(words(1, image.add(words(row)))),
                  "interpreter_queue": image.new(queue_buffer=interpreter, queue_end=64),
                  "call_stub_return": 1, "java_heap": image.new(collections=1)})

    method, bytecodes = image.method("run")
    sp = image.add(bytes(160))
    fp = sp + 112
    image.put(sp + 16, words(fp, interpreter + 32))
    image.put(fp - 24, words(method))
    image.put(fp - (72 if is_arm else 64), words(bytecodes))
    image.put(BASE + 88 + 8 * (31 if is_arm else 7), words(sp))
    image.put(BASE + 88 + 8 * 32, words(code + 12, code, code + 16, stub + 2))
    return bytes([(11, 17, 21, 25).index(release) | 4 * is_arm]) + image.bytes + bytes(1024)


def images(_):
    return [image_of(release, is_arm) for release in (11, 17, 21, 25) for is_arm in (False, True)]
