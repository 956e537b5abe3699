"""Apps' and devices' own formats, written here from their descriptions."""

import shutil

import numpy as np
import polars as pl
import pytest
from samples import ACC, GYRO, assert_same, codes, message, motion, shoaib_file, trial

import kinetrust as kt

G = 9.80665
SECONDS = np.arange(400) / 50
MOVING, TURNING = motion(SECONDS), motion(SECONDS, 1)
BOTH = trial().hstack(trial(names=GYRO, phase=1).drop("time"))


def logger_export(write, folder, platform, standardised=None):
    def sensor(name, values):
        columns = {
            "time": 1_700_000_000_123_456_789 + np.arange(400) * 20_000_000,
            "seconds_elapsed": SECONDS,
        }
        write(
            f"{folder}/{name}.csv",
            pl.DataFrame(columns | dict(zip("zyx", values[::-1], strict=True))),
        )

    sign = -G if platform == "ios" and standardised != "true" else G
    gravity = np.outer([0, 0, 1], np.ones(400))
    sensor("Accelerometer", sign * (MOVING - gravity))
    sensor("Gravity", sign * gravity)
    sensor("Gyroscope", TURNING)
    if platform == "android":
        sensor("TotalAcceleration", G * MOVING)
    speeds = [
        f"{1_700_000_000_123_456_789 + s * 10**9},{s},{-1 if s == 3 else s},-1,48.137154,11.576124"
        for s in range(9)
    ]
    write(
        f"{folder}/Location.csv",
        "\n".join(["time,seconds_elapsed,speed,bearing,latitude,longitude", *speeds]),
    )
    write(f"{folder}/Magnetometer.csv", "")
    extra = ("", "") if standardised is None else (",standardisation", f",{standardised}")
    return write(
        f"{folder}/Metadata.csv",
        f"version,device name,platform{extra[0]}\n3,phone,{platform}{extra[1]}",
    ).parent


@pytest.mark.parametrize("phone", [("android",), ("ios",), ("ios", "false"), ("ios", "true")])
def test_sensor_logger(write, tmp_path, phone):
    folder = logger_export(write, "export", *phone)
    for place in (folder, shutil.make_archive(tmp_path / "a", "zip", folder)):
        data = kt.load(place)
        assert_same(data, kt.load(BOTH))
        assert "Magnetometer.csv" in message(data, "empty-file")


def test_sensor_loggers_speed_on_request_without_its_invalid_values(write):
    (recording,) = kt.load(logger_export(write, "export", "ios"), channels=["acc_*", "speed"])
    assert [c.name for c in recording.channels] == [*ACC, "speed"]
    np.testing.assert_allclose(recording.samples[3], SECONDS, atol=1e-4)


def test_a_folder_of_exports_from_both_platforms(write, tmp_path):
    logger_export(write, "all/p1/walk", "ios")
    logger_export(write, "all/p2/sit", "android")
    with pytest.raises(kt.InputError, match=r'2 exports.*`pattern="\{subject\}/\{label\}"'):
        kt.load(tmp_path / "all")
    data = kt.load(tmp_path / "all", pattern="{subject}/{label}")
    assert [(r.subject, r.spans[0].label) for r in data] == [("p1", "walk"), ("p2", "sit")]
    np.testing.assert_allclose(data[0].samples, data[1].samples, atol=1e-5)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), ("\t", "."), (";", ","), ("\t", ",")])
@pytest.mark.parametrize("one_file", [True, False])
def test_phyphox(write, separator, mark, one_file):
    def text(names, rows):
        lines = [
            separator.join(f"{v:.9E}".replace(".", mark).replace("NAN", "NaN") for v in row)
            for row in rows
        ]
        return "\n".join([separator.join(f'"{name}"' for name in names), *lines])

    acc, gyro = (
        [f"Acceleration {a} (m/s^2)" for a in "xyz"],
        [f"Gyroscope {a} (rad/s)" for a in "xyz"],
    )
    folder = write("export/meta/device.csv", '"property","value"\n"version","1.1"').parents[1]
    if one_file:
        rows = np.vstack([SECONDS, G * MOVING, TURNING, np.linalg.norm(MOVING, axis=0)]).T
        padded = np.vstack([rows, [8, *[np.nan] * 3, 1, 1, 1, np.nan]])
        write(
            "export/Raw Data.csv",
            text(["Time (s)", *acc, *gyro, "Absolute acceleration (m/s^2)"], padded),
        )
    else:
        write(
            "export/Accelerometer.csv", text(["Time (s)", *acc], np.vstack([SECONDS, G * MOVING]).T)
        )
        write("export/Gyroscope.csv", text(["Time (s)", *gyro], np.vstack([SECONDS, TURNING]).T))
    assert_same(kt.load(folder), kt.load(BOTH))


