"""What an exported model takes and gives, and how that is written in its metadata."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import starmap
from typing import Any, Self

import numpy as np

from kinetrust._version import __version__
from kinetrust.data.channels import Channel
from kinetrust.data.covariates import input_feature
from kinetrust.data.features import Feature
from kinetrust.data.findings import Finding
from kinetrust.data.frames import FrameSize
from kinetrust.data.layout import Layout
from kinetrust.data.modality import MODALITIES, Cut, Modality, ReadyFeatures, Sensors, Skeletons
from kinetrust.data.options import Reading
from kinetrust.data.windows import Windows
from kinetrust.deployment.heads.classes import Classes
from kinetrust.deployment.heads.head import Decoding, Head
from kinetrust.deployment.heads.registry import FORMAT, HEADS
from kinetrust.features.wearing.reference import Reference
from kinetrust.models.privacy import Guarantee
from kinetrust.preprocessing.unit_inference import scales_from_standard
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import duration, listing, rate
from kinetrust.tasks.adapting import Adapter

COVARIATES, UNFAMILIARITY, SIDE = "covariates", "unfamiliarity", "side"
# A value inside the graph: the general model's probabilities, followed by the embedding.
EMBEDDED = "embedded"
_FORMAT_OF_COVARIATES = 2
# The unfamiliarity of a window whose only fault is that it would fit far better if turned.
SEEMS_TURNED = 1 + 2**-10


@dataclass(frozen=True)
class Contract:
    """The input that a model takes, and what is known of its answers.

    Attributes
    ----------
    head
        What its outputs mean.
    channels
        In the input's order. For ready features, the columns.
    scales
        What turns each channel from g, rad/s or µT into the unit that the model learnt from.
    cutting
        How the windows were made. Clips and turns may have any number of samples.
    window_samples, hop_samples
        For clips and turns, those of a typical one.
    longest_samples
        The longest window in training.
    about
        The model's description and scores.
    covariates
        What it takes besides movement, in the order of its second input.
    frame_size
        That of the training video, which key points from 0 to 1 are taken to share.
    sides
        What -1 and 1 mean in the output `side`, if it has one.
    wearing
        What each device's windows looked like in training.
    adapter
        What it takes to adapt to a person, if the model can.
    """

    head: Head
    channels: tuple[Channel, ...]
    scales: tuple[float, ...]
    modality: Modality
    cutting: Cut
    about: Mapping[str, Any]
    rate_hz: float = 0
    window_samples: int = 0
    hop_samples: int = 0
    longest_samples: int = 0
    covariates: tuple[Feature, ...] = ()
    frame_size: FrameSize | None = None
    sides: tuple[str, ...] = ()
    wearing: tuple[Reference, ...] = field(default=(), compare=False, repr=False)
    adapter: Adapter | None = field(default=None, compare=False)

    @classmethod
    def for_signal(cls, windows: Windows, examples: list[Floats], head: Head, about: Any) -> Self:
        signal = windows.signal
        assert signal
        length = int(np.median(windows.lengths))
        # A model that knows clips of one length only is given windows of that length.
        cut = Cut.SLIDING if windows.cut is Cut.CLIPS and windows.length_s else windows.cut
        overlap = usual_overlap(windows) if cut.has_one_length else signal.modality.overlap
        return cls(
            head=head,
            channels=signal.channels,
            scales=scales_from_standard(signal.channels, np.hstack(examples), signal.rate_hz),
            modality=signal.modality,
            cutting=cut,
            about=about,
            rate_hz=signal.rate_hz,
            window_samples=length,
            hop_samples=max(1, round(length * (1 - overlap))),
            longest_samples=int(windows.lengths.max()),
            frame_size=windows.origin.frame_size,
        )

    @classmethod
    def for_table(cls, windows: Windows, head: Head, about: Any) -> Self:
        assert windows.table
        columns = tuple(Channel(f.name, f.name) for f in windows.table.features)
        return cls(head, columns, (1,) * len(columns), ReadyFeatures(), Cut.ROWS, about)

    @property
    def layout(self) -> Layout | None:
        return self.modality.layout

    @property
    def abstention(self) -> str:
        return self.head.abstention

    @property
    def marks_wear(self) -> bool:
        """A model that was taught stillness as a class judges it itself."""
        return not self.about.get("trained_on", {}).get("still_class", False)

    @property
    def file_format(self) -> Reading:
        """How the training files were read, if options had to name their columns or joints."""
        options = self.about.get("trained_on", {}).get("file_format", {})
        layout = layout_from(options["layout"]) if "layout" in options else None
        return Reading(**options | {"layout": layout})

    @property
    def adapts(self) -> bool:
        """Whether its run showed a gain from adapting to people without their labels."""
        return bool(self.adapter and self.about.get("adaptation", {}).get("helps"))

    @property
    def input_name(self) -> str:
        return "features" if self.cutting is Cut.ROWS else "windows"

    @property
    def input_shape(self) -> tuple[int | str, ...]:
        samples = self.window_samples if self.cutting.has_one_length else "samples"
        return ("batch", len(self.channels), *([] if self.cutting is Cut.ROWS else [samples]))

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.sources[0] for feature in self.covariates))

    @property
    def in_words(self) -> str:
        columns = listing(self.covariate_columns, most=9)
        return self._movement_in_words + f", and each person’s {columns}" * bool(self.covariates)

    @property
    def _movement_in_words(self) -> str:
        names = listing((channel.name for channel in self.channels), most=9)
        if self.cutting is Cut.ROWS:
            return f"rows of the features {names}"
        units = listing(dict.fromkeys(channel.unit for channel in self.channels if channel.unit))
        units = units and f", in {units}"
        what = f"whole {self.cutting}"
        if self.cutting is Cut.SLIDING:
            what = f"windows of {duration(self.window_samples / self.rate_hz)}"
        return f"{what} at {rate(self.rate_hz)}, with the channels {names}{units}"

    @property
    def score_in_words(self) -> str:
        if privacy := self.about.get("privacy"):
            guarantee = Guarantee(privacy["epsilon"], privacy["delta"])
            return (
                f"It is differentially private, with {guarantee}, against swapping one client’s "
                "data. So it holds no score or finding of its run, and calls no input unfamiliar."
            )
        if not (score := self.about.get("new_subject")):
            return "It was not tested on new people."
        metric, bounds = self.head.metric, score.get("interval", [None, None])
        interval = "" if None in bounds else " to ".join(map(metric.show, bounds))
        simulated = " simulated" * self.about.get("trained_on", {}).get("simulated", False)
        level = score.get("level", "window")
        return (
            f"Its {metric.title.lower()} on new{simulated} people was "
            f"{metric.show(score[self.head.score_key])}{f' by {level}' * (level != 'window')}"
            f"{interval and f' (95% interval {interval})'}{self.head.beside_score(score)}."
        )

    @property
    def findings(self) -> list[Finding]:
        """The reasons why its run could not be trusted."""
        return [Finding(code, "critical", text) for code, text in self.about.get("critical", ())]

    def decoding(self, *, smooth: bool, threshold: float) -> Decoding:
        rate_hz = self.rate_hz or 1
        return Decoding(
            smooth=smooth,
            threshold=threshold,
            cutting=self.cutting,
            hop_s=self.hop_samples / rate_hz,
            window_s=self.window_samples / rate_hz,
            one_label_each=self.about.get("trained_on", {}).get("one_label_each", False),
            calibrated=self.about.get("calibrated", False),
        )

    def metadata(self) -> dict[str, str]:
        """Every value is JSON."""
        in_time = {
            "rate_hz": self.rate_hz,
            "window_s": self.rate_hz and self.window_samples / self.rate_hz,
            **{key: getattr(self, key) for key in _LENGTHS},
        }
        covariates = {feature.name: feature.sources[0] for feature in self.covariates}
        values = {
            "kinetrust_format": max(self.head.format, _FORMAT_OF_COVARIATES * bool(covariates)),
            "kinetrust": __version__,
            "task": self.head.task,
            **self.head.metadata(),
            "abstention": self.abstention,
            **{key: [getattr(c, name) for c in self.channels] for key, name in _COLUMNS.items()},
            "scales": self.scales,
            "modality": self.modality.name,
            "cutting": self.cutting,
            **(in_time if self.rate_hz else {}),
            **({"layout": asdict(self.layout)} if self.layout else {}),
            **({COVARIATES: covariates} if covariates else {}),
            **({"frame_size": str(self.frame_size)} if self.frame_size else {}),
            **({"sides": self.sides} if self.sides else {}),
            **({"wearing": [each.to_json() for each in self.wearing]} if self.wearing else {}),
            **({"adapter": self.adapter.to_json()} if self.adapter else {}),
            **self.about,
        }
        return {key: json.dumps(value, allow_nan=False) for key, value in values.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], name: str) -> Self:
        try:
            if json.loads(metadata["kinetrust_format"]) > FORMAT:
                raise InputError(f"{name} is from a newer Kinetrust. Update Kinetrust.")
            values = _parsed(metadata)
            columns = zip(*(values[key] for key in _COLUMNS), strict=True)
            contract = cls(
                # The first release named no task.
                head=HEADS[values.get("task", Classes.task)].from_metadata(values),
                channels=tuple(Channel(*column) for column in columns),
                scales=tuple(values["scales"]),
                modality=_modality_from(values),
                cutting=Cut(values["cutting"]),
                about=_without_false_claim({key: values[key] for key in _ABOUT if key in values}),
                covariates=tuple(starmap(input_feature, values.get(COVARIATES, {}).items())),
                frame_size=values.get("frame_size") and FrameSize.parse(values["frame_size"]),
                sides=tuple(map(str, values.get("sides", ()))),
                wearing=tuple(
                    Reference.from_json(each, len(values["channels"]), values["rate_hz"])
                    for each in values.get("wearing", ())
                ),
                adapter=_adapter_from(values),
                **{key: values.get(key, 0) for key in ("rate_hz", *_LENGTHS)},
            )
            _check_usable(contract)
            return contract
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{name} was not written by `kinetrust export`, or its metadata was changed. "
                "Export it again."
            ) from None


def _parsed(metadata: Mapping[str, str]) -> dict[str, Any]:
    """Other tools may have added entries, which need not be JSON."""
    values = {}
    for key, text in metadata.items():
        with suppress(ValueError):
            values[key] = json.loads(text)
    if (metadata.keys() - values.keys()) & {
        *_ABOUT,
        COVARIATES,
        "task",
        "modality",
        "layout",
        "smoothing",
        "adapter",
        "wearing",
    }:
        raise ValueError
    return values


def _without_false_claim(about: dict[str, Any]) -> dict[str, Any]:
    """The first release claimed privacy in the description alone, for files with exact values."""
    claim = r", under client-level differential privacy \([^)]*\)"
    description, n_claims = re.subn(claim, "", about.get("model", ""))
    if "privacy" in about or not n_claims:
        return about
    message = (
        "This file claims differential privacy, but an earlier Kinetrust wrote it with exact "
        "values of the training data. Do not share it as private: export the run again."
    )
    critical = [*about.get("critical", ()), ["not-private", message]]
    return about | {"model": description, "critical": critical}


def _check_usable(contract: Contract) -> None:
    """Raise an error unless new data could be cut, scaled and labelled by it."""
    in_time = contract.cutting is not Cut.ROWS
    lengths = [getattr(contract, key) for key in _LENGTHS] if in_time else []
    amounts = [*map(abs, contract.scales), *lengths, *[contract.rate_hz] * in_time]
    if not (
        all(isinstance(channel.name, str) for channel in contract.channels)
        and 0 < len(contract.channels) == len(contract.scales)
        and len(contract.sides) in (0, 2)
        and all(isinstance(length, int) for length in lengths)
        and all(0 < amount < np.inf for amount in amounts)
        # These read the rest of the metadata.
        and all(
            [contract.in_words, contract.score_in_words, contract.file_format, *contract.findings]
        )
    ):
        raise ValueError


def _adapter_from(values: Mapping[str, Any]) -> Adapter | None:
    if "adapter" not in values:
        return None
    scores = values.get("adaptation")
    if scores and not all(0 <= scores[step] <= 1 for step in ("before", "unlabelled", "labelled")):
        raise ValueError
    return Adapter.from_json(values["adapter"], len(values["classes"]))


def _modality_from(values: Mapping[str, Any]) -> Modality:
    layout = layout_from(values["layout"]) if values.get("layout") else None
    # The first release did not name the modality.
    implied = Skeletons if layout else ReadyFeatures if values["cutting"] == Cut.ROWS else Sensors
    kind: type[Modality] = MODALITIES[values.get("modality", implied.name)]
    if (kind.name == Skeletons.name) != bool(layout):
        raise ValueError
    return kind(layout)


def layout_from(fields: Mapping[str, Any]) -> Layout:
    return Layout(fields["name"], *(tuple(fields[key]) for key in ("joints", "parents", "parts")))


_COLUMNS = {
    "channels": "name",
    "sources": "source",
    "axes": "axis",
    "units": "unit",
    "quantities": "quantity",
    "guessed_units": "guessed_unit",
}
_LENGTHS = ("window_samples", "hop_samples", "longest_samples")
_ABOUT = (
    "model",
    "trained_on",
    "new_subject",
    "adaptation",
    "critical",
    "calibrated",
    "holds_training_rows",
    "privacy",
)
