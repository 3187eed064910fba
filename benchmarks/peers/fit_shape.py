"""Read a table of `shapes` and fit the family's equivalent once. Prints the seconds."""

import json
import sys
import time
from pathlib import Path

import joblib
import pandas as pd
from pipelines import estimator, pipeline
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

path, family, params = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
started = time.perf_counter()
x = pd.read_csv(path)
y, _ = pd.factorize(x.pop("y"))
if "note" in x:
    words = make_column_transformer((TfidfVectorizer(), "note"))
    model = make_pipeline(words, estimator(family, False))
elif "ngrams" in x:
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4))
    both = (TfidfVectorizer(ngram_range=(1, 2)), "ngrams"), (pieces, "ngrams")
    model = make_pipeline(make_column_transformer(*both), estimator(family, False))
elif family == "xgboost":
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    model = XGBClassifier(**params, enable_categorical=True)
else:
    model = estimator(family, False) if family == "forest" else pipeline(family, False)
model.fit(x, y)
seconds = time.perf_counter() - started
joblib.dump((model, x.dtypes), path.with_name("shape.joblib"))
print(seconds)
