"""What adapting to a person gains, as plain data and in words."""

from collections.abc import Iterator

from kinetrust.reporting.packing import Json
from kinetrust.runtime.text import duration, json_numbers
from kinetrust.validation.adaptation import LABELLED, LABELLED_WINDOWS, UNLABELLED
from kinetrust.validation.evaluation import Evaluation

_MOST = LABELLED_WINDOWS[-1]


def summarise_adaptation(result: Evaluation) -> Json:
    if not (adaptation := result.adaptation):
        return {}
    curves = {UNLABELLED: adaptation.unlabelled, LABELLED: adaptation.labelled}
    return {
        "adaptation": adaptation.rows(),
        "adaptation_details": {
            "used_by_predict": adaptation.helps,
            "people_adapted": adaptation.n_adapted,
            "same_recording": adaptation.same_recording,
            "rare_classes": list(adaptation.rare),
            "recall": {name: json_numbers(s.recalls) for name, s in adaptation.steps.items()},
            "curves": {name: [step.to_json() for step in curve] for name, curve in curves.items()},
        },
    }


def adaptation_lines(result: Evaluation) -> Iterator[str]:
    if not (adaptation := result.adaptation):
        yield from (f.message for f in result.findings if f.code == "not-adapted")
        return
    before, unlabelled, labelled = (step.accuracy.value for step in adaptation.steps.values())
    if adaptation.helps:
        yield (
            f"Adapting to each person without labels takes the accuracy from {before:.1%} to "
            f"{unlabelled:.1%}, so the exported model does it."
        )
    elif adaptation.harms_timeline:
        yield (
            f"Adapting to each person without labels takes the accuracy from {before:.1%} to "
            f"{unlabelled:.1%}, but loses on whole recordings, so the exported model goes without."
        )
    else:
        yield (
            f"Adapting to each person without labels gains nothing clear on {before:.1%}, so the "
            "exported model does not do it."
        )
    most = adaptation.labelled[-1]
    seconds = f" ({duration(round(most.seconds))} a person)" if result.windows.signal else ""
    yield f"With up to {_MOST} labelled windows a class{seconds}, it is {labelled:.1%}."
