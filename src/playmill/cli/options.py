"""Each command's own flags. Their docstrings are its --help."""

from dataclasses import dataclass

from playmill.envs.vec_env import DEFAULT_ENV_TIMEOUT


@dataclass(frozen=True)
class DebugFlags:
    debug: bool = False
    """For pdb: run rules as plain Python, or a Python env in this process and with no time limit."""


@dataclass(frozen=True)
class EnvFlags:
    workers: int | None = None
    """Processes that step a Python env; 0 steps it in this one. The result does not depend on it."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """Seconds that a Python env may take to start, reset or step before it counts as hung."""


@dataclass(frozen=True)
class ModuleFlags:
    architecture: str | None = None
    """FILE.py:NAME, if the policy's network is your own: a checkpoint never runs code by itself."""


@dataclass(frozen=True)
class ExportFlags(ModuleFlags):
    out: str | None = None
    """The file to write, whose name ends in .onnx."""


@dataclass(frozen=True)
class TrainFlags(DebugFlags):
    out: str | None = None
    """The run's folder, which must be new or empty. By default, a new one under runs/."""
    preset: str = "default"
    """One of the game's presets, or "none"."""
    config: str | None = None
    """A TOML file of settings, applied after the preset and before the flags."""
    seeds: int | None = None
    """Train this many runs, counting up from --seed, each in a folder seed-N inside --out."""


@dataclass(frozen=True)
class ResumeFlags(DebugFlags, ModuleFlags):
    total_timesteps: int | None = None
    """A new limit, counted from the run's very start. Schedules stretch to it."""
    minutes: float | None = None
    """A new limit on the training time, counted likewise."""
    learning_rate: float | None = None
    """Another step size than the run's, as at its very start."""
    ent_coef: float | None = None
    """Another entropy bonus than the run's. In a changed game, a higher one makes a settled policy explore again."""
    threads: int | None = None
    """Another thread count than the run's. It changes how sums round, and so the weights."""
    workers: int | None = None
    """Another number of workers than the run's."""
    env_timeout: float | None = None
    """Another time limit for a Python env than the run's."""
    track: bool = False
    """Start sending the metrics to Weights & Biases, or with --no-track stop. By default, as the run did."""
    on: str | None = None
    """The game, if it is not an installed one: a checkpoint never runs code by itself. It may be a changed one."""


@dataclass(frozen=True)
class SearchFlags:
    search: bool = False
    """Before each step, try the likeliest actions in copies of the game whose hidden state is redrawn."""
    search_steps: int | None = None
    """About how many steps those copies take for each decision. By default, as the game says."""
    search_depth: int | None = None
    """How many steps each looks ahead, before the critic judges. By default, as the game says."""


@dataclass(frozen=True)
class EvalFlags(SearchFlags, DebugFlags, EnvFlags, ModuleFlags):
    on: str | None = None
    """The game to play, if not the installed one that the policy was trained on."""
    episodes: int = 1000
    """How many episodes to play."""
    seed: int = 1
    """Picks the episodes. No seed gives episodes that training saw."""
    sample: bool = False
    """Sample actions as in training, where the default is the greedy action."""
    max_steps: int | None = None
    """Stop an episode here and report it as capped. By default, the game's own limit, or else at least 10,000."""
    num_envs: int | None = None
    """Games played side by side. The result does not depend on it. By default, no more Python envs than the run had."""
    threads: int | None = None
    """By default, one for each core. The result does not depend on it."""


@dataclass(frozen=True)
class AuditFlags(EnvFlags, ModuleFlags):
    on: str | None = None
    """The game to play, if not the installed one that the policy was trained on."""
    episodes: int | None = None
    """How many episodes each player plays. By default 256, or fewer if they are very long."""
    seed: int = 1
    """Picks the episodes. They are those that eval plays with this seed."""
    max_steps: int | None = None
    """Stop an episode here. By default, the game's own limit up to 5,000, or else 2,000, or as long as training saw."""
    gamma: float | None = None
    """The discount to judge by. By default, that of the policy's training, or else of the game's preset."""
    reward_weights: dict[str, float] | None = None
    """Other weights for reward channels than those of training, as in --reward-weights time=0."""
    num_envs: int | None = None
    """The most copies of a Python env to open at once. By default, no more than the run had."""
    threads: int | None = None
    """By default, one for each core. The result does not depend on it."""
    replay: str | None = None
    """Print one episode step by step, and not the findings: PLAYER:NUMBER, as a finding names it."""


@dataclass(frozen=True)
class WatchFlags(SearchFlags, ModuleFlags):
    on: str | None = None
    """The game to play, if not the installed one that the policy was trained on."""
    video: str | None = None
    """Write this .mp4 or .gif file, and open no window."""
    seconds: float | None = None
    """Stop after this long. A video stops after 20 s, unless this or --episodes says otherwise."""
    episodes: int | None = None
    """Stop after this many episodes."""
    seed: int = 1
    """Picks the episodes. They are those that eval and audit play with this seed."""
    first_episode: int = 1
    """Start at this one of them."""
    sample: bool = False
    """Sample actions as in training, where the default is the greedy action."""
    speed: float = 1.0
    """A multiple of the game's own pace."""
    width: int | None = None
    """Of a video, in pixels: 1,280 for MP4 and 640 for GIF."""


@dataclass(frozen=True)
class PlayFlags(ModuleFlags):
    policy: str | None = None
    """A run folder or checkpoint to play against, in place of the agent that ships with the game."""
    seed: str | None = None
    """A number, or for a game in the terminal its own kind of seed. By default, each game is new."""


@dataclass(frozen=True)
class BenchFlags(EnvFlags):
    num_envs: int | None = None
    """Games played side by side. By default 1,024, or fewer of a slow Python env."""
    threads: int | None = None
    """By default, one for each core."""
    seconds: float = 2.0
    """How long to measure."""


@dataclass(frozen=True)
class CheckFlags(DebugFlags):
    seed: int = 1
    """Picks the episodes."""
    seconds: float = 3.0
    """About how long to play. Longer finds rarer faults."""
    num_envs: int | None = None
    """The most copies of a Python env to open at once."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """Seconds that the game may take to answer before it counts as hung."""


@dataclass(frozen=True)
class NewFlags:
    gymnasium: bool = False
    """Write a plain Gymnasium env, and not a compiled game."""
