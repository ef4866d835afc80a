/*
 * The name service. Nothing here but `localhost` reaches the system's resolver, since the library
 * itself refuses `.invalid`, the number of an absent node, and 192.0.2.0/24.
 */
#include "end.h"

static VIP_NIC_HANDLE nic;

static union address host(const uint8_t octets[4])
{
    union address address = address_of(0, "");
    memcpy(address.room + offsetof(VIP_NET_ADDRESS, HostAddress), octets, 4);
    return address;
}

#define HOST(...) host((uint8_t[]){__VA_ARGS__})

static void check_address(char *name, VIP_ULONG index, union address expected)
{
    union address found = {.room = {0}};
    trying("%s", name);
    OK(VipNSGetHostByName(nic, name, &found.net, index));
    CHECK(is_same_address(&expected, &found));
}

static void check_name(union address address, const char *expected)
{
    char name[64];
    VIP_ULONG length = sizeof name;
    trying("%s", expected);
    OK(VipNSGetHostByAddr(nic, &address.net, name, &length));
    CHECK(!strcmp(name, expected));
    EQUAL(length, strlen(expected));
}

static void check_unknown(char *name, VIP_ULONG index)
{
    union address found;
    trying("%s", name);
    GIVES(VIP_ERROR_NAMESERVICE, VipNSGetHostByName(nic, name, &found.net, index));
}

CASE(a_node_a_dotted_address_and_localhost_resolve)
{
    nic = open_node(0);
    check_address("node1", 0, HOST(10, 0, 0, 2));
    check_address("NODE0", 0, HOST(10, 0, 0, 1));
    check_address("192.0.2.7", 0, HOST(192, 0, 2, 7));
    check_address("localhost", 0, HOST(127, 0, 0, 1));
    check_name(HOST(10, 0, 0, 2), "node1");
}

CASE(an_unknown_host_is_a_name_service_error)
{
    union address stranger = HOST(192, 0, 2, 7);
    char name[64];
    VIP_ULONG length = sizeof name;
    nic = open_node(0);
    check_unknown("node2", 0);
    check_unknown("node1", 1);
    check_unknown("nowhere.invalid", 0);
    check_unknown("", 0);
    GIVES(VIP_ERROR_NAMESERVICE, VipNSGetHostByAddr(nic, &stranger.net, name, &length));
}

CASE(a_look_up_leaves_the_discriminator_alone_and_says_how_much_room_a_name_needs)
{
    union address address = address_of(0, "kept"), expected = address_of(1, "kept");
    char name[] = "untouched";
    VIP_ULONG length = 5;
    nic = open_node(0);
    OK(VipNSGetHostByName(nic, "node1", &address.net, 0));
    CHECK(is_same_address(&expected, &address));
    INVALID(VipNSGetHostByAddr(nic, &address.net, name, &length));
    CHECK(length == 6 && !strcmp(name, "untouched"));
    OK(VipNSGetHostByAddr(nic, &address.net, name, &length));
    CHECK(length == 5 && !strcmp(name, "node1"));
}

CASE(a_cluster_file_names_its_nodes)
{
    write_file("cluster.toml", "[[node]]\nname = \"alpha\"\naddress = \"10.9.0.1\"\n"
                               "[[node]]\nname = \"beta\"\naddress = \"10.9.0.2\"\n");
    START_CLUSTER("--cluster", "cluster.toml");
    nic = open_node(0);
    check_address("beta", 0, HOST(10, 9, 0, 2));
    check_name(HOST(10, 9, 0, 1), "alpha");
}

CASE(a_hosts_file_comes_before_the_cluster_and_a_bad_one_changes_nothing)
{
    write_file("first", "192.0.2.1 head.invalid\n");
    write_file("second", "\xEF\xBB\xBF# From Windows\r\n"
                         "192.0.2.2 Twin node1\r\n 192.0.2.3\ttwin \r\n");
    write_file("bad", "192.0.2.4 twin\ntwin 192.0.2.5\n");
    CHECK(!setenv("VIADUCT_HOSTS", "first", true));
    nic = open_node(0);
    check_address("head.invalid", 0, HOST(192, 0, 2, 1));

    OK(VipNSInit(nic, "second"));
    GIVES(VIP_ERROR_NAMESERVICE, VipNSInit(nic, "bad"));
    GIVES(VIP_ERROR_NAMESERVICE, VipNSInit(nic, "missing"));
    check_unknown("head.invalid", 0);
    check_address("node1", 0, HOST(192, 0, 2, 2));
    check_address("twin", 0, HOST(192, 0, 2, 2));
    check_address("twin", 1, HOST(192, 0, 2, 3));
    check_unknown("twin", 2);
    check_name(HOST(192, 0, 2, 2), "twin");
}

CASE(the_service_can_be_started_often_and_answers_until_it_is_shut_down)
{
    union address node = address_of(1, "");
    char name[64];
    VIP_ULONG length = sizeof name;
    nic = open_node(0);
    OK(VipNSInit(nic, NULL));
    OK(VipNSInit(nic, NULL));
    OK(VipNSShutdown(nic));
    check_unknown("node1", 0);
    GIVES(VIP_ERROR_NAMESERVICE, VipNSGetHostByAddr(nic, &node.net, name, &length));
    GIVES(VIP_ERROR_NAMESERVICE, VipNSShutdown(nic));
    OK(VipNSInit(nic, NULL));
    check_address("node1", 0, node);
}
