"""Fit the density to the normal rows. With labels, choose its form by AUC on validation."""

from itertools import product

import numpy as np
from scipy.special import softmax
from scipy.stats import yeojohnson_normmax

from models.arrays import Array, State, sample_rows
from models.errors import InputError, quote_all
from models.families.anomaly import FAMILY, AnomalyDetails, AnomalyParams
from models.families.anomaly.density import (
    Density,
    DensityWeights,
    Modes,
    scores_by_mode,
    standardize,
    yeo_johnson,
)
from models.families.anomaly.modes import MOST_MODES, find_modes, resolutions
from models.family import Fit
from models.features.extract import FeatureExtractor
from models.features.rows import with_missing_first
from models.metrics.classification import auc
from models.run import Run
from models.tasks.tabular.examples import Examples

#: A later, less plain form must beat the AUC by this much.
_SMALLEST_GAIN = 0.005
#: A part of a date counts once the rows go through it so often that its levels are about even.
_CYCLES_NEEDED = 4
#: A smaller cluster is taken for anomalies that the table happens to have.
_LEAST_SHARE_OF_A_MODE = 0.04
_MOST_ROWS_FOR_MODES, _EM_STEPS = 5_000, 4
#: A mode's least deviation, as a share of that of all rows.
_NARROWEST = 0.01
_CELLS_AT_ONCE = 2**20


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: AnomalyParams, run: Run
) -> Fit[AnomalyParams, DensityWeights]:
    extractor = examples.feature_extractor(params)
    values = extractor.values(examples.rows.take(np.flatnonzero(examples.y == 0)))
    # These would make a row strange only for being later.
    unsafe = {
        *extractor.find_times(values, or_years=True),
        *extractor.find_unseen_cycles(values, _CYCLES_NEEDED),
    }
    usable = [(i, x) for i, x in enumerate(extractor.features) if i not in unsafe]
    if not usable:
        raise InputError("no_features", "Anomaly detection needs a number or a category.")
    numbers = np.array([i for i, x in usable if x.levels is None and not x.binary], int)
    codes = np.setdiff1d([i for i, _ in usable], numbers)
    shared: DensityWeights = {"derived": extractor.state, "numbers": numbers, "codes": codes}
    shared |= _frequencies(values, codes, extractor)

    labelled = validation is not None and 0 < validation.y.mean() < 1
    forms = product(
        [params.gaussianize] if params.gaussianize is not None else [False, True][: 1 + labelled],
        [params.covariance] if params.covariance else ["independent", "full"][: 1 + labelled],
    )
    columns = values if len(numbers) == values.shape[1] else values[:, numbers]
    sample = columns[sample_rows(np.arange(len(columns)), _MOST_ROWS_FOR_MODES, run.seed)]
    # Jitter within the step that they were rounded to, or each recorded value would be a peak.
    jittered = sample + resolutions(sample) * (
        np.random.default_rng(run.seed).random(sample.shape) - 0.5
    )
    center, spread = _moments(jittered)
    least_share = max(_LEAST_SHARE_OF_A_MODE, 2 * params.expected_share * (not labelled))
    # A given ε was chosen for a density that the user knows.
    wanted = params.modes or (1 if params.epsilon else None)
    found = find_modes((jittered - center) / spread, wanted, min(least_share, 0.25))
    # One mode must be clearly better than those that were found.
    groupings = [found, 0 * found][: 1 + bool(labelled and found.any() and not params.modes)]

    best: tuple[DensityWeights, State, Array] = ({}, {}, found)
    highest = -1.0
    for modes, (gaussianize, covariance) in product(groupings, forms):
        full = covariance == "full"
        state = shared | _gaussians(columns, gaussianize, full and not modes.any())
        state["usual_score"] += shared["usual_score"]
        if modes.any():
            state["modes"], modes = _mixture(standardize(jittered, state), modes, full)
            volumes = np.log(state["modes"]["deviations"]).sum(axis=1)
            state["usual_score"] += float(state["modes"]["shares"] @ volumes)
        validation_auc = 0.0
        if validation is not None and labelled:
            scores = validation.rows.apply(
                Density(examples.inputs, state), MOST_MODES * len(numbers) + 1
            )
            validation_auc = auc(validation.y == 1, scores[:, 0]) or 0.0
        if validation_auc > highest + _SMALLEST_GAIN:
            form = {"gaussianize": gaussianize, "covariance": covariance}
            best, highest = (state, form | {"modes": len(np.unique(modes))}, modes), validation_auc

    state, settled, modes = best
    names = [extractor.features[i].name for i in numbers]
    details = AnomalyDetails(gaussians=_described(names, state["mean"], state["deviation"]))
    if settled["modes"] > 1:
        members = sorted((sample[modes == x] for x in np.unique(modes)), key=len, reverse=True)
        details["modes"] = [
            {"share": len(x) / len(sample), "gaussians": _described(names, *_moments(x))}
            for x in members
        ]
    texts = list(dict.fromkeys(feature.sources[0] for feature in extractor.sparse_features))
    warnings = (
        [f"Text plays no part in the density: {quote_all(texts)}."]
        if texts and not params.uses_encoder
        else []
    )
    params, width = params.model_copy(update=settled), len(extractor.features) * settled["modes"]
    return Fit(state, params, width, details, warnings=warnings)


