"""Taking keys and passwords out of text, by their shape or by the name beside them."""

import re
import string

from threadgate_contracts.phrases import folded

MASK = "[secret]"

_KEY_CHARACTERS = string.ascii_letters + string.digits + "_+/-"
_LONGEST_UNKNOWN = 32

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}KEY[A-Z ]{0,10}-----(?:[^-]++|-)*?(?:-----END [A-Z ]*-----|\Z)"
)
_IN_URL = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)")
_NAMED = re.compile(
    r"""(pass(?:word|wort|wd|phrase)|pwd|secret|token|key|bearer|basic|contraseña|senha
        |mot\ de\ passe|пароль|密[码碼钥]|パスワード|비밀번호)
    (["']?\ ?[:=：是は]\ ?|\ (?:is|es|ist|est|é):?\ |\ )(["'`]?)([!#-&(-+\--_a-~]{4,})""",
    re.X,
)
_RUN = re.compile(r"[A-Za-z0-9_+/-]{16,}+(?:\.[A-Za-z0-9_+/-]{6,})*(?:=+(?!\S))?")
_KNOWN = re.compile(
    r"\b(?:[sr]k[-_](?:live|test|proj|ant|or)[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|lsv2_"
    r"|whsec_|A[KS]IA(?=[A-Z0-9]{16})|AIza|eyJ|(?:sk-|hf_|gsk_|npm_|xai-)(?=[A-Za-z0-9]{16}))[\w+/=-]{6,}"
    r"(?:\.[\w-]{6,})*",
    re.ASCII,
)
_HEX = re.compile(r"[0-9a-fA-F]{32}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{10}")
_DIGIT = re.compile(r"\d")
_NOT_A_WORD = re.compile(r"[\d!@#$%^&*]")


def without_secrets(text: str) -> str:
    text = _RUN.sub(
        _masked_run, _KNOWN.sub(MASK, _without_url_passwords(without_private_keys(text)))
    )
    return _without_named(text)


def is_secret_in(word: str, text: str) -> bool:
    """Whether `word` is a key by its shape, or is marked as a secret anywhere in `text`."""
    masked = _without_named(_without_url_passwords(text))
    return masked.count(word) < text.count(word) or without_secrets(word) != word


def start_without_secrets(text: str, length: int) -> str:
    """Less a word that the cut breaks, which could be too little of a key to be known for one."""
    start = without_secrets(text[:length])
    if len(text) <= length:
        return start
    return start[:-_LONGEST_UNKNOWN] + start[-_LONGEST_UNKNOWN:].rstrip(_KEY_CHARACTERS)


def without_private_keys(text: str) -> str:
    """These span lines, so they must go before a text is taken apart."""
    return _PRIVATE_KEY.sub(MASK, text)


def _without_url_passwords(text: str) -> str:
    return _IN_URL.sub(lambda url: url[1] + MASK, text)


def _without_named(text: str) -> str:
    # From the end, so that the places found stay right.
    for named in reversed(list(_NAMED.finditer(folded(text)))):
        if _is_secret(*named.groups()):
            text = text[: named.start(4)] + MASK + text[named.end() :]
    return text


def _masked_run(found: re.Match[str]) -> str:
    run = found[0]
    return MASK if _HEX.search(run) or _looks_random(run) else run


def _looks_random(run: str) -> bool:
    """A name, however long, is made of words. A key changes case or kind every few characters."""
    if len(run) < 20 or not _UNBROKEN.search(run):
        return False
    marks = sum(map(run.count, "_-/."))
    if len(run) >= 32 and marks * 12 <= len(run) and _DIGIT.search(run):
        return True
    pieces = _PIECE.findall(run[:200])
    longest_mean = 5 if run.isalnum() and (run.islower() or run.isupper()) else 2.8
    return len(pieces) >= 6 and sum(map(len, pieces)) < longest_mean * len(pieces)


def _is_secret(name: str, link: str, quote: str, value: str) -> bool:
    """There is none in "the password is wrong", or in "key=len"."""
    if MASK in value:
        return False
    is_odd = bool(_NOT_A_WORD.search(value.rstrip("!")))
    if name in ("key", "token", "secret", "bearer", "basic"):
        return is_odd and len(value) >= (8 if link.strip() else 16)
    return is_odd or bool(quote) or link.strip(" \"'") in ("=", ":")
