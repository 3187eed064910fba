"""What a scikit-learn user would build in place of each family."""

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def pipeline(family, regression):
    model = {
        "linear": LinearRegression(),
        "logistic": LogisticRegression(max_iter=1000),
    }[family]
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    codes = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = [("numbers", numbers, make_column_selector(dtype_include="number"))]
    return make_pipeline(ColumnTransformer(columns, remainder=codes), model)
