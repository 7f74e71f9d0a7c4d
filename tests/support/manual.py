"""Run the examples in the README and the docs. Nothing here reaches another host.

- Each shell command is run, with flags that make it quick. That includes commands within sentences.
- A block whose first line is a comment with a file's name, such as `# maze.py`, is saved as that file.
- A page's other Python blocks are run as one script, except for excerpts, which have a line that starts with `...`
  or `# ...`.
"""

import contextlib
import io
import os
import re
import runpy
import shlex
import socket
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

from playmill.cli.main import main
from support import balatro_bot, doc_files

SHELLS = ("sh", "bash", "shell", "console", "")
OTHER_LANGUAGES = ("python", "json", "toml", "text", "csv")
# Code in a sentence counts as a command if it starts with one of these. In a shell block, every line does.
PROGRAMS = ("playmill", "python", "python3", "make", "pip", "torchrun", "tensorboard", "wandb", "pytest", "git", "uv")

PLACEHOLDERS = {
    "GAME": "cartpole",
    "POLICY": "runs/NAME",
    "RUN": "runs/NAME",
    "RUN...": "runs/NAME",
    "DIR": "out",
    "FILE.onnx": "file.onnx",
    "FILE.html": "file.html",
    "FILE.mp4": "file.mp4",
    "FILE.toml": "my.toml",
}
PROBE = ("--game.probe", "NAME")

# Flags that make each of playmill's commands quick. They come last, and so replace those of the docs.
ONE_ROLLOUT = "--total-timesteps 1 --num-envs 32 --num-steps 16 --final-episodes 4"
SHORTENED = {
    "train": ONE_ROLLOUT,
    "resume": "--total-timesteps 1024",
    "eval": "--episodes 2",
    "match": "--games 2",
    "audit": "--episodes 20 --max-steps 100",
    "compare": "",
    "report": "--episodes 20 --no-video",
    "sweep": f"{ONE_ROLLOUT} --trials 2 --jobs 1 --retest-seeds 0 --episodes 4",
    "watch": "--seconds 0.05",
    "export": "",
    "play": "",
    "bench": "--seconds 0.01",
    "new": "",
    "check": "--seconds 0.05",
    "games": "",
    "balatro advise": "--steps 600",
    "balatro autoplay": "--steps 1 --max-moves 2",
    "balatro read": "",
    "balatro replay": "",
    "balatro score": "",
    "connect4 advise": "--search-steps 50",
    "npp generate": "--count 3",
    "npp replay": "",
    "npp solve": "--seconds 0.2",
    "poe2 advise": "",
    "poe2 odds": "",
    "poe2 read": "",
    "poe2 solve": "",
}
# Further flags, for a command that has all the words of the key.
ALSO_SHORTENED = {
    "train npp": "--game.level-count 9 --demonstrations search --demonstration-count 1 --imitation-steps 1",
    "train npp replays": "--demonstrations replays",
    "train balatro": "--demonstration-count 1 --imitation-steps 1 --demonstrations scripted",
    "train --demonstrations": "--demonstration-count 8 --imitation-steps 1",
    "train --world-model": "--num-envs 1 --imagined-steps 1 --model-updates 1",
    "train resnet": "--final-episodes 0",
    "eval --search": "--search-steps 50 --max-steps 5",
    "match runs/nim+search": "--search-steps 50",
    "watch --search": "--search-steps 50",
}
TYPED = {"poe2": doc_files.RING, "play": "help\nquit\n"}  # on standard input, unless the command has a pipe

OFFLINE = {
    "WANDB_MODE": "offline",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}
_CODE = re.compile(r"^ *```(?P<language>\w*)\n(?P<block>.*?)^ *```|`(?P<span>[^`\n]+)`", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# (\w+\.(?:py|toml))\n")
_EXCERPT = re.compile(r"^ *(# )?\.\.\.", re.MULTILINE)


def pages(root):
    return ["README.md", *(path.relative_to(root).as_posix() for path in sorted(root.glob("docs/**/*.md")))]


def commands_in(text):
    """Yield the shell commands in Markdown text, in order."""
    for code in _CODE.finditer(text):
        if code["span"]:
            words = [word for word in code["span"].split() if not re.match(r"[A-Z_]+=", word)]
            if len(words) > 1 and words[0] in PROGRAMS:
                yield code["span"].replace(r"\|", "|")
        elif code["language"] in SHELLS:
            lines = code["block"].replace("\\\n", " ").splitlines()
            yield from (line for line in lines if shlex.split(line, comments=True))
        else:
            assert code["language"] in OTHER_LANGUAGES, f"Is a block of {code['language']} for a shell?"


def blocks_in(text, language):
    return [code["block"] for code in _CODE.finditer(text) if code["language"] == language]


class Manual:
    """The README and the docs under `root`. Examples run in the current folder."""

    def __init__(self, root, shared):
        self.root = root
        self.files = doc_files.Files(self, shared)

    def read(self, page):
        return (self.root / page).read_text(encoding="utf-8")

    def blocks(self, page, language="python"):
        return blocks_in(self.read(page), language)

    def save_files(self, page):
        """Save each block whose first line is a comment with a file's name."""
        for block in self.blocks(page, "python") + self.blocks(page, "toml"):
            name = _FILE_NAME.match(block)
            if name:
                Path(name[1]).write_text(block, encoding="utf-8")

    def run_python(self, page):
        """Run a page's Python examples as one script, and return what it printed."""
        examples = [block for block in self.blocks(page) if not _FILE_NAME.match(block) and not _EXCERPT.search(block)]
        script = Path("examples.py")
        script.write_text("\n".join(examples), encoding="utf-8")
        with mock.patch.dict(os.environ, OFFLINE), contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(script.absolute()), run_name="examples")
        return printed.getvalue()

    def run(self, line, flags=None):
        """Run one shell command, and return what it printed. `flags` replace those that would shorten it."""
        words = shlex.split(line, comments=True)
        typed = None
        if words[0] == "echo" and words[2:3] == ["|"]:
            typed = words[1] + "\n"
            words = words[3:]
        variables = {}
        while re.match(r"[A-Z_]+=", words[0]):
            name, _, value = words.pop(0).partition("=")
            variables[name] = value
        assert not {"|", "||", "&&", ";", "&", ">", "<"} & set(words), f"This test cannot run: {line}"
        words = [PLACEHOLDERS.get(word, word) for word in words]
        words = ["bandit" if pair == PROBE else pair[1] for pair in zip(["", *words], words, strict=False)]
        self.files.provide(words)
        program, *arguments = words
        if program in ONLY_CHECKED:
            ONLY_CHECKED[program](arguments, self.root)
            return ""
        with mock.patch.dict(os.environ, variables | OFFLINE):
            if program == "playmill" and arguments[0] == "balatro":
                with balatro_bot.standing_in_for_the_game(arguments) as address_flags:
                    return run_playmill(shortened(arguments) + address_flags, typed)
            if program == "playmill":
                return run_playmill(shortened(arguments) if flags is None else arguments + flags, typed)
            if program == "torchrun":
                return _run_torchrun(arguments)
            assert program in OTHER_PROGRAMS, f"This test does not know how to run: {line}"
            command = OTHER_PROGRAMS[program](arguments, self.root)
            return _run_process(command, self.root if program == "make" else None)


