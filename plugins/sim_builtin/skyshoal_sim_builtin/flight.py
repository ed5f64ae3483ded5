"""How multirotors move in the air, as ArduCopter does in GUIDED mode, and the power that it takes.

A reference trajectory is shaped under speed, acceleration and jerk limits, and the airframe
follows it through ArduCopter's default position and velocity loops. Those loops do not know of
drag, which is why the real vehicle overshoots a fast leg and leans into wind only gradually.

The functions are kernels: see `skyshoal_common.compiled`. Each table has a row a vehicle, laid out
as the named tuple of that name. Python's `min` and `max` are slow, so the usual path does without.
Names end in _e, _n and _u for east, north and up.
"""

from math import atan, atan2, cos, pi, sin, sqrt, tau
from typing import NamedTuple

from skyshoal_common.compiled import Table, kernel
from skyshoal_sim_builtin.fleet import GRAVITY, LEAST_HEADWAY, STALL_SECONDS

STILL, SEEK, VELOCITY, LAND = 0.0, 1.0, 2.0, 3.0
_SLOW_LANDING_HEIGHT = 10.0

# Zeng, Xu and Zhang, "Energy minimization for wireless communication with rotary-wing UAV" (2019).
# Their aircraft's watts are here shares of its 168.49 W hover.
_PROFILE, _INDUCED = 79.86 / 168.49, 88.63 / 168.49
_PROFILE_GROWTH = 3 * _PROFILE / 120.0**2  # with the speed of a blade's tip
_INFLOW = 1 / (2 * 4.03**2)  # with the speed of the air through a hovering rotor
_PARASITE = 0.5 * 0.6 * 1.225 * 0.05 * 0.503 / 168.49  # drag ratio, density, solidity, disc area


class Airframe(NamedTuple):
    acceleration: float
    acceleration_u: float
    gain: float
    gain_u: float
    """From a shortfall in velocity to an acceleration."""
    jerk_step: float
    turn_step: float
    max_speed: float
    drag: float
    landing_speed: float
    hover_power: float
    load: float
    """Its weight, over its weight with no payload."""
    weight: float


class Order(NamedTuple):
    mode: float = STILL
    goal_e: float = 0.0
    goal_n: float = 0.0
    goal_u: float = 0.0
    """A position to seek, or else a velocity."""
    speed: float = 0.0
    climb: float = 0.0
    descent: float = 0.0
    faces_travel: float = 1.0
    yaw_step: float = 0.0
    on_path: float = 0.0


class Motion(NamedTuple):
    """The reference trajectory, and how far drag has pushed the airframe off it."""

    east: float
    north: float
    up: float
    heading: float
    v_e: float = 0.0
    v_n: float = 0.0
    v_u: float = 0.0
    a_e: float = 0.0
    a_n: float = 0.0
    a_u: float = 0.0
    error_e: float = 0.0
    error_n: float = 0.0
    slip_e: float = 0.0
    slip_n: float = 0.0
    """The error's rate of change."""
    integral_e: float = 0.0
    integral_n: float = 0.0
    stuck: float = 0.0
    """Seconds for which the wind has had the better of it."""


