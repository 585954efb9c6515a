"""Simulate surveys with a known factor structure, for the demonstration study, tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from surveypca.config.postestimation import RoleName
from surveypca.config.source import SimulationConfig
from surveypca.config.wave_spec import WaveSpec
from surveypca.errors import InputError
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import to_text


def make_block_loadings(item_count: int, factor_count: int) -> Matrix:
    """Return simple-structure loadings: .85 to .7 on the first factor, and lower on each later one."""
    loadings = np.zeros((item_count, factor_count))
    for factor, block in enumerate(np.array_split(np.arange(item_count), factor_count)):
        loadings[block, factor] = np.linspace(0.85, 0.7, len(block)) - 0.2 * factor / max(factor_count - 1, 1)
    return loadings


def make_thresholds(item_count: int, category_count: int, skew: float = 0.5) -> Matrix:
    """Return an item × threshold matrix, with an offset of up to `skew` that varies by item."""
    return (
        ndtri(np.arange(1, category_count) / category_count) * 1.3
        + skew * np.cos(2.4 * np.arange(item_count))[:, None]
    )


def simulate_latent_responses(
    factors: Matrix, loadings: Matrix, rng: np.random.Generator, noise: Matrix | None = None
) -> Matrix:
    """Return continuous latent responses, which have unit variance if `factors` are independent."""
    noise = rng.standard_normal((len(factors), len(loadings))) if noise is None else noise
    return factors @ loadings.T + noise * np.sqrt(1 - np.square(loadings).sum(axis=1))


def discretize_latent(latent: Matrix, thresholds: Matrix) -> Matrix:
    """Discretise `latent` into ordinal responses 1, 2, … at each item's `thresholds`."""
    responses = np.ones(latent.shape, np.int8)
    for threshold in thresholds.T:
        responses += latent > threshold
    return responses


def simulate_weights(row_count: int, design_effect: float, rng: np.random.Generator) -> Vector:
    return np.exp(np.sqrt(np.log(design_effect)) * rng.standard_normal(row_count)) / np.sqrt(design_effect)


def simulate_wave(spec: WaveSpec, simulation: SimulationConfig) -> pd.DataFrame:
    """Simulate a raw table with the columns, codes and reverse-coded items that `spec` declares."""
    if unknown_items := [name for name in simulation.drift if name not in spec.items]:
        raise InputError(f"simulate.drift: `{unknown_items[0]}` is not among the study's items")
    if not len(simulation.shift) <= simulation.factors <= len(spec.items):
        raise InputError(
            "simulate: `shift` must have at most `factors` values, and `factors` must not "
            "exceed the number of items"
        )
    rng, row_count, factor_count = (
        np.random.default_rng(simulation.seed),
        simulation.respondents,
        simulation.factors,
    )
    frame: dict[str, Vector] = {"synthetic": np.ones(row_count, np.int8)}
    factors = np.sqrt(0.2) * rng.standard_normal((row_count, 1)) + np.sqrt(0.72) * rng.standard_normal(
        (row_count, factor_count)
    )
    for name in spec.id:
        frame[name] = np.arange(1, row_count + 1)
    for grouping in spec.groups:
        levels: list[object] = [*grouping.levels] or ["A", "B", "C"]
        if grouping.cuts:
            levels = [grouping.cuts[0] - 1, *grouping.cuts]
        group = rng.integers(len(levels), size=row_count)
        factors += 0.4 * np.cos(
            2 * np.pi * (group[:, None] / len(levels) + np.arange(factor_count) / (factor_count + 1))
        )
        frame[grouping.column] = _inject_missing_values(
            np.array(levels, object)[group], list(grouping.missing), simulation.skipped, rng
        )
    factors[:, : len(simulation.shift)] += simulation.shift
    latent = simulate_latent_responses(factors, make_block_loadings(len(spec.items), factor_count), rng)
    for item_index, coding in enumerate(spec.codings):
        values, codes = latent[:, item_index] + simulation.drift.get(coding.item, 0), coding.file_scale.codes
        if coding.scale.nominal:
            values = _simulate_nominal(
                values, [label or to_text(code) for code, label in coding.file_scale.values.items()], rng
            )
        elif codes:
            code_indices = (
                discretize_latent(
                    values[:, None], make_thresholds(len(spec.items), len(codes))[item_index : item_index + 1]
                )[:, 0]
                - 1
            )
            values = np.array(list(map(to_text, codes)), object)[:: -1 if coding.needs_reversal else 1][
                code_indices
            ]
        frame[coding.item] = _inject_missing_values(
            values, list(coding.file_scale.missing), simulation.skipped, rng
        )
    if spec.design.weight:
        frame[spec.design.weight] = simulate_weights(row_count, 1.3, rng).round(4)
    for variable_role in spec.variable_roles:
        frame.setdefault(variable_role.variable.column, _simulate_variable(factors, variable_role.role, rng))
    return pd.DataFrame(
        {
            spec.get_file_column_name(name): column
            for name, column in frame.items()
            if name not in spec.variables
        }
    )


def _simulate_nominal(latent: Vector, names: list[str], rng: np.random.Generator) -> Vector:
    """Draw categories from a multinomial logit in which higher `latent` values favour later categories."""
    names = names or ["A", "B", "C", "D"]
    utility = np.outer(latent, np.linspace(-2, 2, len(names))) + rng.gumbel(size=(len(latent), len(names)))
    return np.array(names, object)[utility.argmax(axis=1)]


def _simulate_variable(factors: Matrix, role: RoleName, rng: np.random.Generator) -> Vector:
    """Simulate an outcome of the first two factors, or an independent household size or covariate."""
    signal = factors[:, :2] @ np.array([0.8, 0.4])[: factors.shape[1]]
    if role == "event":
        return (rng.random(len(signal)) < expit(signal)).astype(int)
    if role in ("quantity", "outcome"):
        return (signal + rng.standard_normal(len(signal))).round(3)
    if role == "domain":
        return rng.choice(["A", "B", "C"], len(signal))
    return 1 + rng.binomial(7, 0.45, len(signal)) if role == "size" else rng.integers(18, 80, len(signal))


def _inject_missing_values(
    values: Vector, codes: list[str], missing_rate: float, rng: np.random.Generator
) -> Vector:
    values, missing_mask = values.astype(object), rng.random(len(values)) < missing_rate
    values[missing_mask] = rng.choice(np.array([*codes, ""], object), missing_mask.sum())
    return values
