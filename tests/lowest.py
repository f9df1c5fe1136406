"""For `make lowest-postgres`: run a command, with a throw-away PostgreSQL database as the program's own."""

import os
import subprocess
import sys

from tests.postgres import Cluster

if __name__ == "__main__":
    with Cluster(durable=False) as cluster:
        code = subprocess.call(sys.argv[1:], env=os.environ | {"MAESTRO_QUEUES_DATABASE": cluster.url()})
    sys.exit(code)