@kernel
def fly(
    airframes: Table,
    orders: Table,
    motions: Table,
    winds: Table,
    grounds: Table,
    dt: float,
    shown: Table,
) -> int:
    """Advances `motions`, and fills `shown` with the first nine columns of `States` and the power.

    Returns how many vehicles have landed or are stuck.
    """
    noteworthy = 0
    half_dt = dt / 2
    for row in range(len(orders)):
        (mode, goal_e, goal_n, goal_u, speed, climb, descent, faces_travel, yaw_step,
         on_path) = orders[row]  # fmt: skip
        if mode == STILL:
            continue
        (limit, limit_u, gain, gain_u, jerk_step, turn_step, max_speed, drag, landing_speed,
         hover_power, load, weight) = airframes[row]  # fmt: skip
        (east, north, up, heading, v_e, v_n, v_u, a_e, a_n, a_u, error_e,
         error_n, slip_e, slip_n, integral_e, integral_n, stuck) = motions[row]  # fmt: skip
        wind_e, wind_n, wind_u = winds[row]
        ground = grounds[row]

        # The velocity that it wants.
        want_e, want_n, want_u = goal_e, goal_n, goal_u
        if mode == SEEK:
            to_e, to_n, to_u = goal_e - east, goal_n - north, goal_u - up
            across = sqrt(to_e * to_e + to_n * to_n) + 1e-12
            rise = abs(to_u)
            pace = pace_u = _pace(across, speed, limit, gain)
            if rise > 1e-6:
                pace_u = _pace(rise, climb if to_u > 0.0 else descent, limit_u, gain_u)
                pace = pace_u = pace if pace < pace_u else pace_u
                # To keep to the line, neither axis gathers speed faster than the other can.
                made, made_u = (v_e * to_e + v_n * to_n) / across / across, v_u / to_u
                most = (made_u if made_u > 0.0 else 0.0) + limit_u / gain / rise
                most_u = (made if made > 0.0 else 0.0) + limit / gain_u / across
                if pace > most and pace > made:
                    pace = max(most, made)
                if pace_u > most_u and pace_u > made_u:
                    pace_u = max(most_u, made_u)
            want_e, want_n, want_u = to_e * pace, to_n * pace, to_u * pace_u
        elif mode == LAND:
            room = max(up - ground - _SLOW_LANDING_HEIGHT, 0.0)
            want_u = -max(landing_speed, min(descent, sqrt(2.0 * limit_u * room)))
        air_e, air_n = want_e - wind_e, want_n - wind_n
        holds = True
        if air_e * air_e + air_n * air_n > max_speed * max_speed + 1e-6:
            want_e, want_n, holds = _within_airspeed(want_e, want_n, wind_e, wind_n, max_speed)
        if not -max_speed < wind_u < max_speed:
            want_u, holds = wind_u + _clip(want_u - wind_u, max_speed), False
        if not holds:
            stuck += dt
            noteworthy += stuck >= STALL_SECONDS
        elif stuck > 0.0:
            stuck -= dt

        # Drag acts on the airspeed that it expects at the end of the step.
        drag_e = (v_e + slip_e + a_e * dt - wind_e) * drag
        drag_n = (v_n + slip_n + a_n * dt - wind_n) * drag

        # The reference, under the limits on acceleration and then on jerk.
        push_e, push_n = (want_e - v_e) * gain, (want_n - v_n) * gain
        size = push_e * push_e + push_n * push_n
        if size > limit * limit and on_path > 0.0:
            push_e, push_n = _sideways_first(push_e, push_n, want_e, want_n, limit)
        elif size > limit * limit:
            cut = limit / sqrt(size)
            push_e, push_n = push_e * cut, push_n * cut
        change_e, change_n = push_e - a_e, push_n - a_n
        size = change_e * change_e + change_n * change_n
        if size > jerk_step * jerk_step:
            cut = jerk_step / sqrt(size)
            push_e, push_n = a_e + change_e * cut, a_n + change_n * cut
        a_e, a_n = push_e, push_n
        east += (v_e + a_e * half_dt) * dt
        north += (v_n + a_n * half_dt) * dt
        v_e += a_e * dt
        v_n += a_n * dt
        push_u = (want_u - v_u) * gain_u
        if not (-limit_u < push_u < limit_u and -jerk_step < push_u - a_u < jerk_step):
            push_u = a_u + _clip(_clip(push_u, limit_u) - a_u, jerk_step)
        a_u = push_u
        up += (v_u + a_u * half_dt) * dt
        v_u += a_u * dt
        if up < ground:
            up, v_u, a_u = ground, 0.0, 0.0
            noteworthy += mode == LAND

        # The loops: position and integral gains of 1, and a velocity gain of 2.
        short_e, short_n = error_e + slip_e, error_n + slip_n
        integral_e += short_e * dt
        integral_n += short_n * dt
        fix_e, fix_n = 2.0 * short_e + integral_e, 2.0 * short_n + integral_n
        slip_e -= (fix_e + drag_e) * dt
        slip_n -= (fix_n + drag_n) * dt
        error_e += slip_e * dt
        error_n += slip_n * dt
        thrust_e, thrust_n, lift = a_e - fix_e, a_n - fix_n, GRAVITY + a_u
        most = drag * max_speed + limit
        if thrust_e * thrust_e + thrust_n * thrust_n > most * most:
            # What it cannot lean against carries it along.
            lacking = 1.0 - most / sqrt(thrust_e * thrust_e + thrust_n * thrust_n)
            v_e -= thrust_e * lacking * dt
            v_n -= thrust_n * lacking * dt
            thrust_e, thrust_n = thrust_e * (1.0 - lacking), thrust_n * (1.0 - lacking)
        moving_e, moving_n = v_e + slip_e, v_n + slip_n

        # Attitude follows from thrust. Above 0.5 m/s it turns to face the way it goes.
        nose_e, nose_n = sin(heading), cos(heading)
        rightward = thrust_e * nose_n - thrust_n * nose_e
        backward = -thrust_e * nose_e - thrust_n * nose_n
        if lift > 0.0:  # `atan` takes half the time
            roll, pitch = atan(rightward / lift), atan(backward / lift)
        else:
            roll, pitch = atan2(rightward, lift), atan2(backward, lift)
        swing = yaw_step
        if (v_e * v_e + v_n * v_n) * faces_travel > 0.25:
            swing = atan2(v_e, v_n) - heading
            if swing < -pi:
                swing += tau
        if not -turn_step < swing < turn_step:
            swing = _clip(swing, turn_step)
        heading += swing
        if not 0.0 <= heading < tau:
            heading %= tau

        # Blade profile, induced and parasite power, and the work of climbing.
        air_e, air_n = moving_e - wind_e, moving_n - wind_n
        squared = air_e * air_e + air_n * air_n
        inflow = squared * _INFLOW
        thrust = load * sqrt(a_e * a_e + a_n * a_n + lift * lift) / GRAVITY
        power = hover_power * (
            _PROFILE
            + _INDUCED * thrust * sqrt(sqrt(thrust * thrust + inflow * inflow) - inflow)
            + squared * (_PROFILE_GROWTH + _PARASITE * sqrt(squared))
        )
        if v_u > wind_u:
            power += weight * (v_u - wind_u)

        motions[row] = (east, north, up, heading, v_e, v_n, v_u, a_e, a_n, a_u, error_e,
                        error_n, slip_e, slip_n, integral_e, integral_n, stuck)  # fmt: skip
        shown[row] = (east + error_e, north + error_n, up, moving_e, moving_n, v_u,
                      heading, roll, pitch, power)  # fmt: skip
    return noteworthy


