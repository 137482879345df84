"""The proxy that stands in front of the Runtime."""

import sys

if sys.version_info < (3, 14):
    sys.exit("The proxy needs Python 3.14 or later. Only the plugin runs on older ones.")
