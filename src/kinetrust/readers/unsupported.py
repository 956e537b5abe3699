"""Formats that are recognised and not read: what each is, its suffixes, and how to export it."""

_TO_CSV = "Export its raw samples as CSV with"
_TO_MARKERS = "Export it as C3D or TRC from"

UNSUPPORTED = [
    (
        "ActiLife's database of epoch counts",
        ".agd",
        "Give the .gt3x file that it was made from, or export its epochs from ActiLife as CSV.",
    ),
    (
        "an activPAL recording",
        ".datx .pal .pml",
        "In PALanalysis or PALbatch, export the uncompressed acceleration data as CSV.",
    ),
    (
        "an Actiwatch or MotionWatch recording",
        ".awd .aw5 .awc .mtn",
        "Export its epochs as CSV with Actiware or MotionWare.",
    ),
    (
        "a McRoberts DynaPort recording",
        ".omx",
        f"{_TO_CSV} McRoberts' software, or Open Movement's omconvert.",
    ),
    (
        "a Garmin FIT activity",
        ".fit",
        "Convert it with the FIT SDK's FitCSVTool. It has raw motion only if an app logged it.",
    ),
    (
        "a GPS track",
        ".gpx .tcx .kml",
        "It holds no motion sensor's samples. Export those from the device as CSV.",
    ),
    (
        "XML, such as Apple Health's export",
        ".xml",
        "Apple Health keeps totals and no raw motion: record that with Sensor Logger or phyphox. "
        "Save other XML as CSV.",
    ),
    (
        "an Empatica EmbracePlus recording, or other Avro data",
        ".avro",
        "Convert its accelerometer's records to CSV with the fastavro package.",
    ),
    (
        "a Lab Streaming Layer recording",
        ".xdf .xdfz",
        "Load it with pyxdf or MATLAB's load_xdf, and save the motion stream as CSV.",
    ),
    ("an Xsens MVN recording", ".mvn .mvnx", "Export it from MVN Analyze as BVH or C3D."),
    (
        "an Xsens MT Manager log",
        ".mtb",
        "Export it from MT Manager as ASCII text, with acceleration and rate of turn.",
    ),
    (
        "a Delsys recording",
        ".hpf .shpf .delsys",
        f"{_TO_CSV} Delsys File Utility or Trigno Discover.",
    ),
    ("a BIOPAC recording", ".acq", "Save it from AcqKnowledge as EDF, MAT or text."),
    ("a WFDB record", ".hea", "Convert it with `rdsamp -c -p -v` or the wfdb package."),
    ("a LabVIEW recording", ".tdms", "Convert it to CSV or HDF5 with the npTDMS package."),
    (
        "a ROS recording",
        ".bag .mcap .db3",
        "Export the IMU's topic as CSV, for instance with PlotJuggler.",
    ),
    ("a Qualisys recording", ".qtm", f"{_TO_MARKERS} Qualisys Track Manager."),
    ("an OptiTrack take", ".tak", f"{_TO_MARKERS} Motive."),
    (
        "a Vicon trial's raw data",
        ".x1d .x2d",
        "Reconstruct and label it in Nexus, and give its C3D file.",
    ),
    ("a Visual3D workspace", ".cmz .cmo", "Export its trials from Visual3D as C3D."),
    (
        "a 3D animation",
        ".fbx .glb .gltf .dae",
        "Import it into Blender, and export the armature as BVH.",
    ),
    (
        "an Acclaim skeleton or motion",
        ".asf .amc",
        "Use the same take's C3D or BVH file, or convert the pair to BVH.",
    ),
    ("an OpenSim model", ".osim", "Give the trial's markers (.trc) or joint angles (.mot)."),
    ("a SLEAP project", ".slp", "Export it from SLEAP as an analysis CSV."),
    (
        "a Kinect recording",
        ".xef .mkv",
        "Track the body with the Kinect SDK or a pose tool, and save its joints as CSV.",
    ),
    (
        "a video",
        ".mp4 .mov .avi .m4v .mpg .webm .wmv",
        "Track the body first, with OpenPose, MediaPipe or DeepLabCut, and give their output.",
    ),
    (
        "a NumPy array",
        ".npy .npz",
        "In Python, give windows to `Windows.from_arrays`, or samples to `load` as a data frame.",
    ),
    (
        "a Python pickle, which could run any code when opened",
        ".pkl .pickle",
        "If you trust it, load it yourself and save it with `to_parquet` or `to_csv`.",
    ),
    ("R's data", ".rds .rda .rdata", "In R, save it with `write.csv`."),
    ("a file of SPSS, Stata or SAS", ".sav .dta .sas7bdat .xpt", "Export it from there as CSV."),
    ("an old Excel or OpenDocument workbook", ".xls .ods", "Save it as xlsx or CSV."),
    (
        "an SQLite database",
        ".sqlite .sqlite3 .db",
        "Export its table of samples with `sqlite3 -header -csv`.",
    ),
    ("an archive", ".tar .tgz .tar.gz .7z .rar .bz2 .xz", "Unpack it, and give the folder."),
    (
        "a binary file, and not GENEActiv's",
        ".bin",
        f"{_TO_CSV} its maker's software, such as Consensys for Shimmer.",
    ),
    (
        "not in the European Data Format",
        ".edf .bdf",
        "If it is an EyeLink file, convert it with edf2asc.",
    ),
]
