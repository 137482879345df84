import pytest

from threadgate_proxy.admin.owners_file import read_owners
from threadgate_proxy.model.errors import SetupError
from threadgate_proxy.model.owner import owner_named

A, B = "0b0e5c1a-7f43-4c58-9d1e-3a6f2b8c9d01", "5d2f8e77-1c09-4b6a-8e35-c47a90f1b2e3"
CLEAN = f"thread_id,user\n{A},auth0|żaneta\n{B},007\n"


def read(folder, content):
    path = folder / "owners.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with read_owners(path) as owners:
        return [(entry.thread_id, entry.user) for entry in owners]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Owners, March 2026,\n,,\n" + CLEAN.replace("\n", ",,\n,,\n"),
        CLEAN.removeprefix("thread_id,user\n").rstrip(),
        CLEAN + CLEAN,
        f'Note;User ID;Thread ID\n"two\nlines";auth0|żaneta;{A}\nx, y;007;{B}\n',
        f'"thread_id", "user"\n {A.upper()} , "auth0|żaneta"\u00a0\n{B.replace("-", "")},="007"\n',
    ],
)
def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == [(A, "auth0|żaneta"), (B, "007")]


@pytest.mark.parametrize(
    "user", ["12e45", "108234567890123456789", "1234567890123450", "a.b@c.d", "o'neil", "1.2"]
)
def test_real_ids_are_kept_to_the_letter(tmp_path, user):
    assert read(tmp_path, f"{A},{user}") == [(A, user)]


def test_a_tenant_column_is_read_as_carefully_as_the_users(tmp_path):
    content = f"Tenant ID;user;thread_id\n007;ann;{A}\n;ann;{B}\n"
    assert read(tmp_path, content) == [(A, owner_named("ann", "007")), (B, "ann")]
    with pytest.raises(SetupError, match=r"(?s)line 4: the tenant .*line 5: gives thread"):
        read(tmp_path, f"{content}NULL;ann;{B}\nacme;ann;{A}\n")


def test_a_doubtful_id_can_be_insisted_on(tmp_path):
    assert read(tmp_path, f'{A},"=""1.2E+15"""') == [(A, "1.2E+15")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{B},1.2E+15", "rounded"),
        (f'{B},"1,08235E+20"', "rounded"),
        (f"{B},108234567890123000000", "rounded"),
        (f"{B},42.0", "reformatted"),
        (f'{B},"1,234"', "reformatted"),
        (f"{B},４２", "full-width"),
        (f"{B},2-Mar", "date"),
        (f"{B},#N/A", "error"),
        (f"{B},", "names no user"),
        (f"{B},Doe, Jo", "more than 2 columns"),
        (f"{B},a\x1b[2Jb", r"`a\x1b[2Jb` holds an invisible"),
        (f'{B},"bob\n{B},bob', "quotation mark"),
        (f"{B[:-1]},bob", "is not a thread id"),
        (f"{A},bob", "but line 2 gives it to `ann`"),
    ],
)
def test_an_error_names_the_line_and_the_cause(tmp_path, line, cause):
    with pytest.raises(SetupError, match="line 4: ") as error:
        read(tmp_path, f"thread_id,user\n{A},ann\n\n{line}\n")
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1250"), "line 2: is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: is not UTF-8"),
        ("thread_id,user\n", "names no thread"),
        (f"thread_id,user_id,owner\n{A},1,2\n", "line 1: .* keep one of each kind"),
        (f"{A[:-1]},ann\n{B},bob\n", "line 1: .* is not a thread id"),
        (f"{A},\n{B},\n", "(?s)line 1: .*line 2: "),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(tmp_path, content, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, content)
