"""The site's own settings, with its state in a throwaway folder that child processes share."""

import atexit
import os
import shutil
import tempfile

os.environ["EVALSITE_HOME"] = tempfile.mkdtemp(prefix="evalsite-test-")
atexit.register(shutil.rmtree, os.environ["EVALSITE_HOME"], ignore_errors=True)

from evalsite.settings import *  # noqa: F403
from evalsite.settings import DATABASES, HOME

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
