"""Resolving a run's settings.

Those that the user did not give are adjusted, and reported. Those that the user gave have an effect or are refused.
"""

import dataclasses

import pytest

import zoo
from playmill import InputError
from playmill.cli.command_line import CommandLine
from playmill.cli.commands.training import config_flags
from playmill.cli.main import main
from playmill.envs.sources import find_game
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.training.dump_config import minimal_settings
from playmill.training.load_config import LayeredSettings, load_layers_with_overrides
from playmill.training.resolve import resolve_config
from playmill.utils.settings import build_settings, flag_name
from support import finish, trainer_for
from support.locks import lock

LEVELS = {"levels": "walk", "level_count": 4}


def settings_of(flags):
    """Return the training settings that a string of flags gives."""
    return CommandLine("train", "", None, flags.split()).parse(config_flags())[1]


def resolved(game, flags="", preset="default", config=None, **game_settings):
    """Resolve the settings of a run. `preset` is a preset's name, or its training settings."""
    source = find_game(game)
    settings = settings_of(flags)
    preset = ({"auto_settings": False} | preset, {}) if isinstance(preset, dict) else preset
    layers, _ = load_layers_with_overrides(source, preset, config, settings, game_settings)
    return resolve_config(layers, source.build(layers.game).spec, strict=True)


@pytest.mark.parametrize(
    ("preset", "flags", "expected"),
    [
        ("default", "--num-envs 1 --num-steps 4", {"num_minibatches": 1}),
        ("default", "--num-envs 1 --num-steps 1", {"num_minibatches": 1, "norm_adv": False}),
        ("default", "--num-envs 2 --num-minibatches 256", {"num_steps": 128}),
        ("default", "--num-steps 2 --num-minibatches 256", {"num_envs": 128}),
        ("default", "--fusion attention --encoder-width 30", {"attention_heads": 2}),
        ("default", "--architecture attention --attention-heads 3", {"encoder_width": 33}),
        ("default", "--architecture baseline --value-hidden 8", {"sharing": "none"}),
        ("default", "--memory gru --memory-span 100", {"num_steps": 100}),
        ("default", "--ent-decay 1", {"ent_coef": 0.01}),
        ("default", "--residual", {"hidden": (64, 64)}),
        ({"accumulation": 2}, "--learner fused", {"accumulation": 1}),
        ({"sharing": "all"}, "--value-hidden 8", {"sharing": "none"}),
        ({"architecture": "shared"}, "--value-hidden 8", {"sharing": "none", "architecture": "mlp"}),
        ({"architecture": "shared"}, "--sharing none", {"architecture": "mlp"}),
        ({"update_epochs": 1}, "--recompute-advantages", {"update_epochs": 4}),
        ({"learner": "fused"}, "--accumulation 2", {"learner": "auto"}),
        ({"device": "cuda"}, "--learner fused", {"device": "auto"}),
        ({"minutes": 1}, "--minutes none", {"total_timesteps": Config.total_timesteps}),
        ({"pca": 2}, "--architecture net.py:Net", {"pca": None}),
        ({"pca": 9, "auxiliary": ["fuel"], "focus": 0.5}, "", {"pca": None, "auxiliary": (), "focus": 0}),
        ({"reward_weights": {"fuel": 2}, "demonstrations": "replays"}, "", {"reward_weights": {}}),
    ],
)
def test_settings_that_the_user_did_not_give_are_adjusted(preset, flags, expected):
    config, choices, _ = resolved("cartpole", flags, preset)
    given = settings_of(flags)
    assert {name: getattr(config, name) for name in expected | given} == expected | given
    assert choices[-1].startswith("Changed to fit")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "focus", "starts"),
    [("", 0.5625, 0.25), ("--demonstration-starts 0.5", 0.375, 0.5), ("--focus 0.875", 0.875, 0.03125)],
)
def test_focus_and_demonstration_starts_make_room_for_one_another(flags, focus, starts):
    config = resolved("npp", f"--demonstrations replays {flags}", {"focus": 0.75}, **LEVELS).config
    assert (config.focus, config.demonstration_starts) == (focus, starts)


