import pytest

# For tests in which the index plays no part.
one_database = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
