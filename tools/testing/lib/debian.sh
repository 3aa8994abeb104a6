# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests that need a Debian of their own. They need real root, to make files of several owners.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

SUITE=trixie

# sources: the apt sources of the lab's root, changed to SUITE. Only a released Debian has backports.
sources() {
	sed "s/ trixie / $SUITE /" /etc/apt/sources.list | grep " ${SUITE}[ -]"
}

# bootstrap DIRECTORY MMDEBSTRAP-OPTION...: a new Debian, from the same mirror as the lab's root.
bootstrap() {
	scripts/env/root /cache mmdebstrap &&
		sources | grep -v ^deb-src | mmdebstrap --dpkgopt=force-unsafe-io \
			--aptopt=/etc/apt/apt.conf.d/50host --aptopt='APT::Sandbox::User "root"' \
			--aptopt='APT::Install-Recommends "false"' "${@:2}" "$SUITE" "$1" - &&
		cp /etc/hosts "$1/etc"
}
