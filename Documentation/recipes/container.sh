#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# docker run --rm --volume "$PWD:/work" verbena-lab:0.2.0 ./container.sh
verbena-lab run --image oci-archive:app.tar --require-rdma --timeout 300 --artifacts logs -- ./ci.sh
