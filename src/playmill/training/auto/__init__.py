"""The settings that are chosen for each game, unless the user or a preset gives them.

    chooser.py       the order of the choices, and the facts that they share
    budget.py        how many steps a run will take, and what they cost
    random_play.py   a short record of random play
    player.py        which channel of a grid marks the player
    memory_test.py   whether the past predicts what the present does not
    network.py       the architecture `auto`
    recipe.py        PPO's settings
    world_model.py   the settings of a run with a world model

`benchmarks/suite.py` measures the result. Every choice is the same for all seeds.
"""
