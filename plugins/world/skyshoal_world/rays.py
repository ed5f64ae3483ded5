"""Exact geometry of points and straight lines among terrain and prisms.

The functions are kernels: see `skyshoal_common.compiled`. A line is a start and a step, and a place
on it is a share of that step, from 0 to 1. It is followed from cell to cell of each grid.
"""

from math import floor, inf, sqrt

from skyshoal_common.compiled import kernel
from skyshoal_world.shapes import Floats, Prisms, Terrain

Line = tuple[float, float, float, float, float, float]
Edges = tuple[float, float, float]
"""The rise and fall of `World.skyline` over a line's whole length, and its `nearest`."""

SKIN = 1e-6
"""Metres that a line must go into a solid to hit it. What rests on a surface is outside."""


@kernel
def grounds(terrain: Terrain, points: Floats, out: Floats) -> None:
    for row in range(len(points)):
        out[row] = _ground(terrain, points[row, 0], points[row, 1])


@kernel
def highest_prisms(prisms: Prisms, points: Floats, out: Floats) -> None:
    """The index of the highest prism over or under each point, or -1."""
    for row in range(len(points)):
        out[row] = _highest_prism(prisms, points[row, 0], points[row, 1], -inf)


@kernel
def first_hits(terrain: Terrain, prisms: Prisms, starts: Floats, ends: Floats, out: Floats) -> None:
    """The share at which each line first enters something solid, or infinity."""
    for row in range(len(starts)):
        line = _line(starts, ends, row)
        lowest = min(starts[row, 2], ends[row, 2])
        hit = inf
        if lowest < prisms.highest:
            hit = _first_prism(prisms, line)
        if lowest < terrain.highest - SKIN:
            hit = min(hit, _first_ground(terrain, line))
        out[row] = hit


@kernel
def skylines(terrain: Terrain, prisms: Prisms, starts: Floats, ends: Floats, out: Floats) -> None:
    """Fills a row of `out` for each line, as `World.skyline` describes."""
    for row in range(len(starts)):
        line = _line(starts, ends, row)
        length = max(sqrt(line[3] * line[3] + line[4] * line[4]), SKIN)
        edges, walls = _prisms_skyline(prisms, line)
        if terrain.highest > -inf:
            edges, deepest = _terrain_skyline(terrain, line, edges)
            walls = inf if deepest > SKIN else walls
        out[row, 0], out[row, 1] = edges[0] / length, edges[1] / length
        out[row, 2], out[row, 3] = walls, edges[2]


@kernel
def _line(starts: Floats, ends: Floats, row: int) -> Line:
    east, north, up = starts[row, 0], starts[row, 1], starts[row, 2]
    return east, north, up, ends[row, 0] - east, ends[row, 1] - north, ends[row, 2] - up


@kernel
def _enter(start: float, step: float, cells: int) -> tuple[int, float]:
    """Along one axis, in cells: the first cell, and the share at which the line leaves it.

    The cells -1 and `cells` are all that lies before and beyond the grid.
    """
    cell = floor(min(max(start, -1.0), float(cells)))
    return cell, _exit(start, step, cell, cells)


@kernel
def _exit(start: float, step: float, cell: int, cells: int) -> float:
    if step > 0.0 and cell < cells:
        return (cell + 1 - start) / step
    if step < 0.0 and cell >= 0:
        return (cell - start) / step
    return inf


Walk = tuple[int, int, float, float]
"""A cell's column and row, and the shares at which a line leaves each."""
Scaled = tuple[float, float, float, float, int, int]
"""A line's start and step in the cells of a grid, and the grid's columns and rows."""


@kernel
def _start_walk(
    line: Line, west: float, south: float, spacing: float, columns: int, rows: int
) -> tuple[Scaled, Walk]:
    x, y = (line[0] - west) / spacing, (line[1] - south) / spacing
    dx, dy = line[3] / spacing, line[4] / spacing
    column, column_exit = _enter(x, dx, columns)
    row, row_exit = _enter(y, dy, rows)
    return (x, y, dx, dy, columns, rows), (column, row, column_exit, row_exit)


@kernel
def _walk_on(scaled: Scaled, walk: Walk) -> Walk:
    x, y, dx, dy, columns, rows = scaled
    column, row, column_exit, row_exit = walk
    if column_exit < row_exit:
        column += 1 if dx > 0.0 else -1
        return column, row, _exit(x, dx, column, columns), row_exit
    row += 1 if dy > 0.0 else -1
    return column, row, column_exit, _exit(y, dy, row, rows)