@pytest.mark.slow
def test_a_preset_is_adjusted_to_the_games_settings():
    assert resolved("balatro", layout="classic").config.demonstrations == "none"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--num-envs 1 --num-steps 2 --num-minibatches 3", "only num-envs × num-steps = 2"),
        ("--sharing all --value-hidden 8", "separate value network"),
        ("--accumulation 2 --learner fused", "use --learner torch"),
        ("--encoder-width 30 --attention-heads 4", "must divide"),
        ("--reward-weights fuel=2", "no reward channel"),
    ],
)
def test_the_users_own_contradictions_are_refused(flags, words):
    with pytest.raises(InputError, match=words):
        resolved("cartpole", flags)


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("--memory-size 64", "--memory gru"),
        ("--memory-size 128", "--memory gru"),
        ("--memory-span 64 --memory gru --num-steps 16", "--num-steps"),
        ("--eval-episodes 5", "--eval-freq"),
        ("--wandb-project-name mine", "--track"),
        ("--workers 2", "--threads"),
        ("--env-timeout 5", "Python env"),
        ("--curriculum", "stages"),
        ("--ent-decay 1 --ent-coef 0", "--ent-coef"),
        ("--recompute-advantages --update-epochs 1", "--update-epochs"),
        ("--target-kl 0.01 --update-epochs 1 --num-minibatches 1", "--num-minibatches"),
        ("--activation relu --architecture net.py:Net", "--hidden"),
        ("--embedding 4 --architecture net.py:Net", "your module"),
        ("--sharing none --architecture shared", "--architecture mlp"),
        ("--precision bfloat16 --hidden 16 16", "wider"),
    ],
)
def test_a_setting_without_effect_is_refused_with_the_remedy(flags, remedy):
    with pytest.raises(InputError, match=f"{flags.split()[0][2:]} has no effect .*{remedy}"):
        resolved("cartpole", flags)


# A value other than the default for each setting that affects learning. The test's game has only ids and choices.
OTHER_VALUES = settings_of("""
    --total-timesteps 2048 --seed 2 --num-envs 32 --num-steps 4 --num-minibatches 3 --update-epochs 3 --accumulation 2
    --relative-values
    --learning-rate 0.02 --no-anneal-lr --gamma 0.5 --gae-lambda 0.5 --recompute-advantages --clip-coef 1e-3
    --clip-coef-vf 1e-3 --ent-coef 0.5 --ent-decay 1 --vf-coef 2 --aux-coef 1 --max-grad-norm 1e-3 --target-kl 1e-9
    --weight-decay 0.5 --no-norm-adv --curiosity 1 --risk 5 --earlier-share 0.5 --initial-std 2
    --demonstrations scripted --demonstration-count 3 --imitation-steps 5 --demonstration-starts 0.5
    --architecture shared --hidden 8 --value-hidden 8 --activation relu --sharing encoders --residual --layer-norm
    --dropout 0.5 --embedding 2 --convolution 2 --center-channel 1 --set-layers 1 --graph-layers 1
    --set-encoder pooling --graph convolution --fusion attention
    --encoder-width 8 --attention-heads 2 --frames 2 --memory gru --memory-size 4 --memory-span 2 --dueling
    --quantiles 3 --auxiliary death --time-gate clock --optimizer muon --lr-schedule cosine --max-kl 1e-9
    --initial-gamma 0.5 --barrier-coef 0.5 --final-ent-coef 0.5 --pool-share 0.5 --pool-size 2 --optimism 1
    --opening-moves 2 --epsilon 0.5 --final-std 0.5 --short-episodes --fit-gamma --imagined-steps 5 --imagined-envs 5
    --horizon 5 --model-members 3 --model-hidden 8 --model-components 2 --model-updates 5
""")
# These always have an effect, or need something that the game lacks and are refused by the code that uses them.
NOT_TRIED = {"minutes", "norm_obs", "norm_reward", "reward_weights", "curriculum", "pointers", "pca", "precision"}
NOT_TRIED |= {"focus", "learner", "init_from", "opponent", "simulations", "world_model", "exploring_starts"}


