"""An installed copy of the build under test."""

import json
import subprocess

from harness import WICK


def install(folder):
    """Run `meson install` with FOLDER as the root; give the prefix and the libraries' folder."""
    options = json.loads((WICK.parent / "meson-info/intro-buildoptions.json").read_text())
    values = {option["name"]: option["value"] for option in options}
    subprocess.run(["meson", "install", "-C", WICK.parent, "--no-rebuild", "--quiet",
                    "--destdir", folder], check=True)
    prefix = folder / values["prefix"].lstrip("/")
    return prefix, prefix / values["libdir"]
