"""Asks wick for the names of chosen addresses, by way of a pprof file that has none."""

import gzip
import re
import struct
from collections import namedtuple
from pathlib import Path

from harness import Scenario, run
from pprof_file import message

Frame = namedtuple("Frame", "name file line")


def parse(data):
    """{field number: [values]}"""
    fields, position = {}, 0

    def number():
        nonlocal position
        value, shift = 0, 0
        while True:
            value |= (data[position] & 127) << shift
            shift, position = shift + 7, position + 1
            if data[position - 1] < 128:
                return value

    while position < len(data):
        key, value = number(), number()
        if key & 7 == 2:
            value, position = data[position:position + value], position + value
        fields.setdefault(key >> 3, []).append(value)
    return fields


def first(fields, key):
    return fields.get(key, [0])[0]


def output(*command):
    return run(*command).decode()


def build_id(path):
    found = re.search(r"Build ID: (\w+)", output("readelf", "-n", path))
    return found[1] if found else ""


def functions(path, *flags):
    """{symbol: the range of its addresses}"""
    rows = [line.split(None, 3) for line in output("nm", "-S", *flags, path).splitlines()]
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTW"}


def file_offsets(path, addresses):
    with open(path, "rb") as file:
        head = file.read(4096)
    (start,), (count,) = struct.unpack_from("<Q", head, 32), struct.unpack_from("<H", head, 56)
    segments = [struct.unpack_from("<IIQQQQ", head, start + 56 * i) for i in range(count)]
    return [next(address - base + offset for kind, _, offset, base, _, size in segments
                 if kind == 1 and base <= address < base + size) for address in addresses]


def unnamed_profile(module, identity, addresses):
    """One sample for each address, whose weight is its position, from 1."""
    strings = ["", "samples", "count", str(module), identity]
    numbered = list(enumerate(addresses, 1))
    return message((1, message((1, 1), (2, 2))),
                   *[(2, message((1, i), (2, i))) for i, _ in numbered],
                   (3, message((1, 1), (3, 2 ** 64 - 1), (5, 3), (6, 4))),
                   *[(4, message((1, i), (2, 1), (3, address))) for i, address in numbered],
                   *[(6, text.encode()) for text in strings])


def frames_by_address(data):
    profile = parse(gzip.decompress(data))
    strings = [text.decode() for text in profile[6]]
    known = {first(function, 1): function for function in map(parse, profile.get(5, []))}
    mappings = {first(mapping, 1): mapping for mapping in map(parse, profile.get(3, []))}
    found = {}
    for location in map(parse, profile[4]):
        mapping = mappings.get(first(location, 2), {})
        address = first(location, 3) - first(mapping, 2) + first(mapping, 4)
        found[address] = [Frame(strings[first(known[first(line, 1)], 2)],
                                strings[first(known[first(line, 1)], 4)], first(line, 2))
                          for line in map(parse, reversed(location.get(4, [])))]
    return found


class AddressScenario(Scenario):
    def frames_at(self, module, identity, addresses, *flags, **options):
        """The frames of each address, the real function first. The run is in self.named."""
        self.write("unnamed.pb", unnamed_profile(module, identity, addresses))
        (self.dir / "empty").mkdir(exist_ok=True)
        flags = flags or ("--symbols", "empty")
        self.named = self.wick("export", "unnamed.pb", "-o", "named.pb.gz", *flags, **options)
        found = frames_by_address((self.dir / "named.pb.gz").read_bytes())
        return [found[address] for address in addresses]

    def frames(self, path, addresses, *flags, recorded_as=None, **options):
        """The same for ELF addresses of the file at PATH."""
        return self.frames_at(recorded_as or Path(path).resolve(), build_id(path),
                              file_offsets(path, addresses), *flags, **options)

    def names(self, *arguments, **options):
        return [tuple(frame.name for frame in frames)
                for frames in self.frames(*arguments, **options)]
