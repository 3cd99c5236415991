"""Where settings come from, what is refused, and that each is documented."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from streamrec.errors import StreamrecError
from streamrec.settings import Settings, load_settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_setting_is_documented_with_its_default():
    rows = dict(re.findall(r"^\| `(\w+)` \| (.+?) \|", PAGE.read_text(), re.MULTILINE))
    assert set(rows) == set(Settings.__struct_fields__)
    for name, default in msgspec.structs.asdict(Settings()).items():
        stated = rows[name].strip("`")
        if default in (None, (), {}):
            assert stated in ("none", "automatic"), name
        else:
            assert tomllib.loads(f"value = {stated}")["value"] == default, name


@pytest.mark.parametrize("page", ["settings.md", "security.md", "operations.md"])
def test_the_example_files_load(page, monkeypatch):
    examples = re.findall(r"```toml\n(.*?)```", PAGE.with_name(page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        Path("streamrec.toml").write_text(example)
        monkeypatch.setenv("STREAMREC_SASL_PASSWORD", "secret" if "sasl_" in example else "")
        assert load_settings() != Settings()


def test_options_come_before_variables_and_variables_before_the_file(monkeypatch):
    Path("streamrec.toml").write_bytes(
        b'\xef\xbb\xbfprefix = "f."\r\npartitions = 2\r\nhttp_port = 3'
    )
    monkeypatch.setenv("STREAMREC_PARTITIONS", "7\n")
    monkeypatch.setenv("STREAMREC_HTTP_PORT", "8")
    monkeypatch.setenv("STREAMREC_DISABLE", "cb, cf")
    settings = load_settings(http_port=9, prefix=None)
    assert (settings.prefix, settings.partitions, settings.http_port) == ("f.", 7, 9)
    assert settings.disable == ("cb", "cf")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"http_host": "0.0.0.0"}, "set http_token"),
        ({"http_host": ""}, "set http_token"),
        ({"http_token": "short"}, "16 or more"),
        ({"sasl_username": "me", "sasl_password": "secret"}, "go together"),
        ({"sasl_mechanism": "GSSAPI"}, "sasl_mechanism"),
        ({"tls_key_file": "key.pem"}, "needs tls_cert_file"),
        ({"tls": False, "tls_ca_file": "ca.pem"}, "tls is off"),
        ({"rating_min": 5}, "below rating_max"),
        ({"brokr": "kafka:9092"}, "brokr"),
        ({"broker": "kafka:port"}, "HOST:PORT"),
        ({"broker": "kafka:9092,"}, "HOST:PORT"),
        ({"prefix": "músic."}, "prefix"),
    ],
)
def test_a_bad_setting_is_named(given, cause):
    with pytest.raises(StreamrecError, match=cause):
        load_settings(**given)


@pytest.mark.parametrize("broker", ["kafka", "a:9092, b.example:9093", "[::1]:9092"])
def test_brokers_are_named_in_the_usual_ways(broker):
    assert load_settings(broker=broker).broker == broker


def test_settings_never_show_a_secret():
    secrets = {
        "http_token": "T" * 16,
        "tls_key_password": "back\\slash",
        "sasl_password": "hunter2",
    }
    url = "sftp://me:open%20sesame@store/x?signature=abc"
    settings = Settings(sasl_mechanism="PLAIN", sasl_username="me", snapshot_url=url, **secrets)
    shown = f"{settings} {settings!r} {settings.redact('open sesame')}"
    assert not re.search("TTTT|slash|hunter2|sesame|abc", shown)
    assert "sasl_username='me'" in shown
