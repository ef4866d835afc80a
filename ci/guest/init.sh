#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It binds the card, runs /script or a shell, and reports the exit code.
# If it fails, the kernel panics and QEMU ends.
set -e

/bin/busybox --install -s /bin
mkdir -p /dev /proc /run /sys /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
chmod 1777 /tmp
cd /tmp

cat >/etc/passwd <<END
root:x:0:0::/tmp:/bin/sh
user:x:1000:1000::/tmp:/bin/sh
outsider:x:1001:1001::/tmp:/bin/sh
END
cat >/etc/group <<END
root:x:0:
viaduct:x:100:user
user:x:1000:
outsider:x:1001:
END
node=$(cat /etc/node)
export PATH=/bin PCI=0000:01:00.0 CONFIG=/etc/viaduct.toml
cat >$CONFIG <<END
address = "10.0.0.$((node + 1))/24"
mtu = 4096
group = "viaduct"
hosts = "/etc/hosts"
time-scale = $(cat /etc/time-scale)
END
ulimit -l unlimited

for module in /modules/*; do
    insmod "$module"
done
echo vfio-pci >/sys/bus/pci/devices/$PCI/driver_override
# Without an IOMMU the driver declines.
echo $PCI >/sys/bus/pci/drivers_probe

code=0
if [ -f /script ]; then
    stty -F /dev/ttyS1 raw -echo
    sh /script <>/dev/ttyS1 >&0 2>&0 || code=$?
else
    printf 'This is node%s, ' "$node" >/dev/ttyS1
    cat >/dev/ttyS1 <<'END'
and its card is $PCI. `exit` stops the guest. Try:
    QUICK=1 test-hw
    viaduct agent --pci $PCI --config $CONFIG &
    su user -c 'viaduct info'
END
    setsid -c sh <>/dev/ttyS1 >&0 2>&0 || code=$?
fi

# The card is reset once nothing has it open, and only then may the IOMMU stop.
kill -KILL -1 2>/dev/null || true
echo $PCI 2>/dev/null >/sys/bus/pci/drivers/vfio-pci/unbind || true
# Setting a port's mode waits until its output has left.
stty -F /dev/ttyS1 raw
echo $code >/dev/ttyS2
stty -F /dev/ttyS2 raw
poweroff -f
