"""How the ranks of a team share a run: its games, its settings, its checkpoint, and the leader's orders."""

import contextlib
import enum
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote
from playmill.nn.model import require_torch
from playmill.runs.checkpoint import Checkpoint, read_checkpoint
from playmill.runs.folder import LATEST, RunFolder
from playmill.runs.stored_game import StoredGame
from playmill.training.config import NON_LEARNING_SETTINGS, Config
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup, is_launched
from playmill.utils.files import files_in
from playmill.utils.settings import flag_name, plain_values


class Order(enum.IntEnum):
    """What the leader is about to do, and the others must join in."""

    CALIBRATE = 1
    ITERATE = 2
    CAPTURE = 3
    END = 4
    RESTART = 5


def assemble() -> ProcessGroup:
    if not is_launched():
        return SINGLE_PROCESS
    require_torch("Training in several processes")
    from playmill.backends.torch.distributed import TorchProcessGroup  # PyTorch is optional, and slow to import

    return TorchProcessGroup()


def own_games(game: EnvSpec, config: Config, group: ProcessGroup) -> slice:
    """`num_envs` counts the games of all ranks, so a run means the same whatever their number."""
    unit = game.round_num_envs(1)
    bounds = [unit * (config.num_envs // unit * rank // group.world_size) for rank in range(group.world_size)] + [
        config.num_envs
    ]
    if group.world_size > 1 and not all(0 < b - a == game.round_num_envs(b - a) for a, b in itertools.pairwise(bounds)):
        raise InputError(
            f"{config.num_envs} games side by side cannot be dealt to {group.world_size} ranks. "
            "Raise num-envs, or start fewer ranks."
        )
    return slice(bounds[group.rank], bounds[group.rank + 1])


def check_agreement(group: ProcessGroup, game: StoredGame, config: Config, parameters: int) -> None:
    if group.world_size > 1 and ":" in config.device:
        raise InputError("Each rank takes the GPU of its local rank. Use --device cuda.")
    ours = {flag_name(name): value for name, value in plain_values(config).items() if name not in NON_LEARNING_SETTINGS}
    # Paths differ between machines, so code goes by its last name and a file by its checksum.
    ours |= {"architecture": config.architecture.rpartition(":")[2], "learner": config.learner_name}
    ours |= {"game": [game.name.rpartition(":")[2], game.version], "number of parameters": parameters}
    ours |= {f"game.{flag_name(name)}": value for name, value in (game.settings | game.literals | game.files).items()}
    told: list[dict[str, Any]] = group.all_gather(ours)
    for rank, theirs in enumerate(told):
        for name in sorted(theirs.keys() | told[0].keys()):
            if theirs.get(name) != told[0].get(name):
                raise InputError(
                    f"The ranks disagree on {name}: rank 0 has {quote(told[0].get(name))}, and rank {rank} has "
                    f"{quote(theirs.get(name))}. Give all the same command and files."
                )


@contextlib.contextmanager
def leaders_checkpoint(group: ProcessGroup, folder: RunFolder) -> Iterator[tuple[RunFolder, Checkpoint]]:
    """Only the leader needs the run's folder. The others get a passing copy of what resuming reads."""

    def hand_out(path: Path) -> None:
        content = group.all_gather_bytes(path.read_bytes() if group.is_rank_zero and path.is_file() else b"")[0]
        if content and not group.is_rank_zero:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    with contextlib.ExitStack() as stack:
        if group.is_rank_zero:
            stack.enter_context(folder.locked())
            checkpoint = read_checkpoint(folder.checkpoint_path(LATEST))
        else:
            folder = RunFolder(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        if group.world_size > 1:
            hand_out(folder.checkpoint_path(LATEST))
            checkpoint = read_checkpoint(folder.checkpoint_path(LATEST))
            for setting in filter(str.isidentifier, checkpoint.game.files):
                hand_out(copy := checkpoint.game.copy_of(setting, folder.path))
                for name in group.all_gather([each.name for each in files_in(copy)] if copy.is_dir() else [])[0]:
                    hand_out(copy / Path(name).name)
        yield folder, checkpoint