@pytest.mark.slow
def test_each_setting_is_refused_exactly_if_it_leaves_the_weights_as_they_are():
    names = {field.name for field in dataclasses.fields(Config)}
    assert names - NON_LEARNING_SETTINGS - NOT_TRIED == OTHER_VALUES.keys(), "Add the new setting to one of these."
    game = lock()
    spec = find_game(game).build({}).spec
    baseline = {"total_timesteps": 1536, "num_minibatches": 2, "update_epochs": 2, "imitation_steps": 0}
    baseline["auto_settings"] = False

    def digest(**settings):
        return finish(trainer_for(game, **baseline | settings)).digest()

    baseline_digest = digest()
    for name, value in OTHER_VALUES.items():
        layers = LayeredSettings({"num_envs": 64, "num_steps": 8, "hidden": (16,), **baseline}).add({name: value}, {})
        if digest(**{name: value}) == baseline_digest:
            with pytest.raises(InputError, match=f"{flag_name(name)} has no effect"):
                resolve_config(layers, spec, strict=True)
        else:
            resolve_config(layers, spec, strict=True)


def test_a_limit_of_none_in_a_config_file_leaves_the_presets_other_limit(tmp_path):
    (tmp_path / "mine.toml").write_text('minutes = "none"')
    assert (
        resolved("cartpole", preset={"total_timesteps": 5}, config=tmp_path / "mine.toml").config.total_timesteps == 5
    )


def test_values_that_turn_something_off_are_accepted():
    flags = "--workers 0 --no-curriculum --focus 0 --demonstration-starts 0 --embedding 0 --accumulation 1"
    assert resolved("cartpole", flags).config.learner_name == "fused"


def test_a_config_file_may_restate_defaults_and_a_sweeps_is_taken_as_it_is(tmp_path):
    (tmp_path / "full.toml").write_text("memory-size = 128\ndemonstration-count = 1000")
    resolved("cartpole", config=tmp_path / "full.toml")
    for name in ("mine.toml", "best.toml"):
        (tmp_path / name).write_text("demonstration-count = 5")
    resolved("cartpole", config=tmp_path / "best.toml")
    with pytest.raises(InputError, match="demonstration-count has no effect"):
        resolved("cartpole", config=tmp_path / "mine.toml")


def test_the_command_that_repeats_a_run_holds_nothing_that_is_refused():
    config = build_settings(Config, {"demonstration_count": 800, "earlier_share": 0.5, "gamma": 0.9})
    settings = minimal_settings(config, False, LayeredSettings, game=find_game("cartpole").build({}).spec)
    assert settings == {"auto_settings": False, "gamma": 0.9}


def test_more_envs_of_an_object_that_cannot_be_copied_are_refused():
    env = zoo.Coin()
    env.handle = (step for step in ())
    assert resolved(env, "--eval-freq 100 --total-timesteps 8000").config.num_envs == 1
    with pytest.raises(InputError, match="num-envs has no effect"):
        resolved(env, "--num-envs 4")


def test_the_start_up_lines_show_what_was_chosen(tmp_path, capsys):
    flags = "--architecture baseline --gamma 0.9 --total-timesteps 1 --num-envs 1 --num-steps 4 --final-episodes 0"
    assert main(["train", "cartpole", "--out", str(tmp_path), *flags.split()]) == 0
    lines = dict(line.partition(": ")[::2] for line in capsys.readouterr().err.splitlines())
    chosen = "learning-rate 0.0005, hidden 256 256 128, activation relu, sharing all."
    assert lines["From the architecture baseline"] == chosen
    assert "clip-coef 0.4" in lines["From the preset"]
    assert "gamma" not in lines["From the preset"]
    assert lines["Changed to fit the game and your settings"] == "num-minibatches 1."
    assert main(["train", "cartpole", "--out", str(tmp_path / "other"), "--memory-size", "64"]) == 2
