# shellcheck shell=dash
# The part of init.sh for a guest of peer.sh: Soft-RoCE on eth0, and the way to the host on eth1.

ip link set lo up
ip address add 10.0.0.254/24 dev eth0
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth1
ip link set eth1 up
echo '10.0.2.100 host' >/etc/hosts
rdma link add rxe0 type rxe netdev eth0

greet() {
    cat <<'END'
This is 10.0.0.254, with the Soft-RoCE device rxe0. `exit` stops the guest. Try:
    ping 10.0.0.1
    rping -s -V -v
    rping -c -V -v -C 3 -a 10.0.0.1
END
}

shut_down() {
    :
}
