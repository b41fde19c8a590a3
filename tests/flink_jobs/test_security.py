"""Every command against a broker that demands TLS and a password."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from plantwatch.broker.client import Kafka
from plantwatch.broker.local import free_port, start_broker
from streams import TICKS, Job, assert_same_alarms
from support import descendants, plantwatch, started

PASSWORD, STORE_PASSWORD = 'open "sesame" 4711', "store-0815"
LOGIN = "org.apache.kafka.common.security.{} required"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with an open listener for the test itself, and one that demands TLS and SASL."""
    folder, port = tmp_path_factory.mktemp("secured"), free_port()
    store = ["-keystore", folder / "store.p12", "-storepass", STORE_PASSWORD, "-alias", "broker"]
    name = ["-dname", "CN=plantwatch", "-ext", "san=ip:127.0.0.1"]
    subprocess.run(["keytool", "-genkeypair", "-keyalg", "RSA", *store, *name], check=True)
    subprocess.run(["keytool", "-exportcert", "-rfc", *store, "-file", folder / "ca.pem"], check=True)
    quoted = PASSWORD.replace('"', '\\\\"')
    settings = f"""
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
        ssl.keystore.location={folder}/store.p12
        ssl.keystore.password={STORE_PASSWORD}
        sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
        listener.name.sasl_ssl.plain.sasl.jaas.config={LOGIN.format("plain.PlainLoginModule")} user_watcher="{quoted}";
        listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={LOGIN.format("scram.ScramLoginModule")};
    """

    def client(mechanism, trust, password=quoted):
        (path := folder / f"{mechanism}-{len(password)}.properties").write_text(f"""
            security.protocol=SASL_SSL
            sasl.mechanism={mechanism}
            sasl.jaas.config={LOGIN.format("plain.PlainLoginModule")} \\
                username="watcher" password="{password}";
            ssl.truststore.location={trust}
            ssl.truststore.password={STORE_PASSWORD}
        """)
        return ["--brokers", f"127.0.0.1:{port}", "--kafka-config", path]

    with start_broker(folder / "kafka", None, settings, [f"SASL_SSL://127.0.0.1:{port}"]) as broker:
        with Kafka(broker.address).admin() as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("watcher", ScramMechanism.SCRAM_SHA_512, PASSWORD)]
            )
        yield SimpleNamespace(open=broker.address, client=client)


@pytest.mark.stream
def test_the_job_and_the_commands_sign_in_and_show_no_password(stretch, secured, topic, tmp_path):
    job = Job(stretch, secured.open, topic, tmp_path / "state")
    plain, scram = secured.client("PLAIN", "ca.pem"), secured.client("SCRAM-SHA-512", "store.p12")
    plantwatch("replay", stretch.history, "--topic", topic, *plain)
    with started(*job.command, *scram, "--from", "earliest") as process:
        job.wait_for_ticks(TICKS)
        shown = [" ".join(each.cmdline()) for each in descendants(process)]
        plantwatch("status", *job.outputs, *scram)
    published = plantwatch("alarms", *job.outputs, *plain, "--json", "--until-end").stdout.splitlines()
    assert_same_alarms(map(json.loads, published), stretch.alarms)
    shown += [path.read_text("latin-1") for path in job.state.rglob("*") if path.is_file()]
    assert not any(secret in text for text in [*shown, str(job.journal())] for secret in ("sesame", STORE_PASSWORD))


@pytest.mark.stream
@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_and_not_shown(secured, mechanism):
    (line,) = plantwatch("alarms", *secured.client(mechanism, "ca.pem", "sesame"), status=2).stderr.splitlines()
    assert "refused the user name or password" in line
    assert "sesame" not in line


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("sesame", "must set security.protocol"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "must set sasl.mechanism"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=password=sesame", "must give username"),
        ("security.protocol=SSL\nssl.truststore.location=client.properties", "No certificate could be read"),
        ("security.protocol=SSL\nssl.keystore.location=client.properties", "is not PEM"),
    ],
)
def test_a_wrong_properties_file_is_explained_and_not_quoted(tmp_path, text, complaint):
    (config := tmp_path / "client.properties").write_text(text)
    error = plantwatch("alarms", "--brokers", "127.0.0.1:1", "--kafka-config", config, status=2).stderr
    assert complaint in error
    assert "sesame" not in error
