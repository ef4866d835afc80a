/* Opening, querying and closing a card. */
#include "end.h"

CASE(every_device_name_opens_the_card_that_the_environment_names)
{
    static const char *const names[] = {
        "/dev/via_eth0", "/dev/via_eth1", "/dev/via_eth2", "/dev/via_eth3", "/dev/via_eth4",
        "/dev/via_eth5", "/dev/via_eth6", "/dev/via_eth7", "/dev/via_lo",   "/dev/clanvi0",
        "nic0",          "VINIC0",        "/etc/via_lo",
    };
    use_node(1);
    FOR_EACH(name, names) {
        VIP_NIC_HANDLE nic;
        VIP_NIC_ATTRIBUTES card;
        trying("%s", *name);
        OK(VipOpenNic(*name, &nic));
        OK(VipQueryNic(nic, &card));
        CHECK(!strcmp(card.Name, *name));
        CHECK(!memcmp(card.LocalNicAddress, (uint8_t[]){10, 0, 0, 2, 0, 0}, 6));
        OK(VipCloseNic(nic));
    }
}

CASE(any_other_device_name_is_invalid)
{
    static const char *const names[] = {"", "/dev/via_eth", "/dev/via_eth8", "nic0 ", "\xff"};
    VIP_NIC_HANDLE nic;
    use_node(0);
    FOR_EACH(name, names)
        INVALID(VipOpenNic(*name, &nic));
}

CASE(opening_fails_without_a_card)
{
    VIP_NIC_HANDLE nic;
    GIVES(VIP_ERROR_RESOURCE, VipOpenNic("nic0", &nic));
    CHECK(!setenv("VIADUCT_NIC", "./no-such-socket", true));
    GIVES(VIP_ERROR_RESOURCE, VipOpenNic("nic0", &nic));
}

CASE(a_card_takes_63_handles_and_then_one_for_each_that_is_closed)
{
    VIP_NIC_HANDLE handles[63], extra;
    FOR_EACH(handle, handles)
        *handle = open_node(0);
    GIVES(VIP_ERROR_RESOURCE, VipOpenNic("nic0", &extra));
    OK(VipCloseNic(handles[0]));
    ENDS_IN(VIP_SUCCESS, VIP_ERROR_RESOURCE, VipOpenNic("nic0", &extra));
}

CASE(the_attributes_meet_what_programs_need)
{
    VIP_NIC_ATTRIBUTES card;
    START_CLUSTER("--mtu", "1024");
    OK(VipQueryNic(open_node(0), &card));
    EQUAL(card.NicAddressLen, 6);
    EQUAL(card.ThreadSafe, VIP_TRUE);
    EQUAL(card.NativeMTU, 1024);
    EQUAL(card.ReliabilityLevelSupport, UNRELIABLE | DELIVERY | RECEPTION);
    EQUAL(card.RDMAReadSupport, DELIVERY | RECEPTION);
    CHECK(card.MaxDiscriminatorLen >= 16);
    /* ARMCI has 40 bytes for a whole address. */
    CHECK(offsetof(VIP_NET_ADDRESS, HostAddress) + 6 + card.MaxDiscriminatorLen <= 40);
    CHECK(card.MaxSegmentsPerDesc >= 252);
    CHECK(card.MaxTransferSize >= 16 << 20);
    CHECK(card.MaxDescriptorsPerQueue >= 1024);
    CHECK(card.MaxCQEntries >= 65536);
    CHECK(card.MaxRegisterRegions >= 16384);
    CHECK(card.MaxRegisterBlockBytes > 4UL << 30);
    CHECK(card.MaxRegisterBytes >= card.MaxRegisterBlockBytes);
}

CASE(management_information_lists_the_hosts_of_the_cluster)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_AUTODISCOVERY_LIST list = {0};
    OK(VipQuerySystemManagementInfo(nic, VIP_SMI_AUTODISCOVERY, &list));
    EQUAL(list.NumAdAddrs, 2);
    for (int node = 0; node < 2; node++) {
        union address expected = address_of(node, "");
        CHECK(!memcmp(list.ADAddrArray[node], &expected, 10));
    }
    INVALID(VipQuerySystemManagementInfo(nic, 0, &list));
    INVALID(VipQuerySystemManagementInfo(nic, VIP_SMI_AUTODISCOVERY + 1, &list));
}

CASE(closing_one_handle_breaks_its_connections_and_spares_the_other_handles)
{
    CONNECTED_ENDS(closed, abandoned);
    CONNECTED_ENDS(a, b);
    VIP_DESCRIPTOR *receive = post_receive(abandoned, message(abandoned, 0, 8));
    OK(VipCloseNic(closed->nic));
    RECEIVE_ENDS(abandoned, receive, RECEIVED | FLUSHED);
    CARRIES(a, b);
}
