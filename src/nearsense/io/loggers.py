"""What is particular to one logger or another, as tables of patterns. A new logger is a row."""

# What a program puts before each line that a device prints. The group is when it came: a
# clock time, or milliseconds.
LINE_PREFIXES = {
    "Arduino IDE, PlatformIO": r"(\d\d:\d\d:\d\d\.\d{3}) -?> ?",
    "Zephyr": r"\[(\d\d:\d\d:\d\d\.\d{3}),\d{3}\] <\w+> \w+: ",
    "ESP-IDF": r"[EWIDV] \((\d+)\) [\w.-]+: ",
    "Tera Term, minicom": r"\[((?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d[.:]\d{3})\] ?",
}

# What comes before the sampling rate in the lines above a table.
RATE_WORDS = {
    "most": r"(?:sampl(?:e|ing)|data)[ _]?(?:rate|freq(?:uency)?)|odr|(?:sampled|recorded) at",
    "Xsens": r"(?:update|output)[ _]?rate",
    "ActiGraph": r"date format \S+ at",
}

# What a logger adds to a file's name, which says nothing of the class or the subject.
NAME_SUFFIXES = {
    "MetaWear": r"_MetaWear_[^/]*",
    "a file manager": r"([ _-]+(copy|kopie|copie|copia|backup|bak))+( ?\(?\d+\)?)?(?=\.\w+$)",
}

# What may differ among the names of one recording's files, besides the sensor.
SENSOR_DETAILS = {"MetaWear": r"\d+(\.\d+)? ?Hz"}

# Our name for a sensor, and how paths and columns spell it. The more particular come first.
SENSORS = {
    "total_acc": r"total[ _-]?acc[a-z]*",
    "linear_acc": r"(lin(ear)?|user)[ _-]?acc[a-z]*",
    "acc_uncalibrated": r"accelerometer[ _-]?uncalibrated",
    "gyro_uncalibrated": r"gyroscope[ _-]?uncalibrated",
    "mag_uncalibrated": r"magnetometer[ _-]?uncalibrated",
    "acc": r"acc|accl?|accel|accelerometer|acceleration",
    "gyro": r"gyr|gyro|gyroscope",
    "mag": r"mag|magn|magnet|magnetometer|magnetic([ _-]?field)?|compass",
    "gravity": r"gravity",
    "orientation": r"orientation|quaternion|euler|rotation[ _-]?vector",
    "pressure": r"baro|barometer|pressure",
    "temperature": r"temp|temperature",
    "light": r"light",
    "microphone": r"mic|microphone",
}
# A recording must have one of these, so that classes called `light` and `pressure` stay apart.
MOTION_SENSORS = frozenset(("acc", "total_acc", "linear_acc", "gyro"))

# Files that may be no logs. Each is read only if it has the same columns as the others.
OTHER_FILES = {
    "documents": r"(readme|licen[cs]e|notes?|changelog)\b[^/]*",
    "Sensor Logger": r"(metadata|annotation|location|battery|network|tags)[^/]*",
    "phyphox": r"meta/[^/]*",
    "lists of labels": r"([^/]*[._-])?(labels|annotations)\.\w+",
}
