"""C2PA manifests, signed with a certificate that is made on the spot."""

import datetime
import io

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID

from intake.pictures import encode, picture
from provenance.files import SOURCE_TYPE

OFFLINE = {
    "core": {"allowed_network_hosts": []},
    "verify": {"remote_manifest_fetch": False, "verify_after_sign": False},
    "builder": {"thumbnail": {"enabled": False}},
}


AUTHORITY = "CN=Test authority"
AUTHORITY_KEY, KEY = (ec.derive_private_key(seed, ec.SECP256R1()) for seed in (11, 12))


def _certificate(subject, key, *extensions):
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(AUTHORITY),
        subject_name=x509.Name.from_rfc4514_string(subject),
        public_key=key.public_key(),
        serial_number=len(subject),
    )
    builder = builder.not_valid_before(now - datetime.timedelta(days=1)).not_valid_after(
        now + datetime.timedelta(days=1)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(AUTHORITY_KEY, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def _signer(organisation, ocsp):
    extensions = [
        x509.KeyUsage(True, *[False] * 8),  # signatures only
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(AUTHORITY_KEY.public_key()),
    ]
    if ocsp:
        responder = x509.AccessDescription(AuthorityInformationAccessOID.OCSP, x509.UniformResourceIdentifier(ocsp))
        extensions.append(x509.AuthorityInformationAccess([responder]))
    chain = _certificate(f"CN=Test signer,O={organisation}", KEY, *extensions)
    chain += _certificate(AUTHORITY, AUTHORITY_KEY, x509.BasicConstraints(True, None))  # an OCSP request needs it
    secret = KEY.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return c2pa.Signer.from_info(c2pa.C2paSignerInfo(b"es256", chain, secret, None))


def action(name, source_type=None, uses=None, **fields):
    """`uses` is the number of an ingredient."""
    if source_type:
        fields["digitalSourceType"] = SOURCE_TYPE + source_type
    if uses is not None:
        fields["parameters"] = {"ingredientIds": [str(uses)]}
    return {"action": f"c2pa.{name}", **fields}


def signed(*actions, ingredients=(), kind="PNG", image=None, organisation="Test studio", ocsp=None, remote=None):
    """Sign an image. Ingredients are pairs of a relationship and a PNG."""
    assertions = [{"label": "c2pa.actions", "data": {"actions": actions}}] if actions else []
    manifest = {"claim_generator_info": [{"name": "Editor"}], "assertions": assertions}
    output = io.BytesIO()
    with c2pa.Builder(manifest, context=c2pa.Context.from_dict(OFFLINE)) as builder:
        for number, (relationship, data) in enumerate(ingredients):
            builder.add_ingredient({"relationship": relationship, "label": str(number)}, "image/png", io.BytesIO(data))
        if remote:
            builder.set_remote_url(remote)
            builder.set_no_embed()
        source = io.BytesIO(image or encode(picture(), kind))
        builder.sign(_signer(organisation, ocsp), f"image/{kind.lower()}", source, output)
    return output.getvalue()
