#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It sets up the guest's role, runs /script or a shell, and reports the exit
# code. If it fails, the kernel panics and QEMU ends.
set -e

/bin/busybox --install -s /bin
mkdir -p /dev /proc /run /sys /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
chmod 1777 /tmp
cd /tmp
export PATH=/bin
ulimit -l unlimited

for module in /modules/*; do
    insmod "$module"
done
# It defines `greet` and `shut_down`.
# shellcheck source=/dev/null
. /etc/role.sh

code=0
if [ -f /script ]; then
    stty -F /dev/ttyS1 raw -echo
    sh /script <>/dev/ttyS1 >&0 2>&0 || code=$?
else
    greet >/dev/ttyS1
    setsid -c sh <>/dev/ttyS1 >&0 2>&0 || code=$?
fi

kill -KILL -1 2>/dev/null || true
shut_down
# Setting a port's mode waits until its output has left.
stty -F /dev/ttyS1 raw
echo $code >/dev/ttyS2
stty -F /dev/ttyS2 raw
poweroff -f
