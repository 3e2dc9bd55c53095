"""What differs between operating systems, under one set of names."""

import sys

if sys.platform == "win32":
    from stn_setup.windows import *  # noqa: F403
else:
    from stn_setup.linux import *  # noqa: F403
