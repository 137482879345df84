"""A Runtime, the proxy and a phone-sized chat page, in one command."""
