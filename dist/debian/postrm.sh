#!/bin/sh
# Even a purge leaves the settings in /etc/viaduct, the adapters' profiles in /var/lib/viaduct, and
# the user who owns those: the package did not write them, and cannot write them again.
set -e

if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
fi
