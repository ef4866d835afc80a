#!/bin/sh
# Makes the agents' user. It starts no agent, as each needs a card's settings, and restarts none, as
# that would break the connections of running programs.
set -e

[ "$1" = configure ] || exit 0

# Simulation needs no such user, so a machine without systemd can do without.
if command -v systemd-sysusers >/dev/null; then
    systemd-sysusers ${DPKG_ROOT:+--root="$DPKG_ROOT"} viaduct.conf
fi

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    if systemctl --quiet is-active 'viaduct-agent@*.service'; then
        echo "viaduct: an agent serves only programs of its own release. When the cards are idle, run:"
        echo "    systemctl restart 'viaduct-agent@*.service'"
    fi
fi
