"""Has scapy work out the ICRC of each RoCEv2 packet in a capture, and counts the matches."""

import sys

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.utils import rdpcap


def main(path: str) -> None:
    right = wrong = 0
    for frame in rdpcap(path):
        if BTH not in frame:
            continue
        # Without the filler that follows a short packet.
        sent = bytes(frame[IP].original[: frame[IP].len])
        packet = IP(sent)
        packet[BTH].icrc = None
        if bytes(packet) == sent:
            right += 1
        else:
            wrong += 1
    print(f"{right} right, {wrong} wrong")


if __name__ == "__main__":
    main(sys.argv[1])
