"""The HTML page on 100,000 stacks, in Chromium, beside an earlier wick's"""

import random
import statistics
import subprocess

from browser import BACKSPACE, ESCAPE, Browser
from harness import WICK
from measure import peer, report
from pictures import perf_script

ROUNDS = 7


def recording():
    chance = random.Random(1)
    return perf_script(
        (i / 1000, f"worker{i % 8}", 7, 7 + i % 8,
         ";".join([*(f"f{chance.randrange(4 ** depth)}" for depth in range(1, 8)),
                   f"leaf{i % 999}"]))
        for i in range(100000))


def actions(browser, page):
    """Yields each action's name once it is done."""
    browser.request("POST", "/url", {"url": page.as_uri()})
    yield "open"
    x, y, width, height = browser.box("#graph")
    for share in (0.1, 0.5, 0.9):
        browser.click((x + width * share, y + height - 66))
        browser.keys(ESCAPE)
    yield "zoom in and out, 3 times"
    browser.keys("/f12" + BACKSPACE * 3 + ESCAPE)
    yield "search, 6 keys"
    x, y, width, _ = browser.box("#timeline")
    browser.drag((x + width * 0.1, y + 20), (x + width * 0.9, y + 20))
    yield "a range"
    browser.keys("r")
    yield "reverse"


def costs_of(browser, page):
    """By action, the CPU seconds of the page's main thread: scripts, layout and painting."""
    def spent():
        browser.settle()
        metrics = browser.devtools("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    # A local file first, so that the page opens in a process whose clock has been read.
    blank = page.with_name("blank.html")
    blank.touch()
    browser.open(blank)
    browser.devtools("Performance.enable")
    costs, before = {}, spent()
    for action in actions(browser, page):
        now = spent()
        costs[action], before = now - before, now
    return costs


def run(scratch):
    source = scratch / "profile"
    source.write_text(recording())
    programs = [WICK, *filter(None, [peer("wick-earlier")])]
    pages = [scratch / f"{index}.html" for index in range(len(programs))]
    for program, page in zip(programs, pages):
        subprocess.run([program, "export", source, "-o", page], check=True, capture_output=True)
    with Browser() as browser:
        rounds = [[costs_of(browser, page) for page in pages] for _ in range(ROUNDS)]
    for action in rounds[0][0]:
        now, *earlier = (statistics.median(costs[action] for costs in of_page)
                         for of_page in zip(*rounds))
        report(f"{action}: CPU time", now * 1000, " ms")
        for cost in earlier:
            report(f"{action}: over the earlier page's", now / cost, "x", f"{cost * 1000:.0f} ms",
                   at_most=1.15)
    report("the page's size", pages[0].stat().st_size / 1e6, " MB",
           "".join(f"earlier {page.stat().st_size / 1e6:.2f} MB" for page in pages[1:]))
