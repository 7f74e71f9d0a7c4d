"""The spatial index: each cell has a linked list of its entities, whose order decides which acts on the ninja first."""

from playmill import kit
from playmill.games.npp.grid import cell_index
from playmill.games.npp.state import ActorBody, NppState


@kit.rule
def append_to_cell(state: NppState, cell: int, entity_id: int) -> None:
    state.links[entity_id] = 0
    last = state.heads[cell]
    if last == 0:
        state.heads[cell] = entity_id
        return
    while state.links[last]:
        last = state.links[last]
    state.links[last] = entity_id


@kit.rule
def remove_from_cell(state: NppState, cell: int, entity_id: int) -> None:
    previous = state.heads[cell]
    if previous == entity_id:
        state.heads[cell] = state.links[entity_id]
        return
    while state.links[previous] != entity_id:
        previous = state.links[previous]
    state.links[previous] = state.links[entity_id]


@kit.rule
def update_cell(state: NppState, body: ActorBody, entity_id: int) -> None:
    """Move an actor that has entered another cell to the end of that cell's list."""
    cell = cell_index(body.x, body.y)
    if cell != body.cell:
        remove_from_cell(state, body.cell, entity_id)
        append_to_cell(state, cell, entity_id)
        body.cell = cell
