"""Install a JDK into FOLDER unless the machine has a Java that Spark runs on."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SUITABLE = ("17", "21")


def java_version() -> str | None:
    """The major version of the Java that Spark would start."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None:
        return None
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(\d+)', banner)
    return found[1] if found else None


if __name__ == "__main__" and java_version() not in SUITABLE:
    print(f"Found no Java {' or '.join(SUITABLE)}; installing one into {sys.argv[1]}", flush=True)
    installer = Path(__file__).with_name("conda_install.py")
    subprocess.run([sys.executable, installer, sys.argv[1], f"openjdk={SUITABLE[0]}"], check=True)
