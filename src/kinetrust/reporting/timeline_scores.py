"""The score of new people's timelines, as plain data for the summary."""

from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import json_numbers
from kinetrust.tasks.bouts import TimelineScore
from kinetrust.validation.evaluation import Evaluation


def summarise_timeline(result: Evaluation) -> Json:
    """The default way to predict stands at the top, and each other under its name."""
    timeline = result.timeline
    if not timeline:
        return {}

    def plain(score: TimelineScore) -> Json:
        return {
            "accuracy": score.accuracy.value,
            "interval": json_numbers(score.accuracy[1:]),
            "answered": score.answered,
            "bouts": {
                name: {"count": n, "found": score.found[name], "share": score.found[name] / n}
                for name, n in timeline.bouts.items()
            },
        }

    ways = {name: plain(score) for name, score in timeline.ways.items()}
    durations = zip(result.windows.classes, timeline.smoothing.durations_s, strict=True)
    summary = {
        **ways.pop("default"),
        "seconds": timeline.seconds,
        **ways,
        "durations_s": dict(durations),
        "order_learnt": timeline.smoothing.has_order,
    }
    return {"timeline": summary}
