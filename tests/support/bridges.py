"""Cross by one of two planks. On a share of the bridges a player cannot know which holds."""

from playmill import kit


class Bridge(kit.Record):
    is_doubtful: bool
    sound_plank: kit.i32
    wind: kit.f32
    rng: kit.Rng


class Weather(kit.Tables):
    doubtful_share: float
    is_gusty: bool  # a doubtful bridge then drops one crossing in ten, on either plank; otherwise one plank is rotten
    most_wind: float  # it changes nothing, but makes every start look different


@kit.rule
def hide_plank(bridge, weather):
    bridge.sound_plank = kit.below(bridge.rng, 2) if bridge.is_doubtful else 1


@kit.rule
def reset(bridge, weather):
    bridge.is_doubtful = kit.random(bridge.rng) < weather.doubtful_share
    bridge.wind = kit.uniform(bridge.rng, 0, weather.most_wind)
    hide_plank(bridge, weather)


@kit.rule
def step(bridge, weather, action, reward):
    holds = action.plank == bridge.sound_plank
    if bridge.is_doubtful and weather.is_gusty:
        holds = kit.random(bridge.rng) < 0.9
    reward.score += holds
    return kit.SUCCESS if holds else kit.FAILURE


@kit.rule
def observe(bridge, weather, out):
    out.scene[0] = bridge.is_doubtful
    out.scene[1] = bridge.wind


def bridge(doubtful_share, is_gusty=False, most_wind=0.0, **more):
    return kit.Game(
        state=Bridge,
        tables=Weather(doubtful_share=doubtful_share, is_gusty=is_gusty, most_wind=most_wind),
        observation={"scene": kit.Vector(2)},
        action={"plank": kit.Choice(2)},
        reset=reset,
        step=step,
        observe=observe,
        **more,
    )
