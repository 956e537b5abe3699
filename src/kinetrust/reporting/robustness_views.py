"""“What would break it?” and “Which position is enough?”, for the summary, terminal and page."""

from collections.abc import Iterator

from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import count
from kinetrust.tasks.task import Metric
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.losses import DeviceSet, Effect

_MOST_NAMED = 3
# Devices that lose less than this, on the scale of the score, are close to all together.
_CLOSE = 0.02


def summarise_robustness(result: Evaluation) -> Json:
    tables = {"robustness": result.robustness_rows(), "devices": result.device_rows()}
    tables["shortcuts"] = result.shortcut_rows()
    return {name: rows for name, rows in tables.items() if rows}


def robustness_lines(result: Evaluation) -> Iterator[str]:
    if result.robustness and result.robustness.judged("breaks"):
        yield breaking_in_words(result)
    if result.devices and result.beats_guessing:
        yield devices_in_words(result)


def breaking_in_words(result: Evaluation) -> str:
    """Name what gives wrong answers, or failing that what may, and count what is noticed."""
    found, metric = result.robustness, result.task.metric
    assert found
    sure, noticed = found.judged("breaks"), found.judged("breaks, with a warning")
    worst, changes = sure or found.judged("may break"), count(len(found.effects) - 1, "change")
    if not (sure or result.beats_guessing):
        return "The model does no better than guessing, so there is little to break."
    sentences = [] if worst or noticed else [f"None of {changes} clearly breaks it."]
    if worst:
        rest = len(worst) - _MOST_NAMED
        named = "; ".join(_named(effect, metric) for effect in worst[:_MOST_NAMED])
        sentences += [
            f"{len(worst)} of {changes} would break it, with no reliable warning."
            if sure
            else f"{len(worst)} of {changes} may break it; these people are too few to be sure.",
            f"{metric.title} goes from {metric.show(found.effects[0].predict.score)} to {named}"
            + f"; and {rest} more" * (rest > 0)
            + ".",
        ]
    if noticed:
        some = f"another {len(noticed)}" if worst else f"{len(noticed)} of {changes}"
        sentences.append(f"Under {some}, it fails but warns, by answering “unknown”.")
    if corrected := found.judged("corrected"):
        sentences.append(
            f"It withstands {len(corrected)} only because predict turns the device back."
        )
    return " ".join(sentences)


def _named(effect: Effect, metric: Metric) -> str:
    score, _, _, rate = effect.predict
    title, alarms = effect.change.title, rate and rate.value
    beside = f", with {alarms:.0f} false alarms an hour" if alarms else ""
    return f"{metric.show(score)} for “{title}”{beside}"


def devices_in_words(result: Evaluation) -> str:
    """Name the best position, and the fewest that come close to all."""
    ranking = result.devices
    assert ranking
    metric, together = result.task.metric, ranking.together

    def scored(each: DeviceSet) -> str:
        behind = metric.difference(each.loss)
        return f"{metric.show(each.scores.headline.value)}, a loss of {behind}"

    first, *more = ranking.best or ranking.alone[:1]
    text = (
        f"All {len(together.devices)} devices give {metric.show(together.scores.headline.value)}. "
        f"The best one alone, {first.in_words}, gives {scored(first)}."
    )
    if more and not first.loss.high < _CLOSE * result.scale:
        close = next((s for s in more if s.loss.value < _CLOSE * result.scale), more[-1])
        text += f" The best {len(close.devices)}, {close.in_words}, give {scored(close)}."
    return text
