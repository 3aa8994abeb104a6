# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# For tests that need a Debian of their own. They need real root, to make files of several owners.

# shellcheck source=tools/testing/lib/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

# bootstrap DIRECTORY MMDEBSTRAP-OPTION...: a new Debian 13, from the same mirror as the lab's root.
bootstrap() {
	scripts/env/root /cache mmdebstrap &&
		grep -v ^deb-src /etc/apt/sources.list | mmdebstrap --dpkgopt=force-unsafe-io \
			--aptopt=/etc/apt/apt.conf.d/50host --aptopt='APT::Sandbox::User "root"' \
			--aptopt='APT::Install-Recommends "false"' "${@:2}" trixie "$1" - &&
		cp /etc/hosts "$1/etc"
}
