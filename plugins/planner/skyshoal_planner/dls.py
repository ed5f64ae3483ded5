"""The baseline: depth-limited search with backtracking, after Barrientos et al. (2011).

It follows a wavefront from the depot, farthest cell first, and takes no account of turns.
"""

from skyshoal_planner.legs import Legs

_MOST_BACKTRACKS = 20_000


def search(legs: Legs) -> list[int]:
    """The first tour found. If the backtracking runs out, dead ends are left by revisiting."""
    hops = legs.grid.hops(legs.cells[0])
    wave = [hops[cell] for cell in legs.cells]
    choices = [sorted(near, key=lambda cell: -wave[cell]) for near in legs.near]
    return _simple_tour(choices) or _with_revisits(legs, choices)


def _simple_tour(choices: list[list[int]]) -> list[int] | None:
    path, options, visited = [0], [iter(choices[0])], {0}

    def strands(left: int, head: int) -> bool:
        """Whether moving on leaves a cell that could no longer be both entered and left."""
        return any(
            sum(way not in visited or way in (0, head) for way in choices[cell]) < 2
            for cell in choices[left]
            if cell not in visited and cell != head
        )

    for _ in range(len(choices) + 2 * _MOST_BACKTRACKS):
        if len(path) == len(choices) and 0 in choices[path[-1]]:
            return path
        cell = next((c for c in options[-1] if c not in visited and not strands(path[-1], c)), None)
        if cell is not None:
            path.append(cell)
            visited.add(cell)
            options.append(iter(choices[cell]))
        elif len(path) == 1:
            break
        else:
            visited.remove(path.pop())
            options.pop()
    return None


def _with_revisits(legs: Legs, choices: list[list[int]]) -> list[int]:
    path, left = [0], set(range(1, len(choices)))
    while left:
        cell = next((cell for cell in choices[path[-1]] if cell in left), None)
        if cell is None:
            here = legs.cells[path[-1]]
            cell = min(left, key=lambda far: (legs.grid.beeline(here, legs.cells[far]), far))
        path.append(cell)
        left.remove(cell)
    return path
