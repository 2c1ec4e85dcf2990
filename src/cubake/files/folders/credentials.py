"""Tells private keys and files of logins from the other files in a user's folder."""

import re
from pathlib import Path, PurePosixPath

_FOLDERS = {".ssh", ".gnupg", ".aws", ".azure"}
_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".pypirc", ".git-credentials"),
    *("cosign.key", "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore", "*.tfstate", "*.tfstate.backup"),
    *(".pgpass", ".my.cnf", ".s3cfg", ".boto", ".vault-token", ".dockercfg", ".*_history"),
    *(".docker/config.json", "containers/auth.json", ".kube/config", ".ngc/config"),
    *(".cargo/credentials*", ".gem/credentials", "git/credentials", "gh/hosts.yml"),
    *(".config/gcloud", "rclone.conf", "kaggle.json", ".streamlit/secrets.toml"),
    *(".huggingface/token", "huggingface/token", "huggingface/stored_tokens"),
    ".modelscope/credentials",
)
_LAST_PARTS = re.compile(
    "|".join(re.escape(name.rpartition("/")[2]).replace(r"\*", ".*") for name in _NAMES)
)
# .env.example shows which variables there are, and a trust store holds only certificates.
_PUBLIC = re.compile(r"(^|[._-])(example|sample|template|tmpl|dist|defaults?)($|[._-])|truststore")
# These are wanted in an image, unless they hold a login.
_SETTINGS = {".npmrc", ".yarnrc.yml", ".condarc", "pip.conf", "pip.ini", "uv.toml", "mirrors.yaml"}
_LOGIN = re.compile(rb"://[^/\s$]+@|(_auth|authToken|_password)[\"']?\s*[=:]\s*[^\s$]", re.I)

_ARMOUR = rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----"
_KEY_FILE = re.compile(
    rb"\s*" + _ARMOUR + rb"|PuTTY-User-Key-File-\d|untrusted comment: [^\n]*secret key"
    # DER: PKCS #1 and #8, SEC 1, and PKCS #8 with a password.
    rb"|\x30(\x82..|\x81.|[\x20-\x7f])"
    rb"(\x02\x01\x00(\x02\x82|\x02\x81|\x30.\x06)|\x02\x01\x01\x04[\x20\x30\x42]"
    rb"|\x30.\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05\x0d)",
    re.DOTALL,
)
# After a certificate, or as a value in JSON or YAML. A header with no key after it is only prose.
_KEY_INSIDE = re.compile(
    _ARMOUR + rb"(\s|\\[rn]|[\w-]+: [^\n\\]*[\n\\]n?){1,200}?[A-Za-z0-9+/]{40}"
    rb"|AGE-SECRET-KEY-1[A-Z0-9]{58}"
)
# A program does not run without one of its files, so what is written into code stays there.
_CODE = re.compile(r"\.(pyi?|pyx|[ch](c|pp|xx)?|cuh?|inc|rs|go|java|[cm]?[jt]sx?|rb|sh|so)")
_LARGEST = 1 << 18


def has_credential_name(path: str) -> bool:
    """`path` is that of a file or a folder."""
    name = path.rpartition("/")[2]
    if name in _FOLDERS:
        return True
    if not _LAST_PARTS.fullmatch(name) or _PUBLIC.search(name):
        return False
    return any(map(PurePosixPath(path).match, _NAMES))


def holds_credential(path: Path) -> bool:
    """A link is judged by its target, since a release holds the target's bytes."""
    if not path.is_file():
        return False
    if path.is_symlink():
        target = path.resolve()
        if has_credential_name(target.as_posix()) or target.parent.name in _FOLDERS:
            return True
    if _CODE.fullmatch(path.suffix) or path.stat().st_size > _LARGEST:
        return False
    content = path.read_bytes()
    if path.name in _SETTINGS and _LOGIN.search(content):
        return True
    # A program that is built may hold a key for its self-test.
    return bool(_KEY_FILE.match(content) or (b"\0" not in content and _KEY_INSIDE.search(content)))
