"""The sentences of a report: its answers, and a methods paragraph for a paper."""

import math

from kinetrust._version import __version__
from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verification import Verification
from kinetrust.data.channels import QUANTITIES
from kinetrust.data.modality import Cut
from kinetrust.data.windows import Windows
from kinetrust.models.capabilities import model_tags
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.runtime.text import count, listing
from kinetrust.tasks.intervals import RESAMPLES, Estimate
from kinetrust.validation.evaluation import Evaluation, Ranked
from kinetrust.validation.within_person import BLOCKS

PROTOCOL_NAMES = {
    "new_subject": "New person",
    "same_subject": "Own model, new data",
    "mixed": "Shuffled folds (inflated)",
    "official": "Official split",
    "same_subject_mixed": "Own model, shuffled (inflated)",
}
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy (mean recall)",
    "macro_precision": "Precision",
    "macro_false_positive_rate": "False-positive rate",
    "macro_f1": "F1",
    "kappa": "Cohen’s kappa",
}
OUTCOME_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
}
VERDICT_NAMES = {
    "supported": "Supported",
    "not-supported": "Not supported",
    "inconclusive": "Inconclusive",
}
_TIE = 0.9
_METHODS = {
    "linear": "exact linear SHAP values of the class scores, against the fold’s training mean",
    "tree": "exact path-dependent Tree SHAP values",
    "registered": "the SHAP values of the function that was registered for the model",
    "deep": "Deep SHAP values of the chosen class’s score against its rival’s, with training "
    "windows of the fold as the background",
    "expected-gradients": "expected gradients of the chosen class’s score against its rival’s, "
    "with training windows of the fold as the background",
    "sampling": "Shapley values of the class probabilities, estimated by "
    "permutation sampling against training windows of the fold",
}


def headline(result: Evaluation) -> str:
    """The answer in one sentence, led by what most limits it."""
    codes = {finding.code for finding in result.findings if finding.severity == "critical"}
    lead = (
        f"The recording set-up predicts {result.windows.origin.outcome}, so the model may have "
        "learnt that rather than movement. "
    )
    return lead * ("label-confounded" in codes) + _answer(result, codes)


def _answer(result: Evaluation, codes: set[str]) -> str:
    accuracy, baseline = result.accuracy.value, result.baseline.accuracy.value
    people = "simulated people" if result.windows.origin.simulated else "people"
    model = "federated model" if model_tags(result.model.estimator).federated else "model"
    score = f"On {people} it has never seen, the {model} is right {accuracy:.1%} of the time"
    if result.headline == "mixed":
        return (
            f"In shuffled folds the model is right {accuracy:.1%} of the time; how it fares on a "
            "new person is unknown."
        )
    if "identity-shortcut" in codes:
        shortcut = f"The model recognises people rather than {result.windows.origin.outcome}."
        return f"{shortcut} {score}; guessing gets {baseline:.1%}."
    if "no-better-than-baseline" in codes:
        return f"{score}, which is not reliably better than guessing ({baseline:.1%})."
    return f"{score}."


def interval(estimate: Estimate) -> str:
    return f"{estimate.low:.1%} to {estimate.high:.1%}"


def points(estimate: Estimate) -> str:
    value, low, high = (f"{round(100 * own, 1) + 0:.1f}".replace("-", "−") for own in estimate)
    return f"{value} points (95% interval {low} to {high})"


def behind(model: Ranked, result: Evaluation) -> str:
    if model is result.ranking[0]:
        return "the best"
    return (
        f"{'behind' if model.behind.low > 0 else 'not reliably behind,'} by {points(model.behind)}"
    )


def protocol_name(result: Evaluation, protocol: str) -> str:
    shared = protocol == "official" and result.predictions[protocol].shares_people
    return PROTOCOL_NAMES[protocol] + (" (shares people)" if shared else "")


def source_names(windows: Windows) -> dict[str, str]:
    channels = windows.signal.channels if windows.signal else ()
    return QUANTITIES | {channel.source: channel.source_in_words for channel in channels}


def leaders(why: Explanation) -> dict[str, float]:
    """The three leading body parts or sources, or where there is only one, its signals."""
    windows = why.evaluation.windows
    names = source_names(windows)
    for level in (windows.modality.leading_level, "source", "signal"):
        shares = why.importance(level).shares
        if len(shares) > 1:
            break
    leading = {names.get(name, name): share for name, share in list(shares.items())[:3] if share}
    return leading or {"no feature": 0}


def leader(why: Explanation) -> str:
    """Name the first of the `leaders`, with any that it hardly leads."""
    shares = leaders(why)
    return listing(name for name, own in shares.items() if own >= _TIE * max(shares.values()))


def push_unit(why: Explanation | Shift) -> str:
    if why.unit == "probability":
        return why.unit
    return "log-odds" if hasattr(why.evaluation.model.estimator, "predict_proba") else "score"


def relies_on(why: Explanation) -> str:
    if why.evaluation.beats_guessing:
        return f"It relies most on {reliance(why)}."
    outcome = why.evaluation.windows.origin.outcome
    return f"It is not reliably better than guessing, so what it uses says nothing of {outcome}."


def reliance(why: Explanation) -> str:
    return listing(f"{name} ({share:.0%})" for name, share in leaders(why).items())


