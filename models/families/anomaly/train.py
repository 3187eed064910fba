"""Fit the density to the normal rows. With labels, choose its form by AUC on validation."""

from itertools import product

import numpy as np
from scipy.stats import yeojohnson_normmax

from models.arrays import Array, State
from models.errors import InputError, quote_all
from models.families.anomaly import FAMILY, AnomalyDetails, AnomalyParams
from models.families.anomaly.density import Density, DensityWeights, standardize, yeo_johnson
from models.family import Fit
from models.features.extract import FeatureExtractor
from models.metrics.classification import auc
from models.run import Run
from models.tasks.tabular.examples import Examples

#: A later, less plain form must beat the AUC by this much.
_SMALLEST_GAIN = 0.005
#: A part of a date counts once the rows go through it so often that its levels are about even.
_CYCLES_NEEDED = 4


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
    codes = np.array([i for i, _ in usable if i not in numbers], int)
    shared: DensityWeights = {"derived": extractor.state, "numbers": numbers, "codes": codes}
    shared |= _frequencies(values, codes, extractor)

    labelled = validation is not None and 0 < validation.y.mean() < 1
    forms = product(
        [params.gaussianize] if params.gaussianize is not None else [False, True][: 1 + labelled],
        [params.covariance] if params.covariance else ["independent", "full"][: 1 + labelled],
    )
    best: tuple[DensityWeights, State] = ({}, {})
    highest = -1.0
    for gaussianize, covariance in forms:
        state = shared | _gaussians(values[:, numbers], gaussianize, covariance == "full")
        state["usual_score"] += shared["usual_score"]
        area = 0.0
        if validation is not None and labelled:
            scores = Density(examples.inputs, state)(validation.rows)[:, 0]
            area = auc(validation.y == 1, scores) or 0.0
        if area > highest + _SMALLEST_GAIN:
            best, highest = (state, {"gaussianize": gaussianize, "covariance": covariance}), area

    state, settled = best
    fitted = zip(numbers, state["mean"].tolist(), (state["deviation"] ** 2).tolist(), strict=True)
    texts = list(dict.fromkeys(feature.sources[0] for feature in extractor.sparse_features))
    gaussians = {extractor.features[i].name: {"mean": m, "variance": v} for i, m, v in fitted}
    warnings = [f"Text plays no part in the density: {quote_all(texts)}."] if texts else []
    params, width = params.model_copy(update=settled), len(extractor.features)
    return Fit(state, params, width, AnomalyDetails(gaussians=gaussians), warnings=warnings)


def _moments(columns: Array) -> tuple[Array, Array]:
    masked = np.ma.masked_invalid(columns)
    mean, deviation = masked.mean(axis=0).filled(0), masked.std(axis=0).filled(0)
    # Any change in a feature that never varied is strange, but not infinitely.
    constant = deviation <= 1e-14 * np.abs(mean)
    return mean, np.where(constant, 1e-3 * np.maximum(np.abs(mean), 1), deviation)


def _gaussians(numbers: Array, gaussianize: bool, full: bool) -> DensityWeights:
    mean, deviation = _moments(numbers)
    state = DensityWeights(mean=mean, deviation=deviation, powers=None, precision=None)
    z = standardize(numbers, state)
    log_volume = np.log(state["deviation"]).sum()
    if gaussianize:
        state["powers"] = powers = np.array([_power(column) for column in z.T])
        state["bent_mean"], state["bent_deviation"] = _moments(yeo_johnson(z, powers))
        z, log_volume = standardize(numbers, state), 0.0
    if full and z.shape[1]:
        z = np.nan_to_num(z)
        correlation = z.T @ z / len(z)
        np.fill_diagonal(correlation, 1 + 1e-6)
        state["precision"] = np.linalg.inv(correlation)
        log_volume += np.linalg.slogdet(correlation).logabsdet / 2
    return state | {"usual_score": float(log_volume + z.shape[1] * (np.log(2 * np.pi) + 1) / 2)}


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
        counts = np.bincount(np.fmax(values[:, index], -1).astype(int) + 1, minlength=size) + 0.05
        shares = counts / counts.sum()
        entropy = float(-shares @ np.log(shares))
        tables.append(-np.log(shares) - entropy)
        usual += entropy
    starts = np.cumsum([len(table) for table in tables])[:-1] + 1
    return {"surprises": np.concatenate(tables), "starts": starts, "usual_score": usual}
