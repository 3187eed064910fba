"""Lloyd's algorithm by scikit-learn, with restarts and the choice of k on a sample."""

from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits

from models.arrays import Array, sample_rows
from models.families.kmeans import FAMILY, Cluster, KmeansParams, KmeansWeights
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples

_SAMPLE_ROWS, _CURVE_ROWS, _SILHOUETTE_ROWS = 10_000, 3_000, 1_000
_PLOTTED_ROWS = 400


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: KmeansParams, run: Run
) -> Fit[KmeansParams, KmeansWeights]:
    encoder = examples.scaled_encoder(params)
    x = encoder.encode(examples.rows)

    def some(points: Array, most: int) -> Array:
        return points[sample_rows(np.arange(len(points)), most, run.seed)]

    sample = some(x, max(_SAMPLE_ROWS, 100 * (params.k or 0)))
    judged = some(x if validation is None else encoder.encode(validation.rows), _SILHOUETTE_ROWS)
    # A sample may lack a rare point. The last fit then moves the centre that is left over.
    with threadpool_limits(1), catch_warnings(action="ignore", category=ConvergenceWarning):
        curve = _curve(some(x, _CURVE_ROWS), judged, params, run.within(0, 0.5))
        best = max(curve, key=lambda point: point["silhouette"] or -1, default={"k": 2})
        wanted = params.k or best["k"]
        k = wanted if _count_distinct(sample) >= wanted else min(wanted, _count_distinct(x))
        model = _cluster(sample, k, params.restarts, params, run)
    if len(sample) < len(x):
        # With more than two threads the order of its sums varies, and with it the last digits.
        with threadpool_limits(min(2, run.threads_for(x.size))):
            start, most = model.cluster_centers_, params.max_iterations
            model = KMeans(k, init=start, max_iter=most, copy_x=False).fit(x)

    sizes = np.bincount(model.labels_, minlength=k)
    order = np.argsort(-sizes, kind="stable")
    shown = sample_rows(np.arange(len(x)), _PLOTTED_ROWS, run.seed)
    plane = _on_two_components(x[shown])
    centres = _centres(examples, model.labels_, k)
    points = [plane[model.labels_[shown] == i].tolist() for i in range(k)]
    clusters = [Cluster(rows=int(sizes[i]), centre=centres[i], points=points[i]) for i in order]
    warning = f"The rows have {k} distinct points, so there are not {wanted} clusters."
    return Fit(
        {
            "encoder": encoder.state,
            "centres": model.cluster_centers_[order],
            "mean": x.mean(axis=0),
        },
        params.model_copy(update={"k": k, "max_k": 0}),
        width=x.shape[1] * (k + 1),
        details={"clusters": clusters},
        choices={"cost_by_k": curve} if curve else {},
        warnings=[warning] if k < wanted else [],
    )


def _on_two_components(x: Array) -> Array:
    left, sizes, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return np.pad(left * sizes, ((0, 0), (0, 1)))[:, :2].round(3)


def _count_distinct(x: Array) -> int:
    """By a random projection, which is far quicker to sort than whole rows."""
    return len(np.unique(np.vecdot(x, np.random.default_rng(0).random(x.shape[1]))))


def _cluster(x: Array, k: int, restarts: int, params: KmeansParams, run: Run) -> Any:
    return KMeans(k, n_init=restarts, max_iter=params.max_iterations, random_state=run.seed).fit(x)


def _curve(x: Array, judged: Array, params: KmeansParams, run: Run) -> list[dict[str, Any]]:
    if not params.max_k:
        return []
    distances, curve = pairwise_distances(judged), []
    for k in range(1, min(params.max_k, _count_distinct(x)) + 1):
        model = _cluster(x, k, min(params.restarts, 3), params, run)
        labels = model.predict(judged)
        defined = 1 < len(np.unique(labels)) < len(judged)
        silhouette = silhouette_score(distances, labels, metric="precomputed") if defined else None
        curve.append({"k": k, "cost": model.inertia_ / len(x), "silhouette": silhouette})
        run.report(k / params.max_k, k, cost=curve[-1]["cost"])
    return curve


def _centres(examples: Examples, labels: Array, k: int) -> list[dict[str, Any]]:
    """In the columns' own units: the mean of a number, the commonest of a category."""
    centres: list[dict[str, Any]] = [{} for _ in range(k)]
    for spec, column in zip(examples.inputs.numeric, examples.rows.values.T, strict=True):
        present = ~np.isnan(column)
        cluster, values = (labels, column) if present.all() else (labels[present], column[present])
        sizes = np.bincount(cluster, minlength=k)
        if spec.categories is None:
            shown = float if spec.type == "boolean" else spec.kind.to_json
            usual: list[Any] = list(map(shown, np.bincount(cluster, values, k) / sizes.clip(1)))
        else:
            names = spec.categories or [""]
            counts = np.bincount(
                cluster * len(names) + values.astype(int), minlength=k * len(names)
            )
            usual = [names[code] for code in counts.reshape(k, -1).argmax(axis=1)]
        for centre, size, value in zip(centres, sizes, usual, strict=True):
            centre[spec.name] = value if size else None
    return centres
