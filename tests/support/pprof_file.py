"""Builds pprof profiles, field by field."""

import io


def varint(number):
    number %= 2**64
    data = b""
    while number > 127:
        data += bytes([number & 127 | 128])
        number >>= 7
    return data + bytes([number])


def message(*fields):
    """From (number, value) pairs. A value is an integer, bytes, or a list of integers to pack."""
    data = b""
    for number, value in fields:
        if isinstance(value, list):
            value = b"".join(map(varint, value))
        if isinstance(value, bytes):
            data += varint(number << 3 | 2) + varint(len(value)) + value
        else:
            data += varint(number << 3) + varint(value)
    return data


def number_in(data, wanted):
    """The value of a message's field, which is a number; or None."""
    stream = io.BytesIO(data)

    def take():
        number, shift = 0, 0
        while byte := stream.read(1):
            number |= (byte[0] & 127) << shift
            shift += 7
            if byte[0] < 128:
                break
        return number

    while key := take():
        value = take()
        if key == wanted << 3:
            return value
        if key & 7 == 2:
            stream.read(value)
    return None


class PprofFile:
    def __init__(self, *types):
        self.strings, self.fields = [""], []
        for name, unit in types:
            self.add(1, (1, self.text(name)), (2, self.text(unit)))

    def text(self, text):
        if text not in self.strings:
            self.strings.append(text)
        return self.strings.index(text)

    def add(self, table, *fields):
        self.fields.append((table, message(*fields)))

    def new_row(self, table, *fields):
        row = 1000 + len(self.fields)
        self.add(table, (1, row), *fields)
        return row

    def mapping(self, path, start, offset=0, build_id=""):
        return self.new_row(3, (2, start), (3, start + 2**24), (4, offset), (5, self.text(path)),
                            (6, self.text(build_id)))

    def location(self, *names, mapping=0, address=0):
        """NAMES go from the innermost inlined function to the real one."""
        functions = [self.new_row(5, (2, self.text(name)), (3, self.text(name))) for name in names]
        lines = [(4, message((1, function), (2, 7))) for function in functions]
        return self.new_row(4, (2, mapping), (3, address), *lines)

    def label(self, key, value):
        """VALUE is a text, a number, or a number and its unit."""
        if isinstance(value, str):
            return message((1, self.text(key)), (2, self.text(value)))
        number, unit = value if isinstance(value, tuple) else (value, "")
        return message((1, self.text(key)), (3, number), (4, self.text(unit)))

    def sample(self, locations, values, **labels):
        """LOCATIONS go from the leaf to the root."""
        fields = [self.label(key, value) for key, value in labels.items()]
        self.add(2, (1, locations), (2, values), *((3, field) for field in fields))

    def bytes(self):
        return message(*self.fields, *((6, text.encode()) for text in self.strings))
