"""One Kafka client properties file, as each of the three clients wants it: Java's, kafka-python and librdkafka."""

import os
import re
import ssl
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import javaproperties

from plantwatch.broker.jars import find_java
from plantwatch.errors import InputError

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_SHADED = "org.apache.flink.kafka.shaded."  # where Flink's connector keeps Kafka's classes
_CERTIFICATE = r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----"
_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----"


@dataclass(frozen=True)
class Security:
    """Holds certificates and keys as text, since a cluster's workers cannot read the client's files."""

    protocol: str = "PLAINTEXT"
    mechanism: str = ""
    username: str = ""
    password: str = field(default="", repr=False)
    authorities: str = ""  # by default the system's
    check_hostname: bool = True
    certificate: str = ""  # the client's own
    key: str = field(default="", repr=False)
    key_password: str = field(default="", repr=False)

    def for_java(self) -> dict[str, str]:
        module = "plain.PlainLoginModule" if self.mechanism == "PLAIN" else "scram.ScramLoginModule"
        login = f"username={_quote(self.username)} password={_quote(self.password)}"
        settings = _given(
            {
                "security.protocol": self.protocol,
                "sasl.mechanism": self.mechanism,
                "sasl.jaas.config": self.mechanism
                and f"{_SHADED}org.apache.kafka.common.security.{module} required {login};",
                "ssl.truststore.type": self.authorities and "PEM",
                "ssl.truststore.certificates": self.authorities,
                "ssl.keystore.type": self.key and "PEM",
                "ssl.keystore.certificate.chain": self.certificate,
                "ssl.keystore.key": self.key,
                "ssl.key.password": self.key_password,
            }
        )
        return settings | {"ssl.endpoint.identification.algorithm": "https" if self.check_hostname else ""}

    def for_librdkafka(self) -> dict[str, str]:
        return _given(
            {
                "security.protocol": self.protocol,
                "sasl.mechanism": self.mechanism,
                "sasl.username": self.username,
                "sasl.password": self.password,
                "ssl.ca.pem": self.authorities,
                "ssl.endpoint.identification.algorithm": "https" if self.check_hostname else "none",
                "ssl.certificate.pem": self.certificate,
                "ssl.key.pem": self.key,
                "ssl.key.password": self.key_password,
            }
        )

    def for_kafka_python(self) -> dict[str, object]:
        return {
            "security_protocol": self.protocol,
            "sasl_mechanism": self.mechanism or None,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "ssl_context": self.tls_context() if self.protocol.endswith("SSL") else None,
            "ssl_check_hostname": self.check_hostname,
        }

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authorities or None)
        context.check_hostname = self.check_hostname
        if self.key:
            with tempfile.NamedTemporaryFile("w") as own:  # Python loads a key from nothing but a file
                print(self.key, self.certificate, sep="\n", file=own, flush=True)
                context.load_cert_chain(own.name, password=self.key_password)
        return context


def read_security(path: Path) -> Security:
    """No error quotes the file, as any line of it may hold a password."""
    try:
        text = path.read_text("utf-8-sig")
        security = _from_properties({name: value.strip() for name, value in javaproperties.loads(text).items()}, path)
        security.tls_context()
    except ValueError:
        raise InputError(f"{path} is not a properties file in UTF-8: write a `name=value` on each line.") from None
    except ssl.SSLError:
        raise InputError(f"{path} gives a certificate or key that does not load: check ssl.key.password.") from None
    return security


def _from_properties(properties: dict[str, str], path: Path) -> Security:
    protocol, mechanism, login = properties.get("security.protocol", "").upper(), "", {}
    if protocol not in _PROTOCOLS:
        raise InputError(f"{path} must set security.protocol to one of {', '.join(_PROTOCOLS)}.")
    if protocol.startswith("SASL"):
        if (mechanism := properties.get("sasl.mechanism", "").upper()) not in _MECHANISMS:
            raise InputError(f"{path} must set sasl.mechanism to one of {', '.join(_MECHANISMS)}.")
        pairs = re.findall(r"""(\w+)\s*=\s*(["'])((?:\\.|(?!\2).)*)\2""", properties.get("sasl.jaas.config", ""))
        login = {name: re.sub(r"\\(.)", r"\1", value) for name, _, value in pairs}
        if not (login.get("username") and login.get("password")):
            raise InputError(f'{path} must give username="..." and password="..." in sasl.jaas.config.')

    trusted = properties.get("ssl.truststore.certificates", "")
    if store := properties.get("ssl.truststore.location"):
        trusted = _read_trust_store(path.parent / store, properties.get("ssl.truststore.password", ""))
    own = properties.get("ssl.keystore.key", "") + properties.get("ssl.keystore.certificate.chain", "")
    if store := properties.get("ssl.keystore.location"):
        own = (path.parent / store).read_text("latin-1")
        if not _blocks(_KEY, own):
            raise InputError(f"The key store {store} is not PEM: convert it, as with `openssl pkcs12 -in {store}`.")
    return Security(
        protocol,
        mechanism,
        login.get("username", ""),
        login.get("password", ""),
        _blocks(_CERTIFICATE, trusted),
        properties.get("ssl.endpoint.identification.algorithm") != "",
        _blocks(_CERTIFICATE, own),
        _blocks(_KEY, own),
        properties.get("ssl.key.password", ""),
    )


def _read_trust_store(store: Path, password: str) -> str:
    """PEM as it is, and JKS or PKCS12 through Java's own tool."""
    text = store.read_text("latin-1")
    if not _blocks(_CERTIFICATE, text):
        keytool = Path(find_java()).resolve().with_name("keytool")
        command = [str(keytool), "-list", "-rfc", "-keystore", str(store), "-storepass:env", "STORE_PASSWORD"]
        environment = {**os.environ, "STORE_PASSWORD": password}
        text = subprocess.run(command, input="\n", capture_output=True, text=True, env=environment).stdout
    if not _blocks(_CERTIFICATE, text):
        raise InputError(f"No certificate could be read from {store}: check it, and ssl.truststore.password.")
    return text


def _blocks(pattern: str, text: str) -> str:
    """A properties file runs a block's lines together with spaces, and OpenSSL wants them apart."""
    blocks = (block.split("-----") for block in re.findall(pattern, text, re.DOTALL))
    return "".join("\n".join([f"-----{b[1]}-----", *b[2].split(), f"-----{b[3]}-----\n"]) for b in blocks)


def _quote(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _given(settings: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value}
