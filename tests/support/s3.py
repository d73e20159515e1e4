"""An S3 on the loopback interface. Every client gets its endpoint and credentials, so none looks for any."""

import logging
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

KEY, SECRET_KEY, REGION = "test-key", "test-secret-key", "us-east-1"


@dataclass(frozen=True)
class S3:
    endpoint: str
    bucket: str

    @property
    def delta_options(self):
        """The `storage_options` of deltalake and Polars."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_ALLOW_HTTP": "true",
        }

    @property
    def fsspec_options(self):
        """The `storage_options` of s3fs."""
        return {
            "endpoint_url": self.endpoint,
            "key": KEY,
            "secret": SECRET_KEY,
            "client_kwargs": {"region_name": REGION},
        }

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET_KEY,
            region_name=REGION,
            config=Config(defaults_mode="legacy"),
        )


@contextmanager
def s3_server():
    """Yields an `S3` with one empty bucket."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        s3 = S3(f"http://127.0.0.1:{server.get_host_and_port()[1]}", f"test-{uuid.uuid4().hex[:8]}")
        s3.client().create_bucket(Bucket=s3.bucket)
        yield s3
    finally:
        server.stop()
