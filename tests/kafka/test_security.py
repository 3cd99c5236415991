"""TLS, mutual TLS, SASL and ACLs, against a broker with a listener for each."""

import asyncio
import json
import uuid
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AclBinding, AclPermissionType

from streamrec.broker.local import LocalBroker
from streamrec.errors import StreamrecError
from streamrec.kafka.connection import admin_client
from streamrec.settings import load_settings
from streamrec.system import free_port
from support.certificates import Authority
from support.faults import LEAN, Admin, done, plays, refusal, settled
from support.live import Site, run, until

PASSWORD, KEY_PASSWORD = "correct-horse-battery", "staple-of-the-key"
PROTOCOLS = {"OPEN": "PLAINTEXT", "TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
PROTOCOLS["BARE"] = "SASL_PLAINTEXT"
MODULES = "org.apache.kafka.common.security"
RELOGIN_MS = 3000


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    authority, ports = Authority(folder), {name: free_port() for name in PROTOCOLS}
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("admin", "limited", "app"))
    plain = f"{MODULES}.plain.PlainLoginModule required {users};"
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "listener.security.protocol.map": ",".join(
            f"{name}:{protocol}"
            for name, protocol in (PROTOCOLS | {"CONTROLLER": "PLAINTEXT"}).items()
        ),
        "inter.broker.listener.name": "OPEN",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.issue("broker"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.file,
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.bare.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.bare.plain.sasl.jaas.config": plain,
        "listener.name.bare.plain.connections.max.reauth.ms": RELOGIN_MS,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin;User:CN=client",
    }
    logins = [f"--add-scram=SCRAM-SHA-{n}=[name=admin,password={PASSWORD}]" for n in (256, 512)]
    address = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    trusting = {"tls_ca_file": str(authority.file)}
    login = {"sasl_mechanism": "PLAIN", "sasl_username": "admin", "sasl_password": PASSWORD}
    key = {"tls_cert_file": str(authority.issue("client", KEY_PASSWORD))}
    sasl = {"broker": address["SASL"]} | trusting | login
    ways = {
        "tls": {"broker": address["TLS"]} | trusting,
        "mutual": {"broker": address["MUTUAL"], "tls_key_password": KEY_PASSWORD} | trusting | key,
        "plain": sasl,
        "scram-256": sasl | {"sasl_mechanism": "SCRAM-SHA-256"},
        "scram-512": sasl | {"sasl_mechanism": "SCRAM-SHA-512"},
        "bare": {"broker": address["BARE"], "tls": "false"} | login,
    }
    with LocalBroker(ports["OPEN"], folder, properties, logins):
        for settings in ways.values():
            topics_seen(settings, wait_seconds=60)
        yield SimpleNamespace(address=address["OPEN"], ways=ways, folder=folder)


@pytest.fixture
def site(kafka, tmp_path):
    """The test itself comes in by the open listener."""
    with Site(kafka.address, f"s{uuid.uuid4().hex[:8]}.", tmp_path) as site:
        yield site


def topics_seen(settings, wait_seconds=0):
    async def listing():
        async with admin_client(load_settings(**settings), wait_seconds) as admin:
            return await admin.list_topics()

    return asyncio.run(listing())


def start(site, settings, **more):
    return site.worker("--broker", settings["broker"], **settings, **LEAN, **more)


def command(site, settings, *arguments):
    env = {f"STREAMREC_{name.upper()}": value for name, value in settings.items()}
    return run(*arguments, "--prefix", site.prefix, env=env)


