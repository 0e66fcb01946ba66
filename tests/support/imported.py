"""What the tests of other tools' formats ask of a file."""

import json
from decimal import Decimal

from harness import Scenario


class Imported(Scenario):
    def events(self, path):
        found = json.loads(self.wick("info", "--json", path).stdout, parse_float=Decimal)
        return [(event["name"], event["unit"], event["weight"]) for event in found["events"]]

    def problems(self, path):
        return json.dumps(self.info(path)["problems"])

    def refusal(self, content):
        if not isinstance(content, (str, bytes)):
            content = json.dumps(content)
        return self.wick("info", self.write("bad", content), status=1).stderr

    def frames(self, path):
        """Each frame as (name, file, line)."""
        shared = json.loads(self.wick("export", path, "-f", "firefox").stdout)["shared"]
        strings, functions = shared["stringArray"], shared["funcTable"]
        files = [None if source is None else strings[shared["sources"]["filename"][source]]
                 for source in functions["source"]]
        return {(strings[functions["name"][function]], files[function], line) for function, line
                in zip(shared["frameTable"]["func"], shared["frameTable"]["line"])}
