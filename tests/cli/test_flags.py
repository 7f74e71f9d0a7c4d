"""How flags are read, for commands, for a game's dataclass of settings and for an env's constructor."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Optional

import pytest

from playmill import InputError
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import COMMANDS
from playmill.cli.commands.training import config_flags
from playmill.envs.sources import find_game
from playmill.training.dump_config import as_command
from playmill.training.load_config import load_layers


@dataclass(frozen=True)
class MazeSettings:
    width: int = 5
    walls: bool = True
    reach: float | None = 2.0
    keys: tuple[str, ...] = ()
    prices: dict[str, float] = field(default_factory=dict)


def maze(settings: MazeSettings): ...


def make_env(
    seed: "Optional[str]" = None,  # noqa: UP045
    label="a",
    size=(1, 2),
    slippery=True,
    render: bool | str = False,
    depth=3,
    **others,
): ...


def parse(line, game=maze, positional="GAME"):
    command_line = CommandLine("train", positional, None, shlex.split(line))
    return command_line.parse(config_flags(), lambda name, on: find_game(game))


def constructor_arguments(line):
    return find_game(make_env).parameters.check(parse(f"env {line}", make_env)[1]["game_settings"])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("maze", {}),
        ("maze --seed 1 --total_timesteps=1e6", {"seed": 1, "total_timesteps": 1_000_000}),
        ("maze --gamma 0.5 --gamma -1e-3", {"gamma": -0.001}),
        ("maze --exp-name=-x --activation ReLU", {"exp_name": "-x", "activation": "relu"}),
        ("maze --target-kl none --value-hidden None", {"target_kl": None, "value_hidden": None}),
        ("--track maze --no-norm-adv", {"track": True, "norm_adv": False}),
        ("--norm-adv false maze --track=True", {"norm_adv": False, "track": True}),
        ("maze --no-norm-adv false --track --no-track", {"norm_adv": True, "track": False}),
        ("--hidden 8 4 maze --convolution", {"hidden": (8, 4), "convolution": ()}),
        ("maze --hidden 8 --hidden 4 --auxiliary a --auxiliary b c", {"hidden": (4,), "auxiliary": ("a", "b", "c")}),
        ("--reward-weights a=-2 maze", {"reward_weights": {"a": -2}}),
        ("maze --reward-weights a=1 --reward-weights b=2", {"reward_weights": {"a": 1, "b": 2}}),
        ("--game.width 7 maze --seed 2", {"seed": 2, "game_settings": {"width": 7}}),
        ("maze --game.no-walls --game.reach none", {"game_settings": {"walls": False, "reach": None}}),
        ("maze --game.walls false --game.keys a b", {"game_settings": {"walls": False, "keys": ("a", "b")}}),
    ],
)
def test_only_the_flags_that_were_given_have_values(line, expected):
    assert parse(line) == (["maze"], expected)


@pytest.mark.parametrize("game", [maze, make_env])
def test_several_positional_arguments_may_stand_between_flags(game):
    positionals, values = parse("a --game.width 5 b --track c", game, "RUN...")
    assert (sorted(positionals), values["game_settings"]) == (["a", "b", "c"], {"width": 5})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--seed 1", "GAME is missing"),
        ("maze extra", "Unexpected argument 'extra'"),
        ("maze --track no", "Unexpected argument 'no'"),
        ("--learning-rat 1 maze", "Did you mean '--learning-rate'"),
        ("maze --game.widht 3", "Did you mean '--game.width'"),
        ("maze --walls", "Did you mean '--game.walls'"),
        ("maze --lr 1", "Did you mean '--learning-rate'"),
        ("maze --seed", "--seed takes one value"),
        ("maze --gamma -1 --seed --track", "--seed takes one value"),
        ("maze --game.width", "--game.width takes one value"),
        ("maze --seed 1.5", "seed must be a whole number"),
        ("maze --game.width wide", "game.width must be a whole number"),
        ("maze --activation gelu", "one of tanh, relu, silu"),
    ],
)
def test_bad_flags_are_named(line, message, capsys):
    with pytest.raises(InputError, match=message):
        parse(line)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--game.seed 007 --game.label true", {"seed": "007", "label": "true"}),
        ("--game.label none --game.level None", {"label": None, "level": None}),
        ("--game.rate 1e-3 --game.low -1e6 --game.on False", {"rate": 0.001, "low": -1e6, "on": False}),
        ("--game.size '[3, 4]' --game.goal 1,2", {"size": (3, 4), "goal": (1, 2)}),
        ("--game.size 3 4 --game.N 5", {"size": (3, 4), "N": 5}),
        ("""--game.table '{"a": [true, null]}'""", {"table": {"a": [True, None]}}),
        ("""--game.path a,b.txt --game.map 0x8 --game.code '"7"'""", {"path": "a,b.txt", "map": "0x8", "code": "7"}),
        ("--game.no-slippery --game.fast", {"slippery": False, "fast": True}),
        ("--game.slippery FALSE --game.render human", {"slippery": False, "render": "human"}),
    ],
)
def test_a_constructors_arguments_are_literals_unless_declared_text(line, expected):
    assert repr(constructor_arguments(line)) == repr(expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--game.slippery no", "game.slippery must be true or false"),
        ("--game.depth", "--game.depth takes one value"),
        ("--game.no-depth", "--game.depth takes one value"),
        ("--game.size '[3, 4'", "not a valid Python or JSON literal"),
        ("--game.code '[print(1)]'", "not a valid Python or JSON literal"),
    ],
)
def test_a_constructor_never_gets_a_silently_wrong_argument(line, message):
    with pytest.raises(InputError, match=message):
        constructor_arguments(line)


def test_a_config_file_gives_a_constructor_false_and_none(tmp_path):
    (tmp_path / "env.toml").write_text('[game]\nslippery = "false"\ndepth = "none"\nlabel = "none"\nsize = [3, 4]')
    source = find_game(make_env)
    arguments = source.parameters.check(load_layers(source, "none", tmp_path / "env.toml").game)
    assert arguments == {"slippery": False, "depth": None, "label": "none", "size": (3, 4)}


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        (maze, {"walls": False, "reach": None, "width": -1, "keys": ("a", "b"), "prices": {"a": 1.0, "b": 2.0}}),
        (make_env, {"label": "-1", "size": (3, 4), "slippery": False, "depth": None, "table": {"a": [1]}}),
    ],
)
def test_a_printed_command_gives_its_settings_back(game, settings):
    training = {"norm_adv": False, "track": True, "hidden": (), "target_kl": None, "reward_weights": {"a": -1.0}}
    line = as_command("maze", training, settings, are_literals=game is make_env)
    flags = line.removeprefix("playmill train ").replace("--preset none", "")
    assert parse(flags, game)[1] == training | {"game_settings": settings}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_of_every_command_has_a_help_text(run, command, monkeypatch):
    shown = []
    monkeypatch.setattr("playmill.cli.tyro_parser.format_help", lambda usage, about, flags: shown.extend(flags) or "")
    assert run(command, "--help")[0] == 0
    assert shown
    assert [flag.name for flag in shown if not flag.help.endswith(".")] == []


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ("", r"playmill train GAME.*playmill poe2 COMMAND"),
        ("train --help", r"--total-timesteps INT.*--architecture STR.*PPO options.*--gae-lambda"),
        ("train cartpole --seed 3 -h", r"game options.*--game.max-steps.*--clip-coef FLOAT[^(]*\(default:\W+0.4\)"),
        ("train gym:Pendulum-v1 --help", r"--game.g VALUE.*--game.max-episode-steps VALUE[^(]*\(default: 200\)"),
        ("export --help", r"--out STR[^(]*\(required\)"),
        ("poe2", r"poe2 odds ITEM"),
        ("poe2 odds --help", r"--use STR"),
    ],
)
def test_help(run, arguments, pattern, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    status, printed, _ = run(*arguments.split())
    assert status == 0
    assert re.search(pattern, printed, re.DOTALL), printed


def test_help_lists_a_required_setting_of_the_game(run, tmp_path):
    (tmp_path / "sized.py").write_text(
        "from dataclasses import dataclass\n"
        "@dataclass(frozen=True)\n"
        "class Settings:\n"
        "    size: int\n"
        '    """Cells a side."""\n'
        "def sized(settings: Settings): ...\n"
    )
    assert re.search(r"--game.size INT\W+Cells a side. \(required\)", run("train", "sized.py:sized", "--help")[1])
