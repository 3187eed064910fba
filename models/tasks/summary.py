"""How good a version is, in one plain sentence."""

from models.errors import quote
from models.tasks.reports import Report


def summarize(report: Report, task: str) -> str:
    part = next((x for x in ("test", "validation") if getattr(report.metrics, x)), "train")
    figures, naive = (
        {name: x for name, x in getattr(side, part).items() if x is not None}
        for side in (report.metrics, report.baseline)
    )
    rows = "the rows it learned from" if part == "train" else "rows it did not learn from"
    try:
        return f"On {rows}, {_claim(report, task, figures, naive)}."
    except KeyError:
        return "There were too few rows to tell how good it is."


def _claim(report: Report, task: str, figures: dict[str, float], naive: dict[str, float]) -> str:
    """Raises `KeyError` where a figure that it needs is undefined."""

    def share(name: str, of: dict[str, float] = figures) -> str:
        return _percent(of[name])

    match task:
        case "regression":
            ours, guess = _amount(figures["mae"]), _amount(naive["mae"])
            return f"it is off by {ours} on average, where a naive guess is off by {guess}"
        case "classification":
            claim = f"it is right {share('accuracy')} of the time"
            claim += f", against {share('accuracy', naive)} for a naive guess"
            if report.positive is None or "recall" not in figures:
                return claim
            is_boolean = isinstance(report.positive, bool)
            positive = str(report.positive).lower() if is_boolean else report.positive
            return f"{claim}, and it finds {share('recall')} of the cases of {quote(positive)}"
        case "multilabel":
            claim = f"it gets every label right {share('exact_match')} of the time"
            return f"{claim}, against {share('exact_match', naive)} for a naive guess"
        case "anomaly" if "recall" in figures and "precision" in figures:
            claim = f"it finds {share('recall')} of the anomalies"
            return f"{claim}, and {share('precision')} of the rows that it flags are ones"
        case "anomaly":
            return f"it flags {share('flagged_share')} as unusual"
        case "clustering" | "projection":
            parts = "clusters" if task == "clustering" else "components"
            return f"its {parts} account for {share('explained_variance')} of the variance"
        case "recommendation":
            name = f"recall_at_{(length := report.params['k'])}"
            claim = f"its top {length} hold {share(name)} of what users go on to like"
            popular = report.evaluation["baselines"]["popularity"][name]
            return f"{claim}, against {_percent(popular or 0)} for the most popular items"
    ours, logged = _amount(figures["estimated_return"]), _amount(figures["logged_return"])
    return f"its estimated return is {ours}, against {logged} for the logged actions"


def _percent(share: float) -> str:
    """Near either end, whole percents would hide what matters."""
    return f"{share:.0%}" if 0.1 <= share <= 0.9 or share in (0, 1) else f"{share:.1%}"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
