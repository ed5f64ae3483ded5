"""The keys that say how signals travel, and the loss that follows, for every radio backend."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import attrs
import numpy as np

from skyshoal import BackendError, ScenarioError
from skyshoal.backend import REQUIRED, SettingError, World, setting
from skyshoal.errors import suggest
from skyshoal.hooks import resolve
from skyshoal.scenario import NetworkSpec, Plan, UserCode
from skyshoal_common.diffraction import obstruction_db
from skyshoal_common.pathloss import path_loss_db, reach
from skyshoal_common.paths import Floats, Ids, Paths

_MOST_DEVIATIONS = 4.0
_MOST_LOSS_DB = 500.0
"""Nothing is heard through this, and it is finite, which the emulators need."""


@attrs.frozen
class Shadowing:
    deviation_db: float = setting(REQUIRED, "Its standard deviation.", least=0, most=50)
    distance: float = setting(
        50.0, "Metres that an end must move for the correlation to fall to 1/e.", least=0.01
    )


@attrs.frozen
class PropagationSettings:
    propagation: str | None = setting(
        None,
        "friis, log_distance, three_log_distance, two_ray, two_ray_phase, 3gpp_rma_av, "
        "3gpp_uma_av, 3gpp_umi_av, or file.py:function. Default: the backend's own.",
    )
    correlated_shadowing: Shadowing | None = setting(
        None, "Log-normal shadowing that belongs to the places of a link's ends."
    )
    obstruction: bool = setting(True, "Whether the world's terrain and buildings are in the way.")
    wall_loss_db: float = setting(
        15.0, "For each wall or roof that a signal passes through.", least=0, most=_MOST_LOSS_DB
    )

    def is_obstructed(self, world: World) -> bool:
        return self.obstruction and not world.empty

    def is_plain(self, world: World) -> bool:
        """Whether there is nothing to add to what the model gives."""
        return not (self.correlated_shadowing or self.is_obstructed(world))


class Propagation:
    """The loss between radios, before fading. Without `propagation` it is log-distance."""

    def __init__(
        self, settings: PropagationSettings, world: World, frequency: float, exponent: float | None
    ) -> None:
        self._settings, self._frequency = settings, frequency
        self._obstructed = settings.is_obstructed(world)
        self._world = world if settings.obstruction else _Unobstructed(world)
        self._name = name = settings.propagation or "log_distance"
        self._exponent = exponent or (3.0 if settings.propagation == "log_distance" else 2.0)
        self._running: AbstractContextManager[None] = nullcontext()
        self._function: Callable[[Paths], Any]
        self.reference = name
        """The name under which a run's folder stores it."""
        offered = world.plan.registry.offered("propagation_models")
        if ":" in name:
            code = _user_code(name, world.plan)
            self._function, self._running, self.reference = code.value, code.modules, code.reference
            self._model_gain_db, self._counts_buildings = np.inf, False
        elif name in offered:
            model = offered[name]
            self._function = resolve(model.function)
            self._model_gain_db, self._counts_buildings = model.gain_db, model.counts_buildings
        else:
            remedy = f'For your own, write "file.py:function". {suggest(name, offered)}'
            raise SettingError("propagation", f"no model {name!r}. {remedy}")

    @property
    def most_gain_db(self) -> float:
        """The most by which a path loses less than `reach` assumes. It may be infinite."""
        shadowing = self._settings.correlated_shadowing
        return self._model_gain_db + (_MOST_DEVIATIONS * shadowing.deviation_db if shadowing else 0)

    def reach(self, loss_db: Any) -> Any:
        """The distance with that loss: in free space, unless the model is log-distance."""
        exponent = self._exponent if self._name == "log_distance" else 2.0
        return reach(loss_db, self._frequency, exponent)

    def warm_up(self) -> None:
        """For a backend on the wall clock. A world compiles its loops once it is asked enough, and
        the pause must not fall within the run."""
        if self._obstructed:
            points = np.zeros((10_000, 3))
            self._world.skyline(points, points)
            self._world.blocked(points, points)
            self._world.surface(points)

    def loss_db(self, senders: Ids, receivers: Ids, starts: Floats, ends: Floats) -> Floats:
        """The arguments have an entry, or a row, for each path."""
        return self._loss_db(self._paths(senders, receivers, starts, ends))

    def excess_db(self, senders: Ids, receivers: Ids, starts: Floats, ends: Floats) -> Floats:
        """The loss beyond that of free space."""
        paths = self._paths(senders, receivers, starts, ends)
        return np.asarray(self._loss_db(paths) - path_loss_db(paths.distance, self._frequency))

    def matrix_db(self, vehicles: list[int], positions: Floats) -> Floats:
        """The loss from each vehicle, a row, to each. `positions` has a row for each id."""
        loss = np.full((len(vehicles), len(vehicles)), path_loss_db(0.0, self._frequency))
        pairs = ~np.eye(len(vehicles), dtype=bool)
        senders, receivers = np.array(vehicles)[np.array(pairs.nonzero())]
        loss[pairs] = self.loss_db(senders, receivers, positions[senders], positions[receivers])
        return loss

    def _paths(self, senders: Ids, receivers: Ids, starts: Floats, ends: Floats) -> Paths:
        return Paths(senders, receivers, starts, ends, self._frequency, self._exponent, self._world)

    def _loss_db(self, paths: Paths) -> Floats:
        if not len(paths.start):
            return np.zeros(0)
        loss, settings = self._ask_model(paths), self._settings
        if self._obstructed:
            loss = loss + obstruction_db(paths, settings.wall_loss_db, self._counts_buildings)
        if shadowing := settings.correlated_shadowing:
            draws = paths.normal("shadowing", shadowing.distance)
            loss = loss + shadowing.deviation_db * draws.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return loss.clip(0, _MOST_LOSS_DB)

    def _ask_model(self, paths: Paths) -> Floats:
        model = f"the propagation model {self._name}"
        try:
            with self._running:
                answer = self._function(paths)
        except Exception as error:
            raise BackendError(f"{model} failed:\n{UserCode.traceback(error)}") from None
        loss = np.asarray(answer)
        if loss.dtype.kind not in "fiu" or loss.shape not in ((), paths.distance.shape):
            raise BackendError(
                f"{model} must return a loss in dB for each path, not {answer!r:.80}"
            )
        loss = np.broadcast_to(loss.astype(float, copy=False), paths.distance.shape)
        if not loss.min() > -np.inf:
            row = loss.argmin()
            raise BackendError(
                f"{model} returned {loss[row]} for a path of {paths.distance[row]:g} m, from "
                f"{paths.start[row].tolist()} to {paths.end[row].tolist()}"
            )
        return loss


