# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Other releases of rdma-core than the root's, for tests on the host. They are kept under
# $RELEASES, which is in the tree, so guests see them too.

# shellcheck source=tools/testing/lib/host.sh
. "${BASH_SOURCE[0]%/*}/host.sh"

RELEASES=$PWD/build/rdma-core

# debian_rdma_core SUITE: $RELEASES/SUITE gets its libibverbs and glibc, and in src/ the source.
debian_rdma_core() {
	[ -e "$RELEASES/$1/src" ] || PYTHONPATH=scripts python3 - "$1" "$RELEASES/$1" <<-'EOF'
		import shutil, sys
		from pathlib import Path
		from labkit import archive, cache
		suite, out = sys.argv[1], Path(sys.argv[2])
		shutil.rmtree(out, ignore_errors=True)
		out.mkdir(parents=True)
		with archive.apt(suite, sources=True) as apt:
		    apt("download", "libc6", "libgcc-s1", "libnl-3-200", "libnl-route-3-200",
		        "libibverbs1", "libibverbs-dev", cwd=out)
		    apt("source", "--download-only", "--tar-only", "rdma-core", cwd=out)
		archive.unpack(out)
		cache.run("tar", "-xf", *out.glob("*.orig.tar.*z"), "--one-top-level=src",
		          "--strip-components=1", cwd=out)
	EOF
}

# The host's micromamba. The lab's root has the host's files under /host.
micromamba=$(PATH=/host/usr/local/bin:/host/usr/bin:$HOME/.local/bin \
	type -P "${MAMBA_EXE:+/host$MAMBA_EXE}" "${MAMBA_EXE-}" micromamba | head -n 1)

# conda_environment NAME ARG...: install conda-forge's packages in $RELEASES/NAME.
conda_environment() {
	local certificates=/host/etc/ssl/certs/ca-certificates.crt trust=()

	[ ! -e "$RELEASES/$1/.done" ] || return 0
	# The channel is reached as the host reaches it.
	[ ! -e $certificates ] || trust=(--ssl-verify "$certificates")
	"$micromamba" create -q -y -r /cache/conda -p "$RELEASES/$1" "${trust[@]}" \
		--override-channels -c conda-forge "${@:2}" && touch "$RELEASES/$1/.done"
}