@kernel
def _ground(terrain: Terrain, east: float, north: float) -> float:
    heights = terrain.heights
    rows, columns = heights.shape
    x = min(max((east - terrain.west) / terrain.spacing, 0.0), columns - 1.0)
    y = min(max((north - terrain.south) / terrain.spacing, 0.0), rows - 1.0)
    column, row = min(int(x), columns - 2), min(int(y), rows - 2)
    x, y = x - column, y - row
    near = heights[row, column] + (heights[row, column + 1] - heights[row, column]) * x
    far = heights[row + 1, column] + (heights[row + 1, column + 1] - heights[row + 1, column]) * x
    return float(near + (far - near) * y)


@kernel
def _depth(terrain: Terrain, line: Line, share: float) -> float:
    """How far the line is below the terrain there."""
    east, north, up = line[0] + line[3] * share, line[1] + line[4] * share, line[5] * share
    return _ground(terrain, east, north) - line[2] - up


@kernel
def _parabola(first: float, middle: float, last: float) -> tuple[float, float, float]:
    """Within a cell, depth is `first + slope * u + bend * u * u`. Also its highest `u` to 1."""
    bend = 2.0 * (first + last) - 4.0 * middle
    slope = last - first - bend
    return slope, bend, -slope / (2.0 * bend) if 0.0 < slope < -2.0 * bend else 1.0


@kernel
def _walk_terrain(terrain: Terrain, line: Line) -> tuple[Scaled, Walk]:
    rows, columns = terrain.heights.shape
    return _start_walk(line, terrain.west, terrain.south, terrain.spacing, columns - 1, rows - 1)


@kernel
def _first_ground(terrain: Terrain, line: Line) -> float:
    scaled, walk = _walk_terrain(terrain, line)
    entry, first = 0.0, _depth(terrain, line, 0.0) - SKIN
    if first > 0.0:
        return 0.0
    while entry < 1.0:
        leave = min(walk[2], walk[3], 1.0)
        middle = _depth(terrain, line, (entry + leave) / 2.0) - SKIN
        last = _depth(terrain, line, leave) - SKIN
        slope, bend, peak = _parabola(first, middle, last)
        if last > 0.0 or first + (slope + bend * peak) * peak > 0.0:
            divisor = slope + sqrt(max(slope * slope - 4.0 * bend * first, 0.0))
            return entry + (leave - entry) * (min(-2.0 * first / divisor, 1.0) if divisor else 0.0)
        entry, first, walk = leave, last, _walk_on(scaled, walk)
    return inf


@kernel
def _add_edge(edges: Edges, depth: float, share: float) -> Edges:
    if not 0.0 < share < 1.0:
        return edges
    rise, fall, nearest = edges
    nearest = max(nearest, depth / sqrt(share * (1.0 - share)))
    return max(rise, depth / share), max(fall, depth / (1.0 - share)), nearest


@kernel
def _terrain_skyline(terrain: Terrain, line: Line, edges: Edges) -> tuple[Edges, float]:
    """The edges with the terrain's added, and the line's greatest depth."""
    scaled, walk = _walk_terrain(terrain, line)
    entry, first = 0.0, _depth(terrain, line, 0.0)
    deepest = first
    while entry < 1.0:
        leave = min(walk[2], walk[3], 1.0)
        middle, last = _depth(terrain, line, (entry + leave) / 2.0), _depth(terrain, line, leave)
        slope, bend, peak = _parabola(first, middle, last)
        from_start = from_end = 1.0
        if bend < 0.0 and leave > entry:  # where a line from either end touches the parabola
            before, after = entry / (leave - entry), (1.0 - entry) / (leave - entry)
            from_start = sqrt(max(before * before + (first - slope * before) / bend, 0.0)) - before
            from_end = after - sqrt(max(after * after + (first + slope * after) / bend, 0.0))
        for place in (0.5, peak, 1.0, from_start, from_end):
            part = min(max(place, 0.0), 1.0)
            depth = first + (slope + bend * part) * part
            edges = _add_edge(edges, depth, leave - (leave - entry) * (1.0 - part))
            deepest = max(deepest, depth)
        entry, first, walk = leave, last, _walk_on(scaled, walk)
    return edges, deepest


@kernel
def _contains(prisms: Prisms, prism: int, east: float, north: float) -> bool:
    boxes, walls = prisms.boxes, prisms.walls
    if not (
        boxes[prism, 0] <= east <= boxes[prism, 2] and boxes[prism, 1] <= north <= boxes[prism, 3]
    ):
        return False
    inside = False
    for wall in range(prisms.first_walls[prism], prisms.first_walls[prism + 1]):
        if (walls[wall, 1] > north) != (walls[wall, 3] > north):
            along = (north - walls[wall, 1]) / (walls[wall, 3] - walls[wall, 1])
            if east < walls[wall, 0] + along * (walls[wall, 2] - walls[wall, 0]):
                inside = not inside
    return inside


