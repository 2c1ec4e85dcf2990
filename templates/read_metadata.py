"""Asks the back end of the project in the working folder for its metadata, and builds nothing."""

import zipfile
from pathlib import Path

from build import BuildBackendException, BuildException, ProjectBuilder

out = Path("/stage/out")
out.mkdir()
try:
    project = ProjectBuilder(".")
    if unmet := sorted({chain[0] for chain in project.check_dependencies("wheel")}):
        (out / "unmet.txt").write_text("\n".join(unmet))
    else:
        info = Path(project.metadata_path("/stage/metadata"))
        with zipfile.ZipFile(out / "metadata-none-any.whl", "w") as wheel:
            wheel.writestr(zipfile.ZipInfo("METADATA"), (info / "METADATA").read_bytes())
except (BuildException, BuildBackendException) as error:
    # The back end has printed the cause, and our own traceback would push it out of sight.
    raise SystemExit(str(error)) from None
