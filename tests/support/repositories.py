"""Real git repositories for `wick bench`, apart from the user's own settings and cache."""

import json
import os
import subprocess
from pathlib import Path

from harness import PROGRAMS, Scenario

STAGES_CONFIG = {"build": "gcc -O1 $(cat flags) -o stages stages.c",
                 "benchmarks": {"stages": {"run": "./stages"}}}


class Repository:
    def __init__(self, path, home):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.env = {
            "HOME": str(home), "XDG_CACHE_HOME": str(Path(home) / "cache"),
            "XDG_CONFIG_HOME": str(Path(home) / "config"), "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
            "GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com"}
        self.git("init", "-q", "-b", "main")

    def git(self, *words, check=True):
        done = subprocess.run(["git", "-c", "protocol.file.allow=always", *map(str, words)],
                              cwd=self.path, env={**os.environ, **self.env}, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True)
        assert not (check and done.returncode), f"git {words}\n{done.stdout}{done.stderr}"
        return done.stdout.strip() if check else done

    def write(self, files):
        """FILES maps names to text, or to what is written as JSON."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    def commit(self, subject, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "--no-verify", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def commit_stages(self, flags):
        return self.commit("Start", {"stages.c": (PROGRAMS / "stages.c").read_text(),
                                     "flags": flags, "wick.json": STAGES_CONFIG})

    def contents(self):
        """Every path, those in .git too, with the bytes of each file."""
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}


class BenchScenario(Scenario):
    def setUp(self):
        super().setUp()
        self.repository = Repository(self.dir / "my project", self.dir)
        self.cache = self.dir / "cache/wick/builds-1"

    def bench(self, *arguments, cwd="", env=None, **options):
        return self.wick("bench", *arguments, cwd=self.repository.path / cwd,
                         env={**self.repository.env, **(env or {})}, **options)

    def results(self, action, *arguments, **options):
        return json.loads(self.bench(action, "--json", *arguments, **options).stdout)["benchmarks"]

    def builds(self):
        return sorted(self.cache.glob("*/*"))
