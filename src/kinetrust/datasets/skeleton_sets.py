"""Public skeleton sets, recognised by their folders: Kinect gait, UTD-MHAD and NTU RGB+D."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.windows import TRAIN_ONLY, Origin
from kinetrust.preprocessing.cleaning import clean
from kinetrust.readers.files import list_files
from kinetrust.readers.many_files import read_recordings
from kinetrust.readers.mocap.kinect import UTD_NAME
from kinetrust.readers.source import Source
from kinetrust.readers.tables.loading import read_table
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import count, natural_key

KINECT_GAIT = Origin("Kinect gait", "Andersson and Araujo, 2015", outcome="BMI")
UTD_MHAD = Origin("UTD-MHAD", "Chen, Jafari and Kehtarnavaz, 2015")
NTU = Origin("NTU RGB+D", "Shahroudy, Liu, Ng and Wang, 2016")
NTU_120 = Origin("NTU RGB+D 120", "Liu, Shahroudy, Perez, Wang, Duan and Kot, 2020")

BMI = "BMI (kg/m²)"
_PEOPLE_TABLE = "GenderBMIData/person-data.csv"
# The published five-fold protocol leaves out these sixth walks, and anyone with under five.
_SPARE_WALKS = {("Person034", "1"), ("Person036", "3"), ("Person053", "5"), ("Person096", "6")}
_UTD_ACTIONS = (
    *("swipe left", "swipe right", "wave", "clap", "throw", "cross arms", "basketball shot"),
    *("draw x", "circle clockwise", "circle counter-clockwise", "draw triangle", "bowling"),
    *("boxing", "baseball swing", "tennis forehand", "arm curl", "tennis serve", "push", "knock"),
    *("catch", "pick up and throw", "jog", "walk", "sit to stand", "stand to sit", "lunge"),
    "squat",
)
_NTU_NAME = re.compile(r"(?:.*/)?S(\d{3})C(\d{3})P(\d{3})R\d{3}(A\d{3})\.skeleton")
# X-Sub of the 120 actions. That of the first 60 is the same for its 40 performers.
_NTU_TRAINING_PEOPLE = {
    *(1, 2, 4, 5, 8, 9, *range(13, 20), 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50),
    *(*range(52, 60), 70, 74, 78, *range(80, 87), 89, *range(91, 96), 97, 98, 100, 103),
}
# The set of 60 actions was recorded in the first 17 set-ups.
_NTU_60_SETUPS = 17


def is_kinect_gait(folder: Path) -> bool:
    return (folder / _PEOPLE_TABLE).is_file()


def read_kinect_gait(study: Source) -> Dataset:
    table, tally = read_table(study.path / _PEOPLE_TABLE, _PEOPLE_TABLE), study.tally
    needed = ["Individual", "Height", "Weight (Kg)"]
    if not set(needed) <= set(table.frame.columns):
        raise InputError(f"{_PEOPLE_TABLE} needs the columns Individual, Height and Weight (Kg).")
    # The table's own BMI column shows 0 for a missing weight, so it is not used.
    indices = {
        person: weight / height**2
        for person, height, weight in zip(
            table.texts(needed[0]), *(table.numbers(c) for c in needed[1:]), strict=True
        )
        if height and weight
    }
    classes = {person: _bmi_class(bmi) for person, bmi in indices.items()}
    sources, walks = [], {person: list[str]() for person in classes}
    for name in list_files(study.path):
        if found := re.fullmatch(r"[^/]+/([^/]+)/(\d+)\.txt", name):
            if found[1] not in classes:
                tally.add("no-weight", found[1], not tally.has("no-weight", found[1]))
                continue
            known = {"subject": found[1], "label": classes[found[1]]}
            sources.append(study.file(name, known, trial=(name,)))
            walks[found[1]] += [name] * (found.groups() not in _SPARE_WALKS)
    folds = {
        name: k for names in walks.values() if len(names) >= 5 for k, name in enumerate(names[:5])
    }
    attributes = {person: {BMI: f"{bmi:.2f}"} for person, bmi in indices.items()}
    return replace(_read(sources, folds, study, KINECT_GAIT), attributes=attributes)


def _bmi_class(bmi: float) -> str:
    return "underweight" if bmi < 18.5 else "normal" if bmi < 25 else "overweight"


def is_utd_mhad(folder: Path) -> bool:
    return any(UTD_NAME.fullmatch(path.name) for path in folder.glob("a*_skeleton.mat"))


def read_utd_mhad(study: Source) -> Dataset:
    sources, folds = [], {}
    for found in filter(None, map(UTD_NAME.fullmatch, list_files(study.path))):
        name, action, subject = found[0], int(found[1]), found[2]
        label = _UTD_ACTIONS[action - 1] if 0 < action <= len(_UTD_ACTIONS) else f"action {action}"
        sources.append(study.file(name, {"subject": subject, "label": label}, trial=(name,)))
        folds[name] = TRAIN_ONLY if int(subject) % 2 else 0
    return _read(sources, folds, study, UTD_MHAD)


def is_ntu(folder: Path) -> bool:
    return any(_NTU_NAME.fullmatch(path.name) for path in folder.glob("S*.skeleton"))


def read_ntu(study: Source) -> Dataset:
    sources, folds, is_120 = [], {}, False
    for found in filter(None, map(_NTU_NAME.fullmatch, list_files(study.path))):
        name, (setup, camera, person) = found[0], map(int, found.groups()[:3])
        known = {"subject": f"P{found[3]}", "label": found[4]}
        sources.append(study.file(name, known, trial=(name,)))
        is_120 |= setup > _NTU_60_SETUPS
        is_test = {
            "x-sub": person not in _NTU_TRAINING_PEOPLE,
            "x-view": camera == 1,
            "x-set": setup % 2 == 1,
        }[study.options.split or "x-sub"]
        if study.options.split != "x-view" or setup <= _NTU_60_SETUPS:
            folds[name] = 0 if is_test else TRAIN_ONLY
    if study.options.split == "x-set" and not is_120:
        raise InputError(
            "x-set is a split of NTU RGB+D 120, and this folder has only the first 17 set-ups. "
            "Add S018 to S032, or choose x-sub or x-view."
        )
    data = _read(sources, folds, study, NTU_120 if is_120 else NTU)
    if len(folds) == len(sources):
        return data
    message = (
        "x-view is published for the first 60 actions only, so the official split leaves out "
        f"{count(len(sources) - len(folds), 'clip')} of later set-ups. For all 120, choose x-sub "
        "or x-set."
    )
    return replace(data, findings=(*data.findings, Finding("split-partial", "warning", message)))


def _read(
    sources: Sequence[Source], folds: Mapping[str, int], study: Source, origin: Origin
) -> Dataset:
    if not sources:
        raise InputError(f"This copy of {origin.title} has no recordings with a label.")
    ordered = sorted(sources, key=lambda source: natural_key(source.name))
    raws = read_recordings(ordered, study.tally)
    data = clean(raws, study.options, study.tally, origin, study.target)
    return replace(data, official_folds=folds)
