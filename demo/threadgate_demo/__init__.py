"""A Runtime, the proxy and a phone-sized chat page, in one command."""

import sys

if sys.version_info < (3, 14):
    sys.exit("The demo needs Python 3.14 or later. Only the plugin runs on older ones.")
