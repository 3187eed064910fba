"""Principal components by scikit-learn."""

import numpy as np
from sklearn.decomposition import PCA

from models.errors import InputError
from models.families.pca import FAMILY, PcaDetails, PcaParams, PcaWeights
from models.family import Fit
from models.run import Run
from models.tasks.tabular.examples import Examples

_MOST_COMPONENTS_SHOWN, _MOST_LOADINGS_SHOWN = 50, 200


@FAMILY.trainer
def fit(
    examples: Examples, validation: Examples | None, params: PcaParams, run: Run
) -> Fit[PcaParams, PcaWeights]:
    encoder = examples.scaled_encoder(params)
    x = encoder.encode(examples.rows)
    mean = x.mean(axis=0)
    if not (x != x[0]).any():
        raise InputError("no_variance", "All training rows are alike, so they have no components.")
    wanted, most, warnings = params.components, min(x.shape), []
    if wanted > most:
        warnings.append(f"The table allows {most} components, not {wanted}.")
    x -= mean
    model = PCA(min(wanted, most), random_state=run.seed, copy=False).fit(x)

    loadings = []
    for axis in model.components_[:_MOST_COMPONENTS_SHOWN]:
        largest = np.sort(np.argsort(-np.abs(axis))[:_MOST_LOADINGS_SHOWN])
        loadings.append({encoder.features[i].name: float(axis[i]) for i in largest})
    details = PcaDetails(
        explained_variance=model.explained_variance_.tolist(),
        explained_variance_ratio=model.explained_variance_ratio_.tolist(),
        loadings=loadings,
    )
    if wanted < 1:
        params = params.model_copy(update={"components": int(model.n_components_)})
    weights = PcaWeights(encoder=encoder.state, axes=model.components_, mean=mean)
    return Fit(weights, params, x.shape[1], details, warnings=warnings)
