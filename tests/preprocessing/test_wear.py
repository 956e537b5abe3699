from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.preprocessing.long_recordings import with_wear
from tests.wearing import RATE_HZ, Wearer, acc_frame, labelled_frame


def codes(data):
    return {finding.code: finding for finding in data.findings}


def unworn_minutes(data):
    return [
        [(r.start + end) / r.rate_hz / 60 for end in stretch] for r in data for stretch in r.unworn
    ]


def load(*parts, **options):
    return kt.load(acc_frame(*parts), rate_hz=RATE_HZ, **options)


@pytest.mark.parametrize(("noise_g", "unit"), [(0, 1), (0.004, 9.81), (0.01, 1), (0.004, 4096)])
def test_seventy_minutes_on_a_table_are_found_to_the_second(noise_g, unit):
    person = Wearer(noise_g=noise_g)
    parts = person.walking(5.07), person.table(70), person.walking(3)
    data = load(*(part * unit for part in parts))
    np.testing.assert_allclose(unworn_minutes(data), [[5.07, 75.07]], atol=1 / 60)
    assert "1 h 10 min" in codes(data)["not-worn"].message


@pytest.mark.parametrize(
    ("doing", "minutes"), [("night", 480), ("sitting", 180), ("breathing", 200), ("table", 55)]
)
def test_sleep_quiet_sitting_and_short_rests_are_worn(doing, minutes):
    person = Wearer()
    data = load(person.walking(2), getattr(person, doing)(minutes), person.walking(2))
    assert not data[0].unworn
    assert "not-worn" not in codes(data)


def test_a_table_beside_sleep_ends_where_the_breathing_begins():
    person = Wearer()
    data = load(person.table(70), person.breathing(70), person.table(65))
    np.testing.assert_allclose(unworn_minutes(data), [[0, 70], [140, 205]], atol=0.2)


def test_a_sway_that_never_ends_is_no_breathing():
    assert unworn_minutes(load(Wearer().breathing(400))) == [[0, 400]]


def test_the_noise_of_a_slow_device_is_no_breathing_at_a_higher_rate():
    table = Wearer(rate_hz=10, noise_g=0.011).table(65)
    data = kt.load(acc_frame(table, time=np.arange(table.shape[1]) / 10), rate_hz=100)
    np.testing.assert_allclose(unworn_minutes(data), [[0, 65]], atol=0.01)


def test_a_bump_does_not_end_non_wear_and_a_walk_does():
    person, flat = Wearer(), (0, 0, 1)
    bumped = person.table(40, flat), person.walking(0.2), person.table(39.8, flat)
    moved = person.walking(1), person.table(69)
    data = load(*bumped, *moved, person.walking(10), person.table(60))
    np.testing.assert_allclose(unworn_minutes(data), [[0, 150], [160, 220]], atol=0.02)


@pytest.mark.parametrize(
    ("minutes", "last_c", "is_unworn"),
    [(30, 22, True), (30, 33, False), (100, 33, False), (200, 33, True), (70, 29, True)],
)
def test_a_device_that_cools_is_off_and_one_that_stays_warm_is_on(minutes, last_c, is_unworn):
    person = Wearer()
    recording = load(person.walking(5), person.table(minutes), person.walking(1))[0]
    since_s = (np.arange(len(recording) / RATE_HZ) - 300).clip(0)
    celsius = last_c + (33 - last_c) * np.exp(-since_s / 600)
    data = with_wear(kt.Dataset((replace(recording, unworn=(), temperature=celsius),)))
    assert bool(data[0].unworn) == is_unworn


def test_zeros_of_idle_sleep_are_stillness_and_not_a_gap():
    person, flat = Wearer(), (0, 0, 1)
    nap, away = (np.zeros((3, minutes * 60 * RATE_HZ)) for minutes in (4, 70))
    still = person.table(0.5, flat), nap, person.table(0.5, flat)
    data = load(person.walking(5), *still, person.walking(5), away, person.walking(5))
    assert len(data) == 1
    np.testing.assert_allclose(unworn_minutes(data), [[15, 85]], atol=0.02)
    assert "idle-sleep" in codes(data)


