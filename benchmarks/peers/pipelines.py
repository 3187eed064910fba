"""What a scikit-learn user would build in place of each family."""

from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor


def estimator(family, regression):
    pairs = {
        "tree": (DecisionTreeClassifier(criterion="entropy"), DecisionTreeRegressor()),
        "forest": (RandomForestClassifier(n_jobs=-1), RandomForestRegressor(n_jobs=-1)),
        "neural": (MLPClassifier(early_stopping=True), MLPRegressor(early_stopping=True)),
        "xgboost": (XGBClassifier(), XGBRegressor()),
    }
    model = {
        "linear": LinearRegression(),
        "logistic": LogisticRegression(max_iter=1000),
        "kmeans": KMeans(8, n_init=10),
        "pca": PCA(3),
        "anomaly": GaussianMixture(covariance_type="diag"),
    }.get(family) or pairs[family][regression]
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if family == "neural" and regression:
        return TransformedTargetRegressor(model, transformer=StandardScaler())
    return model


def pipeline(family, regression):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    codes = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = [("numbers", numbers, make_column_selector(dtype_include="number"))]
    return make_pipeline(ColumnTransformer(columns, remainder=codes), estimator(family, regression))
