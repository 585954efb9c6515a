"""Rerun this archive in a new environment:  python3 rerun.py

Install the archived code and its pinned dependencies into .venv, and run the study.
New results are written to reports/; the archived results in results/ are not modified.
"""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path


def main() -> None:
    os.chdir(Path(__file__).resolve().parent)
    manifest = json.loads(Path("manifest.json").read_bytes())
    if manifest["python"].split(".")[:2] != list(map(str, sys.version_info[:2])):
        print(
            f"The archive was made with Python {manifest['python']}; its pinned libraries may not install on this one."
        )
    venv.create(".venv", with_pip=True)
    python_path = str(Path(".venv", "Scripts" if os.name == "nt" else "bin", "python").absolute())
    install_command = [python_path, "-m", "pip", "install", "--requirement", "requirements.txt", "./code"]
    run_command = [python_path, "-m", "surveypca", "run", f"./{manifest['study']}.yaml", "publication"]
    sys.exit(subprocess.call(install_command) or subprocess.call(run_command))


if __name__ == "__main__":
    main()
