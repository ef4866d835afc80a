# shellcheck shell=dash
# The part of init.sh for a guest of run.sh: its users, its agent's settings, and the card's driver.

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
export PCI=0000:01:00.0 CONFIG=/etc/viaduct.toml
cat >$CONFIG <<END
address = "10.0.0.$((node + 1))/24"
mtu = 4096
group = "viaduct"
hosts = "/etc/hosts"
time-scale = $(cat /etc/time-scale)
END

echo vfio-pci >/sys/bus/pci/devices/$PCI/driver_override
# Without an IOMMU the driver declines.
echo $PCI >/sys/bus/pci/drivers_probe

greet() {
    printf 'This is node%s, ' "$node"
    cat <<'END'
and its card is $PCI. `exit` stops the guest. Try:
    QUICK=1 test-hw
    viaduct agent --pci $PCI --config $CONFIG &
    su user -c 'viaduct info'
END
}

# The card is reset once nothing has it open, and only then may the IOMMU stop.
shut_down() {
    echo $PCI 2>/dev/null >/sys/bus/pci/drivers/vfio-pci/unbind || true
}
