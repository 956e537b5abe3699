"""Phrases about a model and its explanation, for the report, the paper and the terminal."""

import math

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.fold_values import AMOUNT
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.runtime.text import listing
from kinetrust.validation.evaluation import Evaluation, Ranked

_TIE = 0.9
_METHODS = {
    "linear": "exact linear SHAP values of {outputs}, against the fold’s training mean",
    "tree": "exact path-dependent Tree SHAP values",
    "linear-and-tree": "the weighted sum of exact linear and path-dependent Tree SHAP values",
    "registered": "the SHAP values of the function that was registered for the model",
    "deep": "Deep SHAP values of {margin}, with training windows of the fold as the background",
    "expected-gradients": "expected gradients of {margin}, with training windows of the "
    "fold as the background",
    "sampling": "Shapley values of {chances}, estimated by "
    "permutation sampling against training windows of the fold",
}


def behind(model: Ranked, result: Evaluation) -> str:
    if model is result.ranking[0]:
        return "the best"
    gap = result.task.metric.difference(model.behind)
    return f"{'behind' if model.behind.low > 0 else 'not reliably behind,'} by {gap}"


def leader(why: Explanation) -> str:
    """Name the first of the leaders, with any that it hardly leads."""
    shares = {name: x for name, x in why.leaders.items() if name not in why.noise} or why.leaders
    return listing(name for name, share in shares.items() if share >= _TIE * max(shares.values()))


def shap_unit(why: Explanation | Shift) -> str:
    if why.unit == "probability":
        return why.unit
    if why.unit == AMOUNT:
        return why.evaluation.task.metric.unit or "the label’s unit"
    return "log-odds" if hasattr(why.evaluation.model.estimator, "predict_proba") else "score"


def explanation_method(why: Explanation) -> str:
    explained = {
        "outputs": "the class scores",
        "margin": "the chosen class’s score against its rival’s",
        "chances": "the class probabilities",
    }
    return _METHODS[why.method].format_map(
        dict.fromkeys(explained, "the estimate") if why.is_amount else explained
    )


def donor(why: Explanation) -> str:
    return "on the other side of the mean" if why.is_amount else "of another class"


def fall(why: Explanation, check: Verification) -> str:
    if why.is_amount:
        return "move of the estimate toward that side"
    return f"fall in the predicted class’s {check.measure}"


def edge_rule(rule: str, epsilon: str) -> str:
    return {
        "mask": "set to 0.00001",
        "scale": f"multiplied by {epsilon}",
        "authors": f"moved away from zero by {epsilon} times the layer’s range of weights",
    }[rule]


def feature_groups(why: Explanation) -> str:
    if not why.course:
        return "signal by feature family"
    return "key point by branch" if why.course.components else "channel by quarter of the window"


def advantage(check: Verification) -> str:
    value, low, high = check.advantage
    # Significant digits, so that a bound just above zero is not shown as zero.
    span = f" (95% interval over people and shuffles {low:.3g} to {high:.3g})"
    return f"{value:.3g}{'' if math.isnan(low) else span}"