def by_edges(check: Verification) -> str:
    verdict = check.edges and VERDICT_NAMES[check.edges.check.verdict].lower()
    return f" By perturbing the network’s edges, it is {verdict}." if verdict else ""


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


def methods_paragraph(
    result: Evaluation, why: Explanation | None, check: Verification | None
) -> str:
    sentences = [_data(result), _validation(result)]
    if why:
        sentences.append(
            f"We explained {count(len(why.rows), 'test window')} "
            f"({PROTOCOL_NAMES[why.protocol].lower()}), each with its own fold’s model, by "
            f"{_METHODS[why.method]} (largest additivity error {why.max_residual:.1e})."
        )
    if why and check:
        sentences.append(
            f"To check the explanation, in {count(check.n_windows, 'window')} we replaced the 1 "
            f"to {len(check.pgi)} highest-ranked of {check.n_groups} feature groups "
            f"({feature_groups(why)}) with values from a random training window of another class, "
            f"and compared the fall in the predicted class’s {check.measure} with that for "
            f"{check.n_draws} copies of the explanation whose values were shuffled across "
            "features or across windows. Support required a fall above zero and above every "
            f"copy’s, by 95% paired t intervals over people. {_outcome(check)}"
        )
    if check and (edges := check.edges):
        sentences.append(
            f"Likewise, the self-loops of the 1 to {len(edges.check.pgi)} highest-ranked key "
            f"points were {edge_rule(edges.rule, f'{edges.epsilon:g}')} in every graph layer. "
            f"{_outcome(edges.check)}"
        )
    return " ".join([*sentences, f"Analyses used Kinetrust {__version__} with seed {result.seed}."])


def advantage(check: Verification) -> str:
    value, low, high = check.advantage
    # Significant digits, so that a bound just above zero is not shown as zero.
    span = f" (95% interval over people and shuffles {low:.3g} to {high:.3g})"
    return f"{value:.3g}{'' if math.isnan(low) else span}"


def _outcome(check: Verification) -> str:
    return f"The mean difference was {advantage(check)}: {VERDICT_NAMES[check.verdict].lower()}."


def _data(result: Evaluation) -> str:
    windows, origin = result.windows, result.windows.origin
    source = f" of {origin.title} ({origin.credit})" if origin.credit else ""
    left_out = int(windows.copies.sum())
    cohort = f"{count(len(windows) - left_out, 'window')} of {len(windows.classes)} classes"
    if result.headline == "new_subject":
        cohort += f" from {windows.n_people} {'simulated ' if origin.simulated else ''}people"
    cohort += source
    if signal := windows.signal:
        each = {Cut.CLIPS: "a whole clip", Cut.TURNS: "one turn"}.get(signal.cut)
        if not each:
            each = f"{windows.length_s:.3g} s long with {usual_overlap(windows):.0%} overlap"
        inputs = (
            count(len(signal.layout.joints), "key point")
            if signal.layout
            else count(len(signal.channels), "channel")
        )
        cohort += f", each {each}, from {inputs} at {signal.rate_hz:g} Hz"
    copies = count(left_out, "copied window")
    return (
        "We analysed "
        f"{cohort}{f', leaving out {copies}' if left_out else ''}. Each "
        f"window was described by {len(result.features.features):,} "
        f"{result.features.feature_set.description} and classified by {result.model.description}."
    )


def _validation(result: Evaluation) -> str:
    new = result.predictions[result.headline]
    if result.headline == "mixed":
        return (
            f"Accuracy was {result.accuracy.value:.1%} in {new.n_folds} shuffled splits, which "
            f"says nothing of new people. {result.skipped['new_subject']}"
        )
    design = f"{new.n_folds}-fold cross-validation with whole people held out"
    if new.n_folds == len(new.scores.people):
        design = "leave-one-subject-out cross-validation"
    if result.windows.one_label_each:
        design = f"{new.n_folds} folds that each held out the same number of people of every class"
    if new.n_folds == 1:
        design = f"one split that held out {count(len(new.scores.people), 'person', 'people')}"
    overall = new.scores.overall
    span = (
        f" (95% interval {interval(result.accuracy)}; Bayesian bootstrap of people "
        f"with one adverse person added, {RESAMPLES:,} draws)"
    ) * (len(new.scores.people) > 1)
    text = (
        f"Performance on new people was estimated by {design}, with every fitted step seeing only "
        f"the training people. Accuracy was {result.accuracy.value:.1%}{span}, balanced accuracy "
        f"{overall['balanced_accuracy'].value:.1%} and macro F1 {overall['macro_f1'].value:.1%}, "
        f"against {result.baseline.accuracy.value:.1%} for always predicting the commonest class."
    )
    designs = {
        "same_subject": f"for personal models tested on {BLOCKS} contiguous blocks",
        "mixed": "in shuffled folds",
        "official": "on the published split",
    }
    others = [
        f"{own.scores.accuracy.value:.1%} {designs[name]}"
        + (
            " (with the same people on both sides)"
            if name != "same_subject" and own.shares_people
            else ""
        )
        for name, own in result.predictions.items()
        if name in designs and own is not new
    ]
    return f"{text} For comparison, accuracy was {'; '.join(others)}." if others else text