@pytest.mark.parametrize("way", ["tls", "mutual", "plain", "scram-256", "scram-512"])
def test_workers_and_commands_connect_and_keep_their_secrets(kafka, site, way):
    settings = kafka.ways[way]
    worker = start(site, settings, log_level="debug")
    site.send("plays", *plays(0, 20), b"bad")
    settled(worker, 20)
    results = [command(site, settings, "erase", "u1")]  # it publishes, asks and reads a reply
    if way == "mutual":
        (file := site.folder / "a.jsonl").write_text('{"type": "play", "user": "a", "track": "t"}')
        results += [
            command(site, settings, *line) for line in (["import", file], ["recommend", "a"])
        ]
    assert not any(result.returncode for result in results), results
    assert worker.stats()["events"]["user"] == 1
    assert len(site.read("rejected", 1)) == 1

    said = (worker.get("/stats") + worker.get("/metrics")).decode()
    assert worker.stop() == 0
    said += worker.log + "".join(result.stdout + result.stderr for result in results)
    said += "".join(path.read_text("latin-1") for path in worker.folder.glob("*/*"))
    assert PASSWORD not in said
    assert KEY_PASSWORD not in said


@pytest.mark.parametrize(
    ("way", "change", "cause"),
    [
        ("plain", {"sasl_password": "wrong"}, "refused the login"),
        ("scram-512", {"sasl_password": "wrong"}, "refused the login"),
        ("bare", {"sasl_mechanism": "SCRAM-SHA-256"}, "doesn't offer this sasl_mechanism"),
        ("bare", {"tls": None}, "tls and sasl settings"),  # no password goes in the clear unasked
        ("tls", {"tls_ca_file": None, "tls": True}, "is not trusted"),
        ("tls", {"tls_ca_file": None}, "tls and sasl settings"),
        ("tls", {"tls_ca_file": "missing.pem"}, "tls_ca_file missing.pem"),
        ("mutual", {"tls_cert_file": None}, "client certificate|tls and sasl settings"),
        ("mutual", {"tls_key_password": "wrong"}, "tls_key_password"),
        ("mutual", {"tls_key_password": None}, "tls_key_password"),
        ("plain", dict.fromkeys(["sasl_mechanism", "sasl_username", "sasl_password"]), "sasl"),
    ],
)
def test_a_failure_to_connect_names_its_cause(kafka, way, change, cause):
    with pytest.raises(StreamrecError, match=cause):
        topics_seen(kafka.ways[way] | change)


def test_a_worker_with_a_wrong_password_ends_instead_of_waiting(kafka, site):
    worker = start(site, kafka.ways["plain"] | {"sasl_password": "not-the-one"}, ready=False)
    assert "refused the login" in refusal(worker)
    assert "not-the-one" not in worker.log


def test_the_printed_topics_and_rights_are_enough_even_as_logins_expire(kafka, site):
    limited = kafka.ways["bare"] | {"sasl_username": "limited"}
    worker = start(site, limited, ready=False)
    message = refusal(worker)
    assert f"{site.prefix}plays" in message
    assert "`streamrec topics`" in message

    made = command(site, kafka.ways["scram-256"], "topics", "--create", "--json")
    asked, admin = json.loads(made.stdout), Admin(site)
    assert {site.prefix + name for name in admin.topics()} == {t["name"] for t in asked["topics"]}
    users = {"worker": "User:limited", "application": "User:app"}

    def grant(resource):
        allow = AclPermissionType.ALLOW
        acls = [
            AclBinding(
                resource, name, acl["pattern"], users[acl["principal"]], "*", operation, allow
            )
            for acl in asked["acls"]
            if acl["resource"] == resource
            for name in acl["names"]
            for operation in (o.replace("Configs", "_configs") for o in acl["operations"])
        ]
        done(admin.client.create_acls(acls))

    grant("topic")
    until(lambda: site.prefix + "plays" in topics_seen(limited))
    assert "denies access" in refusal(worker.start(ready=False))
    grant("group")
    worker.start()

    for sent in range(100, 600, 100):  # over several lifetimes of a login
        site.send("plays", *plays(sent - 100, sent), b"bad")
        settled(worker, sent)
        assert site.ask(after=["never"], wait_ms=RELOGIN_MS / 3)["items"]
    assert len(site.read("rejected", 5)) >= 5
    application = kafka.ways["plain"] | {"sasl_username": "app"}
    result = command(site, application, "erase", "u1")
    assert result.returncode == 0, result.stderr
    assert worker.stats()["listeners"] == 9
