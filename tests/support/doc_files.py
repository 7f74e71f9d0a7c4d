"""The files and runs that the docs' commands take for granted."""

import contextlib
import re
import shutil
from pathlib import Path

import playmill
from playmill.games.npp.formats import level_file, replay_file
from support.npp import RIGHT, at, level_of

RING = """\
Item Class: Rings
Rarity: Magic
Iron Ring
--------
Item Level: 82
--------
+33% to Cold Resistance
"""
BOOTS = """\
Item Class: Boots
Rarity: Magic
Bastion Sabatons
--------
Item Level: 82
--------
30% increased Movement Speed
"""
PIXELS = "from zoo import Bright as Pixels\n"
MY_ENV = """
from zoo import Coin


class MyEnv(Coin):
    def __init__(self, size: int = 5):
        super().__init__()
"""


class Files:
    """Makes each file or run once, in the folder `shared`, and copies it to the tests whose commands name it."""

    def __init__(self, manual, shared):
        def copy_examples(path):
            shutil.copytree(manual.root / "examples", path.parent)

        self._shared = shared
        self._makers = {
            "runs.jsonl": lambda path: path.write_text(manual.blocks(_balatro_page(manual), "json")[0]),
            "my.toml": lambda path: path.write_text("gamma = 0.9\n"),
            "my_env.py": lambda path: path.write_text(PIXELS + MY_ENV),
            "boots.txt": lambda path: path.write_text(BOOTS),
            "maze.py": lambda path: playmill.new(path.stem),
            "my.pack": _write_pack,
            "my-levels": lambda path: _write_levels(path, level_file),
            "my-replays": lambda path: _write_levels(path, lambda level: replay_file(level, RIGHT * 300, True)),
            **{f"examples/{file.name}": copy_examples for file in (manual.root / "examples").glob("*.py")},
            "runs/ring": lambda path: _train("poe2", path),
            "runs/NAME": lambda path: _train("cartpole", path),
            "runs": lambda path: _train("cartpole", path / "first"),
        }

    def provide(self, words):
        """Put the files that a command's words name as inputs into the current folder, unless they are there."""
        for before, word in zip(["", *words], words, strict=False):
            name = re.sub(r"(?<=\.py):\w+$|/$", "", word)
            if name in self._makers and before not in ("--out", "generate") and not Path(name).exists():
                self._copy(name)

    def _copy(self, name):
        folder = self._shared / name.replace("/", "-")
        if not folder.exists():
            folder.mkdir()
            with contextlib.chdir(folder):
                self._makers[name](Path(name))
        shutil.copytree(folder, ".", dirs_exist_ok=True)


def _balatro_page(manual):
    return next(manual.root.glob("docs/**/balatro.md"))


def _train(game, path):
    playmill.train(game, out=path, total_timesteps=1, num_envs=32, num_steps=16, final_episodes=4, quiet=True)


def _corridor(length):
    return level_of(f"n{'.' * length}s.e")


def _write_levels(folder, encode):
    folder.mkdir()
    for length in range(1, 4):
        (folder / f"corridor-{length}").write_bytes(encode(_corridor(length)))


def _write_pack(path):
    lines = []
    for length in range(1, 4):
        entities = {0: [at(0, 0)], 3: [at(length + 3, 0) + at(length + 1, 0)]}  # the ninja; the exit and its switch
        content = bytes(4) + _corridor(length).tiles.tobytes()
        for kind in (0, 1, 2, 3, 5, 6, 8, *range(10, 29)):
            entries = entities.get(kind, [])
            content += len(entries).to_bytes(2) + b"".join(map(bytes, entries))
        lines.append(f"$corridor {length}#{(content + bytes(4))[::-1].hex()[::-1]}#")
    path.write_text("\n".join(lines))
