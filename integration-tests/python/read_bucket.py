"""Prints how many rows the deltalake package reads from tables in an S3-compatible store."""

import sys

from deltalake import DeltaTable
from pyarrow_exit import exit_passed

if __name__ == "__main__":
    endpoint, url, *tables = sys.argv[1:]
    options = {"endpoint_url": endpoint, "allow_http": "true", "region": "us-east-1"}
    for name in tables:
        table = DeltaTable(f"{url}/tables/{name}", storage_options=options)
        print(table.to_pyarrow_dataset().to_table().num_rows)
    exit_passed()
