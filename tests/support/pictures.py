"""Reading wick's pictures, as files and in a browser."""

import re
from collections import namedtuple
from xml.etree import ElementTree

from browser import Browser
from harness import Scenario

SVG = "{http://www.w3.org/2000/svg}"
Frame = namedtuple("Frame", "name amounts x y width color label element")

# Each would end a tag, a string, a script or a CDATA section if it were not kept as text.
AWKWARD_NAMES = ["</script><script>window.ran=1</script>", "<img src=x onerror=window.ran=1>",
                 "a]]>b", "<!--x", "q\"u'o&t\\", "__proto__", "日本語", "${x}`"]
# Such names alone don't look like folded stacks.
AS_FOLDED = ("--input-format", "folded")
# On a long run of "a", this backtracks for ever.
ENDLESS_SEARCH = "(a+)+b"


def frames_of(svg):
    """The frames that an SVG draws without its script, in the file's order."""
    document = ElementTree.fromstring(svg.encode() if isinstance(svg, str) else svg)
    frames = []
    for element in document.find(f"{SVG}g[@id='frames']"):
        title, box = element.findtext(f"{SVG}title"), element.find(f"{SVG}rect")
        name, amounts = re.fullmatch(r"(.*?)(?: \(([^()]*)\))?", title).groups()
        color = tuple(map(int, re.findall(r"\d+", box.get("fill"))))
        frames.append(Frame(name, amounts, *(float(box.get(key)) for key in ("x", "y", "width")),
                            color, element.findtext(f"{SVG}text"), element))
    return frames


def frames_by_name(svg):
    return {frame.name: frame for frame in frames_of(svg)}


def perf_script(samples, event="cpu-clock"):
    """perf's text for (seconds, comm, pid, tid, "root;...;leaf") samples of a millisecond each."""
    return "".join(
        f"{comm} {pid}/{tid} {100 + seconds:.6f}: 1000000 {event}:\n"
        + "".join(f"\t1000 {name}+0x1 (/bin/app)\n" for name in reversed(stack.split(";"))) + "\n"
        for seconds, comm, pid, tid, stack in samples)


class BrowserScenario(Scenario):
    """The tests of a class share one browser, and none may leave an error in its console."""

    browser = None

    @classmethod
    def setUpClass(cls):
        cls.addClassCleanup(lambda: cls.browser and cls.browser.close())

    def setUp(self):
        super().setUp()
        type(self).browser = self.browser or Browser()
        self.browser.resize(1280, 900)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def search(self, query):
        """Type a query in place of the last, and give the line about what matched."""
        self.browser.click("#search")
        self.browser.keys("a", holding="\ue009")
        self.browser.keys(query)
        return self.browser.text("#matched")
