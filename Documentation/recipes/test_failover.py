# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
import pytest

pytestmark = pytest.mark.lab(nodes=3, memory="512M")

SERVICE = "192.168.77.100"
# One-sided WRITEs that go on until the connection breaks.
WRITES = "stdbuf -oL ib_write_bw -F -x $RDMA_GID_INDEX -s 4096 --run_infinitely -D 1"


def serve_on(node):
    node.run(f"ip address add {SERVICE}/24 dev $RDMA_NETDEV")
    node.start(WRITES)
    node.wait_until("ss -ltn | grep :18515")


def connect_from(client):
    client.run("ip neighbour flush all")
    job = client.start(f"{WRITES} {SERVICE}", timeout=120)
    job.wait_for(r"^ 4096 ")  # the first row of results
    return job


@pytest.mark.parametrize("failure", ["partition", "kill"])
def test_the_standby_takes_over(lab, failure):
    client, primary, standby = lab.nodes
    lab.run(f"ip address flush to {SERVICE}/32")  # The last test's guests are reused.
    serve_on(primary)
    writes = connect_from(client)

    if failure == "partition":
        lab.partition(primary, [client, standby])
    else:
        primary.kill()
    writes.wait_for("Failed status 12")  # IBV_WC_RETRY_EXC_ERR

    serve_on(standby)
    assert connect_from(client).running
