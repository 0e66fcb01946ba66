"""Spends about so many milliseconds of CPU time in each of some paths, and prints how much."""

import asyncio
import json
import multiprocessing
import sys
import threading
import time
import zlib

SLICE = int(sys.argv[1]) / 1000
DATA = bytes(range(256)) * 2000
used = {}


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


class Parser:
    def feed(self):
        spin(SLICE)


def produce():
    for _ in range(4):
        yield spin(SLICE / 4)


def consume():
    for _ in produce():
        pass


async def handle():
    await asyncio.sleep(0)
    spin(SLICE)


async def serve():
    await handle()


def compress():
    end = time.thread_time() + SLICE
    while time.thread_time() < end:
        zlib.compress(DATA)


def encode_odd(value):
    spin(SLICE / 2)


def encode():
    json.dumps([object(), object()], default=encode_odd)


def größe():
    spin(SLICE)


def two_lines():
    count = int(SLICE * 1e7)
    first = time.thread_time()
    sum(range(3 * count))  # longer line
    second = time.thread_time()
    sum(range(count))  # shorter line
    used["longer line"] = (second - first) / (time.thread_time() - first)


def recurse(depth):
    return recurse(depth - 1) if depth else spin(SLICE)


def in_thread():
    spin(SLICE)


def in_child():
    spin(SLICE)


def timed(name, function, *arguments):
    start = time.thread_time()
    function(*arguments)
    used[name] = time.thread_time() - start


def main():
    timed("feed", Parser().feed)
    timed("consume", consume)
    loop = asyncio.new_event_loop()
    timed("serve", loop.run_until_complete, serve())
    loop.close()
    for function in (compress, encode, größe, two_lines):
        timed(function.__name__, function)
    timed("recurse", recurse, 300)
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    used["in_child"] = SLICE
    thread = threading.Thread(target=timed, args=("in_thread", in_thread))
    thread.start()
    thread.join()
    print(json.dumps(used))


main()
