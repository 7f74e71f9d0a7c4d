"""Each cell's list of entities. Its order decides which of them acts on the ninja first."""

from playmill import kit
from playmill.games.npp.world import HEIGHT, Body, Run, cell_x, cell_y


@kit.rule
def append(run: Run, cell: int, number: int) -> None:
    run.links[number], last = 0, run.heads[cell]
    if last == 0:
        run.heads[cell] = number
        return
    while run.links[last]:
        last = run.links[last]
    run.links[last] = number


@kit.rule
def unlink(run: Run, cell: int, number: int) -> None:
    before = run.heads[cell]
    if before == number:
        run.heads[cell] = run.links[number]
        return
    while run.links[before] != number:
        before = run.links[before]
    run.links[before] = run.links[number]


@kit.rule
def refile(run: Run, body: Body, number: int) -> None:
    cell = cell_x(body.x) * HEIGHT + cell_y(body.y)
    if cell != body.cell:
        unlink(run, body.cell, number)
        append(run, cell, number)
        body.cell = cell
