"""An index holds the words that an earlier release made, so filters must make the same ones."""

from hashlib import blake2b

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from threadgate_proxy.model.matching import facets

plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
names = st.text(max_size=5)
values = st.recursive(plain, lambda inner: st.lists(inner) | st.dictionaries(names, inner))


def released_words(metadata, path=()):
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from released_words(value, (*path, key))
        elif not isinstance(value, list):
            is_whole = isinstance(value, float) and value.is_integer()
            encoded = msgspec.json.encode([path, key, int(value) if is_whole else value])
            yield blake2b(encoded, digest_size=8).hexdigest()


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.dictionaries(names, values, max_size=4), st.lists(names, max_size=3))
def test_the_words_are_those_of_the_first_release(metadata, outer_keys):
    for key in outer_keys:
        metadata = {key: metadata, f"beside {key}": 1}

    assert list(facets(metadata)) == list(released_words(metadata))
