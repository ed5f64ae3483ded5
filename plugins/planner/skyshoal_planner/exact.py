"""The tour as an integer program, on CP-SAT."""

import importlib.util
import time
from itertools import combinations, pairwise
from typing import Any

from skyshoal import ScenarioError
from skyshoal.hooks import Finding
from skyshoal_planner.legs import Legs

_SCALE = 10_000
_REMEDY = "pip install ortools"


def check() -> Finding:
    found = importlib.util.find_spec("ortools") is not None
    return Finding(found, "OR-Tools is installed" if found else "OR-Tools is absent", _REMEDY)


def solve(
    legs: Legs, known: list[int], seconds: float, seed: int
) -> tuple[list[int], float | None]:
    """The best tour found, starting from a `known` one, and a lower bound in kJ.

    The bound holds for tours that visit each cell once. Where none is found, the legs on which
    `known` revisits cells join the model, and no bound is claimed.
    """
    if not check().ok:
        raise ScenarioError(f"--method exact needs OR-Tools. {_REMEDY}")
    if len(known) < 4:
        return known, None
    near = [set(cells) for cells in legs.near]
    detours = [(a, b) for a, b in pairwise([*known, known[0]]) if b not in near[a]]
    started = time.monotonic()
    order, bound = _solve(legs, near, known, seconds / (2 if detours else 1), seed)
    if order or not detours:
        return min([known] * (not detours) + [order or known], key=legs.total), bound
    for one, other in detours:
        near[one].add(other)
        near[other].add(one)
    order, _ = _solve(legs, near, known, max(seconds - (time.monotonic() - started), 0.01), seed)
    return min(order or known, known, key=legs.total), None


def _solve(
    legs: Legs, near: list[set[int]], known: list[int], seconds: float, seed: int
) -> tuple[list[int], float]:
    from ortools.sat.python import cp_model

    if any(len(cells) < 2 for cells in near):
        return [], 0.0
    ring = set(pairwise([*known, known[0]]))
    model: Any = cp_model.CpModel()
    arcs = {(a, b): model.new_bool_var("") for a, cells in enumerate(near) for b in sorted(cells)}
    model.add_circuit([(a, b, used) for (a, b), used in arcs.items()])
    terms = [(legs.cost[a][b], used) for (a, b), used in arcs.items()]
    for arc, used in arcs.items():
        model.add_hint(used, arc in ring)
    for at, cells in enumerate(near):
        # A cell picks one pair of neighbours, which carries the cost of the turn between them.
        pairs = {pair: model.new_bool_var("") for pair in combinations(sorted(cells), 2)}
        model.add_exactly_one(pairs.values())
        for (a, b), used in pairs.items():
            terms.append((legs.turn(a, at, b), used))
            model.add_hint(used, {(a, at), (at, b)} <= ring or {(b, at), (at, a)} <= ring)
        for cell in sorted(cells):
            touching = [used for pair, used in pairs.items() if cell in pair]
            model.add(sum(touching) == arcs[at, cell] + arcs[cell, at])
    model.minimize(sum(int(cost * _SCALE + 1e-6) * used for cost, used in terms))
    solver: Any = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = 1  # more would make the result depend on timing
    solver.parameters.linearization_level = 2
    solver.parameters.random_seed = seed % 2**31
    order = []
    if solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        after = {a: b for (a, b), used in arcs.items() if solver.value(used)}
        order.append(0)
        while len(order) < len(known):
            order.append(after[order[-1]])
    return order, max(solver.best_objective_bound / _SCALE, 0.0)
