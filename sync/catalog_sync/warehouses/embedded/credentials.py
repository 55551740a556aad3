"""Points DataHub's source at the embedded warehouse. Google's client insists on signing in, even there."""

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from catalog_sync.model.change import Json


def throwaway_account(url: str) -> Json:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {
        "type": "service_account",
        "project_id": "embedded",
        "private_key_id": "embedded",
        "private_key": pem.decode(),
        "client_email": "embedded@example.com",
        "client_id": "embedded",
        "token_uri": f"{url}/token",
    }


def redirected(config: Json, url: str) -> Json:
    """Return the source's settings with the embedded warehouse's address and credentials in place of the team's."""
    return {
        **{key: value for key, value in config.items() if not key.startswith(("gcp_wif", "auth_type"))},
        "credential": throwaway_account(url),
        "project_on_behalf": "embedded",
        "extra_client_options": {"client_options": {"api_endpoint": url}},
    }