def shortened(arguments):
    """Return playmill's arguments with flags that make it quick. A command that is only named gets --help."""
    if {"--help", "--version"} & set(arguments):
        return arguments
    name = next((name for name in SHORTENED if arguments[: len(name.split())] == name.split()), None)
    is_group = any(name.split()[0] == " ".join(arguments) for name in SHORTENED)
    if (is_group or name == " ".join(arguments)) and name not in ("games", "poe2 solve"):
        return [*arguments, "--help"]
    assert name, f"This test does not know how to shorten: playmill {shlex.join(arguments)}"
    more = [flags for words, flags in ALSO_SHORTENED.items() if set(words.split()) <= set(arguments)]
    return arguments + " ".join([SHORTENED[name], *more]).split()


def run_playmill(arguments, typed=None):
    """Run playmill in this process, to save the time of its imports, and return what it printed."""
    stdin = io.TextIOWrapper(io.BytesIO((typed or TYPED.get(arguments[0], "")).encode()))
    printed, errors = io.StringIO(), io.StringIO()
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(sys, "stdin", stdin))
        stack.enter_context(contextlib.redirect_stdout(printed))
        stack.enter_context(contextlib.redirect_stderr(errors))
        if arguments[0] == "play":
            stack.enter_context(mock.patch("pygame.display.flip", _close_window))
        status = main(arguments)
    has_found_hack = arguments[0] == "audit" and status == 1 and printed.getvalue()
    assert status == 0 or has_found_hack, f"playmill {shlex.join(arguments)}\n{printed.getvalue()}{errors.getvalue()}"
    return printed.getvalue()


def _run_torchrun(arguments):
    """Run a command for two ranks over loopback, on the CPU. Ranks cost seconds, so any other runs in this process."""
    from torch.distributed.run import parse_args

    launch = parse_args(arguments)
    assert (launch.module, launch.training_script) == (True, "playmill")
    words = ["cpu" if word == "cuda" else word for word in shortened(launch.training_script_args)]
    if launch.nnodes not in ("1", "1:1"):  # it is an alternative to the command for one host, and not a further step
        return run_playmill([*words, "--out", "runs/of-several-hosts"])
    if launch.nproc_per_node != "2":
        return run_playmill(words)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    host = ["--nproc-per-node=2", "--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    return _run_process([sys.executable, "-m", "torch.distributed.run", *host, "-m", "playmill", *words])


def _run_process(command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def _check_pip_install(arguments, root):
    """Check that a pip command installs this project, with extras that it has. Running pip would take seconds."""
    command = re.fullmatch(r"install \.(?:\[([\w,]+)\])?", " ".join(arguments))
    assert command, f"This test does not know how to run: pip {shlex.join(arguments)}"
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for extra in re.findall(r"\w+", command[1] or ""):
        assert extra in project["optional-dependencies"], f"playmill has no extra {extra}"


def _check_pytest(arguments, root):
    """Check that the test files exist. The suite runs them anyway."""
    for path in arguments:
        assert path.startswith("-") or (root / path).exists(), f"There are no tests in {path}"


ONLY_CHECKED = {"pip": _check_pip_install, "pytest": _check_pytest}


def _close_window():
    import pygame

    pygame.event.post(pygame.event.Event(pygame.QUIT))


def _python(arguments, root):
    """Run a script. A benchmark takes minutes, so it is only parsed."""
    if arguments[0].startswith("benchmarks/"):
        return [sys.executable, "-c", "import ast, sys; ast.parse(open(sys.argv[1], 'rb').read())", root / arguments[0]]
    assert Path(arguments[0]).is_file(), f"This test does not know how to run: python {shlex.join(arguments)}"
    return [sys.executable, *arguments]


def _make(arguments, root):
    """Only check that the target exists, because targets install packages or run this very test."""
    return ["make", "--dry-run", *arguments]


def _tensorboard(arguments, root):
    """Read the logs without starting a server."""
    return [sys.executable, "-m", "tensorboard.main", "--inspect", *arguments]


# For each program, a function from the docs' arguments and the repository's root to the command that stands in for it.
OTHER_PROGRAMS = {
    "python": _python,
    "make": _make,
    "tensorboard": _tensorboard,
}