def test_a_person_is_not_away_while_one_of_their_devices_moves():
    person = Wearer()
    hip = acc_frame(person.walking(70)).rename(lambda name: f"hip_{name}")
    assert not kt.load(acc_frame(person.table(70)).hstack(hip), rate_hz=RATE_HZ)[0].unworn


class Counter:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def awake(self, minutes):
        return self.rng.integers(20, 900, minutes)

    def stirring(self, minutes, every):
        return self.awake(minutes) * (np.arange(minutes) % every == every // 2)


def counts(*parts, name="counts", epoch_s=60):
    values = np.concatenate(parts).repeat(60 // epoch_s)
    return kt.load(pl.DataFrame({name: values}), rate_hz=1 / epoch_s)


@pytest.mark.parametrize("epoch_s", [60, 10])
@pytest.mark.parametrize("floor", [0, 8])
def test_ninety_quiet_minutes_of_counts_are_non_wear_across_a_bump(floor, epoch_s):
    person = Counter()
    rest = np.full(50, floor), person.awake(2), np.full(48, floor)
    short = np.full(80, floor)
    data = counts(person.awake(90), *rest, person.awake(90), short, epoch_s=epoch_s)
    assert unworn_minutes(data) == [pytest.approx([90, 190])]


def test_a_long_quiet_spell_amid_sleep_is_worn():
    person = Counter()
    night = person.stirring(200, 12), np.zeros(130), person.stirring(150, 12)
    assert not counts(person.awake(300), *night, person.awake(300))[0].unworn


@pytest.mark.parametrize("every", [15, 45, 200])
def test_a_day_of_bumps_is_not_worn(every):
    person = Counter()
    data = counts(person.awake(300), person.stirring(1440, every), person.awake(300))
    assert data[0].n_unworn(300, 1740) > 1380
    assert data[0].n_unworn(0, 300) == 0


def test_a_night_without_steps_is_worn_and_a_day_is_not():
    day = Counter().awake(900)
    data = counts(day, np.zeros(540), day, np.zeros(1440), name="steps")
    assert unworn_minutes(data) == [pytest.approx([2340, 3780])]


def study(extra_label, who):
    frames = []
    for number in range(3):
        person = Wearer(number)
        parts = [("walk", person.walking(1)), ("rest", person.breathing(1))]
        parts += [(extra_label, person.table(70))] * (number in who)
        frames.append(labelled_frame(f"p{number}", *parts))
    return kt.load(pl.concat(frames), rate_hz=RATE_HZ)


def test_non_wear_stays_out_of_windows_and_the_class_is_named():
    windows = kt.window(study("rest", who=[0]))
    assert (windows.starts + windows.lengths).max() <= 121 * RATE_HZ
    assert "96% of “rest”" in codes(windows)["not-worn"].message


def test_a_class_that_is_stillness_itself_is_kept():
    windows = kt.window(study("on the table", who=[0, 1]))
    assert (windows.labels == "on the table").sum() > 6000
    assert "“on the table”" in codes(windows)["still-class"].message
    assert "not-worn" not in codes(windows)


@pytest.mark.parametrize("is_confounded", [True, False])
def test_non_wear_that_predicts_the_label_is_a_confounder(is_confounded):
    frames = []
    for number in range(20):
        activity, group = Counter(number).awake(2880), number % 2
        activity[: 500 + 40 * number] *= group if is_confounded else number // 2 % 2
        frames.append(
            pl.DataFrame({"subject": f"p{number}", "label": "ab"[group], "counts": activity})
        )
    found = codes(kt.load(pl.concat(frames), rate_hz=1 / 60))
    assert ("label-confounded" in found) == is_confounded
    assert not is_confounded or "time without wear" in found["label-confounded"].message


def test_the_idle_days_of_depresjon_are_not_worn(real_data):
    data = kt.load(real_data / "depresjon", pattern="{label}/{subject}.csv")
    days = [
        (r.samples[0, start : start + 1440].mean(), r.n_unworn(start, start + 1440) / 1440)
        for r in data
        for start in range(0, len(r) - 1440, 1440)
    ]
    level, unworn = np.array(days).T
    assert unworn[level < 15].mean() > 0.97
    assert unworn[level > 100].mean() < 0.04