def _described(names: list[str], means: Array, deviations: Array) -> dict[str, dict[str, float]]:
    fitted = zip(names, means.tolist(), (deviations**2).tolist(), strict=True)
    return {name: {"mean": mean, "variance": variance} for name, mean, variance in fitted}


def _mixture(z: Array, start: Array, full: bool) -> tuple[Modes, Array]:
    """Expectation-maximization from a first division. Also gives each row's likeliest mode."""
    present, filled = ~np.isnan(z), np.nan_to_num(z)
    responsibilities = np.eye(start.max() + 1)[start]
    for _ in range(_EM_STEPS):
        # A trace of a row with the overall moments keeps a mode that lacks a column defined.
        counts, shares = responsibilities.T @ present + 1e-6, responsibilities.mean(axis=0) + 1e-12
        means = responsibilities.T @ filled / counts
        gaps = (filled - means[:, None]) * present
        variances = (np.vecmat(responsibilities.T, gaps**2) + 1e-6) / counts
        deviations = np.sqrt(np.maximum(variances, _NARROWEST**2))
        precisions, costs = None, -np.log(shares)
        if full:
            scaled = gaps / deviations[:, None] * np.sqrt(responsibilities.T)[:, :, None]
            correlations = scaled.mT @ scaled / (len(z) * shares)[:, None, None]
            correlations[:, *np.diag_indices(z.shape[1])] = 1 + 1e-3
            precisions = np.linalg.inv(correlations)
            costs += np.linalg.slogdet(correlations).logabsdet / 2
        modes = Modes(
            shares=shares, means=means, deviations=deviations, precisions=precisions, costs=costs
        )
        scores = scores_by_mode(z, modes)[1]
        responsibilities = softmax(-scores, axis=1)
    return modes, scores.argmin(axis=1)


def _moments(columns: Array) -> tuple[Array, Array]:
    mean, deviation = np.zeros((2, columns.shape[1]))
    # A few columns at a time, as each step copies them.
    step = max(1, _CELLS_AT_ONCE // max(len(columns), 1))
    for some in (slice(x, x + step) for x in range(0, columns.shape[1], step)):
        masked = np.ma.masked_invalid(columns[:, some])
        mean[some], deviation[some] = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)
    # Any change in a feature that never varied is strange, but not infinitely.
    constant = deviation <= 1e-14 * np.abs(mean)
    return mean, np.where(constant, 1e-3 * np.maximum(np.abs(mean), 1), deviation)


def _gaussians(numbers: Array, gaussianize: bool, full: bool) -> DensityWeights:
    mean, deviation = _moments(numbers)
    state = DensityWeights(mean=mean, deviation=deviation, powers=None, precision=None)
    log_volume = np.log(state["deviation"]).sum()
    if gaussianize:
        z = standardize(numbers, state)
        state["powers"] = powers = np.array([_power(column) for column in z.T])
        state["bent_mean"], state["bent_deviation"] = _moments(yeo_johnson(z, powers))
        log_volume = 0.0
    if full and len(mean):
        z = np.nan_to_num(standardize(numbers, state), copy=False)
        correlation = z.T @ z / len(z)
        np.fill_diagonal(correlation, 1 + 1e-6)
        state["precision"] = np.linalg.inv(correlation)
        log_volume += np.linalg.slogdet(correlation).logabsdet / 2
    return state | {"usual_score": float(log_volume + len(mean) * (np.log(2 * np.pi) + 1) / 2)}


def _power(column: Array) -> float:
    values = column[~np.isnan(column)]
    values = values[:: len(values) // 5_000 + 1]
    if len(np.unique(values)) < 3:
        return 1.0
    # Outside (0, 2) the transform is bounded on one side, and no value there would be strange.
    return float(np.clip(yeojohnson_normmax(values), 0.01, 1.99))


def _frequencies(values: Array, codes: Array, extractor: FeatureExtractor) -> DensityWeights:
    """-log of each level's share, less its mean. Missing, which includes unseen, comes first."""
    tables, usual = [np.zeros(0)], 0.0
    for index in codes:
        levels = extractor.features[index].levels
        size = 1 + (2 if levels is None else len(levels))
        counts = np.bincount(with_missing_first(values[:, index]), minlength=size) + 0.05
        shares = counts / counts.sum()
        entropy = float(-shares @ np.log(shares))
        tables.append(-np.log(shares) - entropy)
        usual += entropy
    starts = np.cumsum([len(table) for table in tables])[:-1] + 1
    return {"surprises": np.concatenate(tables), "starts": starts, "usual_score": usual}
