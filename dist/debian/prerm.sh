#!/bin/sh
# Stops the agents before their program goes, but not for an upgrade.
set -e

if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop 'viaduct-agent@*.service' || true
fi