def check_propagation(
    spec: NetworkSpec[Any], plan: Plan, frequency: float, exponent: float | None
) -> None:
    """For a backend's `check`. It tries a user's model, and has it stored with the run."""
    name = spec.settings.propagation
    if name is None:
        return
    # 2 is what older stored scenarios list when nothing was set.
    if name != "log_distance" and ":" not in name and exponent not in (None, 2):
        raise SettingError("exponent", 'has no effect. Add propagation = "log_distance".')
    propagation = Propagation(spec.settings, World(plan), frequency, exponent)
    if ":" in name:
        plan.table["networks"][spec.name][spec.backend.name]["propagation"] = propagation.reference
        try:
            ids = np.array(spec.members[:1] * 2, int), np.array(spec.members[-1:] * 2, int)
            ends = np.array([[100.0, 0, 30], [0, 200, 60]])[: len(ids[0])]
            propagation.loss_db(*ids, np.tile([0.0, 0, 10], (len(ends), 1)), ends)
        except BackendError as error:
            raise SettingError("propagation", str(error)) from None


def _user_code(name: str, plan: Plan) -> UserCode:
    try:
        code = UserCode(name, "propagation", plan.folder, plan.seed)
    except ScenarioError as error:
        raise SettingError("propagation", str(error).removeprefix("propagation: ")) from None
    if not callable(code.value):
        raise SettingError("propagation", f"{name} must be a function of one argument, `paths`")
    return code


class _Unobstructed(World):
    """A world's ground, for heights, with nothing in any path's way."""

    def __init__(self, world: World) -> None:
        super().__init__(world.plan)
        self._world, self.water = world, world.water

    def ground(self, points: Any) -> Floats:
        return self._world.ground(points)