@kernel
def _listings(prisms: Prisms, column: int, row: int) -> tuple[int, int]:
    if 0 <= column < prisms.columns and 0 <= row < prisms.rows:
        cell = row * prisms.columns + column
        return prisms.first_listed[cell], prisms.first_listed[cell + 1]
    return 0, 0


@kernel
def _highest_prism(prisms: Prisms, east: float, north: float, above: float) -> int:
    column, _ = _enter((east - prisms.west) / prisms.spacing, 0.0, prisms.columns)
    row, _ = _enter((north - prisms.south) / prisms.spacing, 0.0, prisms.rows)
    first, last = _listings(prisms, column, row)
    found = -1
    for listing in range(first, last):
        prism = prisms.listed[listing]
        if prisms.tops[prism] > above and _contains(prisms, prism, east, north):
            found, above = prism, prisms.tops[prism]
    return found


@kernel
def _crossing(walls: Floats, wall: int, line: Line) -> float:
    """The share at which the line crosses a wall, seen from above; -1 if it passes by."""
    east, north = walls[wall, 0] - line[0], walls[wall, 1] - line[1]
    next_east, next_north = walls[wall, 2] - line[0], walls[wall, 3] - line[1]
    side, next_side = line[3] * north - line[4] * east, line[3] * next_north - line[4] * next_east
    if (side > 0.0) == (next_side > 0.0):
        return -1.0
    return float((east * next_north - north * next_east) / (next_side - side))


@kernel
def _passes_by(boxes: Floats, prism: int, line: Line) -> bool:
    """Whether a prism's box lies wholly to one side of the line."""
    west, south = boxes[prism, 0] - line[0], boxes[prism, 1] - line[1]
    east, north = boxes[prism, 2] - line[0], boxes[prism, 3] - line[1]
    aside = abs(line[3] * (south + north) - line[4] * (west + east))
    return bool(aside > abs(line[3]) * (north - south) + abs(line[4]) * (east - west) + SKIN)


@kernel
def _walk_prisms(prisms: Prisms, line: Line) -> tuple[Scaled, Walk]:
    return _start_walk(line, prisms.west, prisms.south, prisms.spacing, prisms.columns, prisms.rows)


@kernel
def _first_prism(prisms: Prisms, line: Line) -> float:
    if _highest_prism(prisms, line[0], line[1], line[2] + SKIN) >= 0:
        return 0.0
    scaled, walk = _walk_prisms(prisms, line)
    entry, hit = 0.0, inf
    while entry < min(hit, 1.0):
        leave = min(walk[2], walk[3], 1.0)
        lowest = line[2] + line[5] * (entry if line[5] > 0.0 else leave)
        first, last = _listings(prisms, walk[0], walk[1])
        for listing in range(first, last):
            prism = prisms.listed[listing]
            top = prisms.tops[prism] - SKIN
            if top <= lowest or _passes_by(prisms.boxes, prism, line):
                continue
            for wall in range(prisms.first_walls[prism], prisms.first_walls[prism + 1]):
                share = _crossing(prisms.walls, wall, line)
                if 0.0 < share < min(hit, 1.0) and line[2] + line[5] * share < top:
                    hit = share
            if line[2] + line[5] < top <= line[2]:  # it may come down through the roof
                share = (top - line[2]) / line[5]
                east, north = line[0] + line[3] * share, line[1] + line[4] * share
                if share < hit and _contains(prisms, prism, east, north):
                    hit = share
        entry, walk = leave, _walk_on(scaled, walk)
    return hit


@kernel
def _prisms_skyline(prisms: Prisms, line: Line) -> tuple[Edges, float]:
    edges, crossed = (-inf, -inf, -inf), 0.0
    scaled, walk = _walk_prisms(prisms, line)
    entry = 0.0
    while entry < 1.0:
        leave = min(walk[2], walk[3], 1.0)
        first, last = _listings(prisms, walk[0], walk[1])
        for listing in range(first, last):
            prism = prisms.listed[listing]
            if _passes_by(prisms.boxes, prism, line):
                continue
            top = prisms.tops[prism]
            for wall in range(prisms.first_walls[prism], prisms.first_walls[prism + 1]):
                share = _crossing(prisms.walls, wall, line)
                if entry <= share < leave:  # so a prism in several cells counts once
                    depth = top - line[2] - line[5] * share
                    crossed += depth > SKIN
                    edges = _add_edge(edges, depth, share)
            if (line[2] < top - SKIN) != (line[2] + line[5] < top - SKIN):
                share = (top - SKIN - line[2]) / line[5]
                east, north = line[0] + line[3] * share, line[1] + line[4] * share
                if entry <= share < leave and _contains(prisms, prism, east, north):
                    crossed += 1.0
                    edges = _add_edge(edges, 0.0, share)
        entry, walk = leave, _walk_on(scaled, walk)
    return edges, crossed
