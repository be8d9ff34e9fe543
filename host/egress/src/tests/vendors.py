"""Signs in with a vendor's own library, and calls the API as the host has just done.

Usage: vendors.py FUNCTION JSON. Whatever it would send to another machine is refused.
"""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import requests

# google-auth impersonates only at this origin, so its transport turns that into ours.
IAM = "https://iamcredentials.googleapis.com"


def only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise PermissionError(f"{arguments[0]} is not loopback")


def aws(url, method, headers, body, signed, service, region, **_):
    """Takes its keys from the environment, and signs the host's request again, at the host's time."""
    from botocore import auth, awsrequest, session

    keys = session.get_session().get_credentials().get_frozen_credentials()
    signer = (auth.S3SigV4Auth if service == "s3" else auth.SigV4Auth)(keys, service, region)
    ours = ("host", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256")
    kept = {name: headers[name] for name in signed if name not in ours}
    request = awsrequest.AWSRequest(method, url, kept, body.encode())
    with mock.patch.object(auth, "get_current_datetime") as now:
        now().strftime.return_value = headers["x-amz-date"]
        signer.add_auth(request)
    requests.request(method, url, headers=dict(request.headers), data=request.data, timeout=60)


def google_key(**_):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    print(pem.decode())


def google(url, secret, assertion, origin, **_):
    from google.auth import compute_engine, identity_pool, jwt
    from google.auth.transport.requests import Request
    from google.oauth2 import service_account

    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    if secret:
        from cryptography.hazmat.primitives import serialization

        info = json.loads(secret["credentials.json"])
        public = serialization.load_pem_private_key(info["private_key"].encode(), None).public_key()
        pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        jwt.decode(assertion, certs={info["private_key_id"]: pem})
        credentials = service_account.Credentials.from_service_account_info(info, scopes=scopes)
    elif path := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        info = json.loads(Path(path).read_text().replace(f"{origin}/v1/projects", f"{IAM}/v1/projects"))
        credentials = identity_pool.Credentials.from_info(info, scopes=scopes)
    else:
        credentials = compute_engine.Credentials()
    credentials.refresh(lambda url, **more: Request()(url.replace(IAM, origin), **more))
    requests.get(url, headers={"Authorization": f"Bearer {credentials.token}"}, timeout=60)


def openstack(url, secret, origin, **_):
    from keystoneauth1 import session
    from keystoneauth1.identity import v3

    if "username" in secret:
        name = secret.get("projectName")
        plugin = v3.Password(
            f"{origin}/identity/v3",
            username=secret["username"],
            password=secret["password"],
            user_domain_name=secret.get("domain", "Default"),
            project_id=secret.get("projectId"),
            project_name=name,
            project_domain_name=name and secret["domain"],
        )
    else:
        plugin = v3.ApplicationCredential(
            f"{origin}/identity/v3",
            application_credential_id=secret["applicationCredentialId"],
            application_credential_secret=secret["applicationCredentialSecret"],
        )
    session.Session(plugin).get(url)


if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
