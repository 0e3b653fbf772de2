import os

import boto3
import pytest
from moto.server import ThreadedMotoServer

KEY, SECRET = "AKIADUMMYDUMMY", "dummy/Secret+Value9"


class Store:
    """A bucket of its own in an S3 server on loopback."""

    secrets = (KEY, "Secret")

    def __init__(self, endpoint, bucket):
        self.endpoint, self.bucket = endpoint, bucket
        self.client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
        self.client.create_bucket(Bucket=bucket)

    def url(self, key):
        return f"s3://{self.bucket}/{key}"

    def signed(self, key, bucket=None):
        return f"s3://{KEY}:{SECRET}@{bucket or self.bucket}/{key}?endpoint_override={self.endpoint}&region=us-east-1"

    def put(self, key, content):
        self.client.put_object(Bucket=self.bucket, Key=key, Body=content)
        return self.url(key)

    def get(self, key):
        return self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def names(self):
        return [entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])]


@pytest.fixture(scope="session")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def store(endpoint, monkeypatch):
    """Nothing may look for real credentials, or for another host."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "ENDPOINT_URL": endpoint,
        "REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return Store(endpoint, f"bucket-{os.urandom(4).hex()}")
