"""The plant's physics. A unit is a line of stages; each is a tank with an inlet valve, two pumps and a heater.

Demand at the end of a line pulls water through it, so a change of flow travels upstream, while heat and chemical
travel downstream. Quantities are fractions of their full scale, and time is in ticks.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

SIGNALS = ("level", "flow", "valve", "pressure", "current", "temperature", "dose", "pump_a", "pump_b", "bypass")
SHOCKS = 3  # random numbers that a stage uses in a tick

# Each stage draws its own design from these ranges.
DESIGN = {
    "volume": (12.0, 20.0),
    "gain": (3.0, 4.5),
    "valve_speed": (0.5, 0.8),
    "mixing": (0.15, 0.35),
    "assist_flow": (0.52, 0.6),
    "bypass_flow": (0.4, 0.5),
    "pump_b_wear": (0.04, 0.08),
    "duty_ticks": (250.0, 450.0),
    "duty_phase": (0.0, 2.0),
    "peak_hour": (9.0, 15.0),
}
STATE = (*SIGNALS, "assist", "trend", "demand", "leak", "feed")
STAGE = np.dtype([(name, np.float64) for name in (*DESIGN, *STATE)] + [("first", np.bool_), ("last", np.bool_)])


def design_line(length: int, rng: np.random.Generator) -> NDArray[np.void]:
    stages = np.zeros(length, STAGE)
    for name, (low, high) in DESIGN.items():
        stages[name] = rng.uniform(low, high, length)
    stages["level"] = stages["flow"] = stages["valve"] = 0.5
    stages["first"][0] = stages["last"][-1] = True
    return stages


@numba.njit(cache=True)
def advance(
    stages: NDArray[np.void],
    ticks: NDArray[np.int64],
    hours: NDArray[np.float64],
    shocks: NDArray[np.float32],
    stuck: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """Run the stages on, in place, and give their signals [tick, stage, signal].

    `shocks` is [tick, stage, shock] and `stuck` is [tick, stage]. Every state forgets its past, so two runs that
    began at different times come to agree.
    """
    signals = np.empty((len(ticks), len(stages), len(SIGNALS)))
    for row in range(len(ticks)):
        for index in range(len(stages)):
            stage, shock = stages[index], shocks[row, index]
            daily = math.cos(2 * math.pi * (hours[row] - stage["peak_hour"]) / 24)

            # Demand is bounded and wanders quickly, so that a short history has seen all of its range.
            stage["leak"] += 0.01 * shock[0] - 0.1 * stage["leak"]
            if stage["last"]:
                stage["trend"] += 0.3 * shock[1] - 0.05 * stage["trend"]
                stage["demand"] += 0.25 * (stage["trend"] + 0.3 * daily - stage["demand"])
                outflow = 0.5 + 0.25 * math.tanh(stage["demand"]) + stage["leak"]
            else:
                outflow = stages[index + 1]["flow"] + stage["leak"]

            # A proportional controller holds the level with the inlet valve.
            if not stuck[row, index]:
                command = min(max(0.5 + stage["gain"] * (0.5 - stage["level"]), 0.0), 1.0)
                stage["valve"] += stage["valve_speed"] * (command - stage["valve"])
            stage["flow"] = stage["valve"] * (0.85 + 0.3 * stage["valve"])
            stage["level"] = min(max(stage["level"] + (stage["flow"] - outflow) / stage["volume"], 0.0), 1.0)

            # The pumps take turns on duty, and the other one assists at high flow.
            stage["assist"] = _switch(stage["assist"], outflow - stage["assist_flow"])
            stage["bypass"] = _switch(stage["bypass"], stage["bypass_flow"] - outflow)
            b_on_duty = int(ticks[row] / stage["duty_ticks"] + stage["duty_phase"]) % 2
            stage["pump_a"] = max(1.0 - b_on_duty, stage["assist"])
            stage["pump_b"] = max(b_on_duty, stage["assist"])
            wear = stage["pump_b_wear"] * stage["pump_b"]
            stage["pressure"] = 0.7 - 0.6 * outflow**2 + 0.08 * stage["assist"] - 0.04 * stage["bypass"] - wear / 2
            stage["current"] = 0.15 + 0.6 * outflow + 0.08 * stage["assist"] + wear

            # Heater and dosing run at a fixed rate, so more flow means less of both.
            if stage["first"]:
                stage["feed"] += 0.01 * shock[2] - 0.1 * stage["feed"]
                warmth, strength = 0.5 + 0.03 * daily + stage["feed"], 0.5 - stage["feed"]
            else:
                warmth, strength = stages[index - 1]["temperature"], stages[index - 1]["dose"]
            stage["temperature"] += stage["mixing"] * (0.5 * warmth + 0.5 * (1 - stage["flow"]) - stage["temperature"])
            stage["dose"] += 2 * stage["mixing"] * (0.3 * strength + 0.7 * (1 - outflow) - stage["dose"])

            for column, value in enumerate(
                (
                    stage["level"],
                    stage["flow"],
                    stage["valve"],
                    stage["pressure"],
                    stage["current"],
                    stage["temperature"],
                    stage["dose"],
                    stage["pump_a"],
                    stage["pump_b"],
                    stage["bypass"],
                )
            ):
                signals[row, index, column] = value
    return signals


@numba.njit(cache=True)
def _switch(state: float, excess: float) -> float:
    """On above a threshold and off below it, with a dead band against chatter."""
    return state if abs(excess) < 0.06 else 1.0 if excess > 0 else 0.0
