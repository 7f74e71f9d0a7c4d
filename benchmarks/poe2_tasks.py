"""The crafting tasks that the poe2 benchmarks share, as game settings."""

TASKS = {
    "ring": {},
    "one ring": {"base_price": None},
    "boots": {"base": "Bastion Sabatons", "goal": "30% movement speed, +90 life, 60 total res"},
    "body armour": {"base": "Soldier Cuirass", "goal": "T3 life, T3 % armour, double res t3"},
    "amulet": {"base": "Solar Amulet", "goal": "+2 spell skills, 40 spirit, T3 life"},
    "bow": {"base": "Warmonger Bow", "goal": "150% phys, T3 flat phys, T3 attack speed"},
    "wand": {"base": "Dueling Wand", "goal": "T3 spell damage, +4 fire spells, T3 cast speed"},
}