@kernel
def retarget(orders: Table, rows: Table, targets: Table, speeds: Table) -> None:
    for index in range(len(rows)):
        order = orders[rows[index]]
        order[1], order[2], order[3] = targets[index]
        order[4], order[9] = speeds[index], 0.0


@kernel
def set_velocities(
    orders: Table, limits: Table, rows: Table, velocities: Table, yaw_rates: Table, dt: float
) -> tuple[int, int]:
    """`limits` are the top speed, climb, descent and rate of turn.

    Returns a row whose velocity is past them, and one whose yaw rate is, or -1 for none.
    """
    cut = spun = -1
    for index in range(len(rows)):
        order, yaw_rate = orders[rows[index]], yaw_rates[index]
        top, climb, descent, turn_rate = limits[rows[index]]
        east, north, up = velocities[index]
        share = top / max(sqrt(east * east + north * north), top)
        order[0], order[1], order[2] = VELOCITY, east * share, north * share
        order[3], order[9] = min(max(up, -descent), climb), 0.0
        faces_travel = yaw_rate != yaw_rate
        order[7], order[8] = (1.0, 0.0) if faces_travel else (0.0, yaw_rate * dt)
        if share < 1 or order[3] != up:
            cut = rows[index]
        if abs(yaw_rate) > turn_rate:
            spun = rows[index]
    return cut, spun


@kernel
def _pace(distance: float, speed: float, acceleration: float, gain: float) -> float:
    """The share of the distance to cover in a second: speed over distance.

    It keeps to the speed from which half the acceleration stops it in time, and ends linearly.
    """
    lag = acceleration / gain  # the speed below which braking is linear
    squared = acceleration * distance - lag * lag
    if squared > lag * lag:
        return (speed if speed * speed < squared else sqrt(squared)) / distance
    return speed / distance if speed < distance * gain / 2.0 else gain / 2.0


@kernel
def _sideways_first(
    push_e: float, push_n: float, way_e: float, way_n: float, limit: float
) -> tuple[float, float]:
    """Cuts an acceleration to `limit`. Gaining speed first would slide it wide of a corner."""
    if way_e == 0.0 and way_n == 0.0:
        way_e, way_n = push_e, push_n
    length = sqrt(way_e * way_e + way_n * way_n)
    way_e, way_n = way_e / length, way_n / length
    aside = _clip(push_e * way_n - push_n * way_e, limit)
    ahead = _clip(push_e * way_e + push_n * way_n, sqrt(limit * limit - aside * aside))
    return ahead * way_e + aside * way_n, ahead * way_n - aside * way_e


@kernel
def _within_airspeed(
    want_e: float, want_n: float, wind_e: float, wind_n: float, airspeed: float
) -> tuple[float, float, bool]:
    """For a velocity that takes over `airspeed`: its best one, and whether that is on course."""
    speed = sqrt(want_e * want_e + want_n * want_n) + 1e-12
    tailwind = (want_e * wind_e + want_n * wind_n) / speed
    crosswind = (want_e * wind_n - want_n * wind_e) / speed
    if abs(crosswind) < airspeed:
        headway = tailwind + sqrt(airspeed * airspeed - crosswind * crosswind)
        if LEAST_HEADWAY < headway <= speed:
            return want_e * headway / speed, want_n * headway / speed, True
    air_e, air_n = want_e - wind_e, want_n - wind_n
    needed = sqrt(air_e * air_e + air_n * air_n)
    return wind_e + air_e * airspeed / needed, wind_n + air_n * airspeed / needed, False


@kernel
def _clip(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value