def actigraph(body, epoch="00:00:00"):
    return (
        "------------ Data File Created By ActiGraph GT3X+ ActiLife v6.13.4 Firmware v1.9.2 "
        "date format d/MM/yyyy at 50 Hz  Filter Normal -----------\nSerial Number: MOS2\n"
        f"Start Time 09:00:00\nStart Date 1/02/2024\nEpoch Period (hh:mm:ss) {epoch}\n"
        "Download Time 10:00:00\nDownload Date 3/02/2024\nCurrent Memory Address: 0\n"
        f"Current Battery Voltage: 4.07     Mode = 12\n{'-' * 50}\n{body}"
    ).replace("\n", "\r\n")


@pytest.mark.parametrize("layout", ["header", "bare", "timestamps"])
def test_actigraph(write, layout):
    frame = trial(names=[f"Accelerometer {a}" for a in "XYZ"]).drop("time")
    if layout == "timestamps":
        frame.insert_column(
            0, pl.Series("Timestamp", [f"1/02/2024 09:00:{s:06.3f}" for s in SECONDS])
        )
    path = write("a.csv", actigraph(frame.write_csv(include_header=layout != "bare")))
    assert_same(kt.load(path), kt.load(trial()))
    diary = write("d.csv", "start,end,label\n2024-02-01 09:00:01,2024-02-01 09:00:03,sit")
    assert kt.load(path, spans=diary)[0].spans == ((50, 150, "sit"),)


@pytest.mark.parametrize("layout", ["dated", "named", "bare"])
def test_actigraph_counts_are_read_at_their_epoch(write, layout):
    counts = np.random.default_rng(0).integers(300, size=(3, 50))
    frame = pl.DataFrame(counts.T, ["Axis1", "Axis2", "Axis3"], orient="row")
    if layout == "dated":
        times = pl.Series([f"10:{minute:02}:00" for minute in range(50)])
        frame = frame.with_columns(Date=pl.lit("14/05/2024"), Time=times)
    text = actigraph(frame.write_csv(include_header=layout != "bare"), epoch="00:01:00")
    (recording,) = kt.load(write("a.csv", text.replace("Data File", "Data Table File")))
    assert (recording.rate_hz, recording.modality.name) == (1 / 60, "counts")
    assert recording.local_start.year > 2000
    np.testing.assert_array_equal(recording.samples, counts)


def test_wisdm_loses_no_record(write):
    values = G * motion(np.arange(200) / 20)
    records = [
        f"33,Jogging,{49_105_962_326_000 + 50_000_000 * i},{x},{y},{z}"
        for i, (x, y, z) in enumerate(values.T)
    ]
    records[100] = records[100].rpartition(",")[0] + ","
    endings = [";\n", ",;\n", ";", ";\n\n"]
    text = (
        "".join(record + endings[i % 4] for i, record in enumerate(records))
        + "33,Jogging,0,0,0,0.0;\n"
    )
    data = kt.load(write("WISDM_ar_v1.1_raw.txt", text))
    assert [(r.subject, r.rate_hz, r.spans) for r in data] == [("33", 20, ((0, 200, "Jogging"),))]
    np.testing.assert_allclose(np.delete(data[0].samples * G - values, 100, axis=1), 0, atol=1e-4)
    assert codes(data) >= {"missing-values", "rows-dropped"}


@pytest.mark.parametrize("label_header", ["", "activity"])
def test_shoaib(write, tmp_path, label_header):
    labels = np.repeat(["upstairs", "upsatirs", "sitting"], [100, 100, 200])
    for person in (1, 2):
        write(f"Participant_{person}.csv", shoaib_file(labels, person, label_header))
    data = kt.load(tmp_path)
    assert [(r.subject, len(r.channels), r.spans) for r in data] == [
        (person, 60, ((0, 200, "upstairs"), (200, 400, "sitting"))) for person in "12"
    ]
    wrist = kt.load(tmp_path, channels=["wrist_acc_*"])
    np.testing.assert_allclose(wrist[1].samples, motion(SECONDS, 4), atol=1e-5)


def test_sensor_loggers_files_are_not_read_apart(write, tmp_path):
    logger_export(write, "p1", "ios")
    with pytest.raises(kt.InputError, match="name the folder instead"):
        kt.load(tmp_path, pattern="{subject}/{sensor}.csv")
