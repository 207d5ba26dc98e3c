"""Prints new secrets for docker-compose.yaml, in the form of a .env file."""

import base64
import secrets

for name in ("ADMIN_PASSWORD", "POSTGRES_PASSWORD", "S3_ACCESS_KEY", "S3_SECRET_KEY", "API_SECRET"):
    print(f"{name}={secrets.token_hex(16)}")
print(f"JWT_SECRET={secrets.token_hex(64)}")
print(f"FERNET_KEY={base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}")
