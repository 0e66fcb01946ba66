"""The installed man page and completions, in the real man, bash, zsh and fish."""

import re
import shlex

from harness import Scenario, optimised_only, slow
from installed import install
from terminal import TerminalScenario

# What is typed, and what one press of Tab adds to it.
COMPLETIONS = [
    ("wick rec", "ord "),
    ("wick ben", "ch "),
    ("wick bench hi", "story "),
    ("wick bench hook ins", "tall "),
    ("wick bench compare only-br", "anch "),
    ("wick bench history HEAD..only-br", "anch "),
    ("wick help expo", "rt "),
    ("wick help bench com", "pare "),
    ("wick completions fi", "sh "),
    ("wick a-pro", "file.wick "),
    ("wick report --reverse a-pro", "file.wick "),
    ("wick export --rev", "erse "),
    ("wick export a-profile.wick -f spee", "dscope "),
    ("wick export --group=tr", "ee "),
    ("wick report --group con", "tainer "),
    ("wick export --group=tree a-pro", "file.wick "),
    ("wick export --sysroot a-", "folder/"),
    ("wick export --title a-pro", ""),
    ("wick record -e off", "-cpu "),
    ("wick record -e uprobe:a:b --user-o", "nly "),
    ("wick record -d 3 a-rare-pro", "gram "),
    ("wick -- a-rare-pro", "gram "),
    ("wick record -F 99 -- a-rare-program a-pro", "file.wick "),
    ("wick record a-rare-program --user-o", ""),
]


def options_in_help(case):
    """{command: its long options}, as --help shows them."""
    listing = case.wick("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = ["", *re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)(?:  |$)", listing)]
    case.assertLessEqual({"record", "bench compare", "flamegraph"}, set(commands))
    return {command: set(re.findall(r"(?m)^  (?:-., |    )(--[\w-]+)",
                                    case.wick(*command.split(), "--help").stdout))
            for command in commands}


class ManPage(Scenario):
    def test_it_has_every_command_and_option_and_no_warning(self):
        prefix, _ = install(self.dir)
        shown = self.command("man", "--warnings=w", "wick", env={
            "MANPATH": str(prefix / "share/man"), "MANWIDTH": "100", "LC_ALL": "C.UTF-8"})
        self.assertEqual(shown.stderr, "")
        self.assertTrue(shown.stdout.isascii(), "hyphens and quotes must survive a paste")
        sections = re.split(r"(?m)^(?=   \S|\S)", shown.stdout)
        headed = {section.split("\n")[0].strip(): section for section in sections}
        self.assertEqual(len(headed), len(sections), "two sections share a heading")
        for command, options in options_in_help(self).items():
            text = next(section for heading, section in headed.items() if heading.startswith(
                f"wick {command} [" if command else "DESCRIPTION"))
            for titles in re.findall(r"Shared options: ([^.]*)\.", text):
                text += "".join(headed[title] for title in " ".join(titles.split()).split(", "))
            self.assertLessEqual(options, set(re.findall(r"--[\w-]+", text)), command)

    def test_wrong_usage(self):
        self.assertIn("bash|zsh|fish", self.wick("completions", "csh", status=2).stderr)
        self.assertIn("every command", self.wick("help", "--man", "record", status=2).stderr)


@optimised_only
class Completions(TerminalScenario):
    def setUp(self):
        super().setUp()
        self.shared = install(self.dir / "root")[0] / "share"
        self.write("a-profile.wick", "")
        self.write("a-folder/file", "")
        self.write("bin/a-rare-program", "").chmod(0o755)
        self.command("git", "init", "--quiet", "--initial-branch=only-branch")
        self.command("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit",
                     "--quiet", "--allow-empty", "--message=first")
        self.env = {"HOME": str(self.dir), "XDG_DATA_DIRS": str(self.shared), "PS1": "> ",
                    "XDG_CONFIG_HOME": str(self.dir), "XDG_DATA_HOME": str(self.dir)}

    def shell(self, command):
        terminal = self.terminal(f"PATH=$PWD/bin:$PATH; {command}", env=self.env, size=(160, 90))
        terminal.expect(re.compile(r"(?m)^>"))
        return terminal

    def check_tab(self, terminal):
        for typed, added in COMPLETIONS:
            terminal.type(typed)
            terminal.keys("Tab", "@")
            terminal.expect(f"> {typed}{added}@")
            terminal.keys("C-u")

    def check_options(self, offered):
        for command, options in options_in_help(self).items():
            line = " ".join(["wick", *command.split(), "--"])
            self.assertLessEqual(options, set(re.findall(r"--[\w-]+", offered(line))), command)

    def test_bash_alone(self):
        script = self.shared / "bash-completion/completions/wick.bash"
        self.write("rc", f"PS1='> '; source {script}")
        self.check_tab(self.shell("bash --rcfile rc"))
        self.check_options(lambda line: self.command("bash", "-uc", f"""
            source {script}; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _wick; echo "${{COMPREPLY[@]}}" """).stdout)

    def test_bash_completion_finds_it(self):
        self.write("rc", "PS1='> '; source /usr/share/bash-completion/bash_completion")
        self.check_tab(self.shell("bash --rcfile rc"))

    @slow
    def test_zsh(self):
        self.write(".zshrc", f"fpath=({self.shared}/zsh/site-functions $fpath)\n"
                   "PS1='> '; LISTMAX=999; bindkey -e; autoload compinit; compinit -u -D")
        terminal = self.shell("ZDOTDIR=$PWD zsh --no-globalrcs")
        self.check_tab(terminal)

        def offered(line):
            terminal.keys("C-u", "C-l")
            terminal.type(line)
            terminal.keys("C-d", "@")
            return terminal.expect(f"> {line}@").text

        self.check_options(offered)

    def test_zsh_can_source_it(self):
        self.write(".zshrc", "PS1='> '; autoload compinit; compinit -u -D\n"
                   "source <(wick completions zsh)")
        terminal = self.shell("ZDOTDIR=$PWD zsh --no-globalrcs")
        terminal.keys("wick export --rev", "Tab", "@")
        terminal.expect("> wick export --reverse @")

    @slow
    def test_fish(self):
        # With this folder there, fish does not start to read all of the machine's man pages.
        self.write("fish/generated_completions/.keep", "")
        start = "function fish_prompt; echo '> '; end; set fish_autosuggestion_enabled 0"
        self.check_tab(self.shell(f"fish --init-command {shlex.quote(start)}"))
        self.check_options(lambda line: self.command(
            "fish", "-c", f"complete -C '{line}'",
            env={**self.env, "PATH": f"{self.shared.parent}/bin:/usr/bin:/bin"}).stdout)
