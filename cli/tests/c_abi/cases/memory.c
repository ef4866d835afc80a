/* Protection tags and regions. */
#include <sys/mman.h>

#include "end.h"

CASE(a_tag_cannot_be_destroyed_while_a_region_or_a_vi_carries_it)
{
    struct end *end = OPEN_END(0);
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_PROTECTION_HANDLE tags[2];
    FOR_EACH(tag, tags)
        OK(VipCreatePtag(nic, tag));
    CHECK(tags[0] && tags[1] && tags[0] != tags[1]);
    FOR_EACH(tag, tags) {
        VIP_MEM_HANDLE region;
        VIP_VI_HANDLE vi;
        OK(VipRegisterMem(nic, end->data, 8, &(VIP_MEM_ATTRIBUTES){.Ptag = *tag}, &region));
        GIVES(VIP_ERROR_RESOURCE, VipDestroyPtag(nic, *tag));
        end->attributes.Ptag = *tag;
        OK(VipCreateVi(nic, &end->attributes, NULL, NULL, &vi));
        OK(VipDeregisterMem(nic, end->data, region));
        GIVES(VIP_ERROR_RESOURCE, VipDestroyPtag(nic, *tag));
        OK(VipDestroyVi(vi));
        OK(VipDestroyPtag(nic, *tag));
    }
}

CASE(a_range_must_be_mapped_and_allow_what_is_asked)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_MEM_HANDLE region;
    VIP_MEM_ATTRIBUTES written = {.EnableRdmaWrite = VIP_TRUE};
    uint8_t *page = pages(PAGE);
    INVALID(VipRegisterMem(nic, page, 0, NULL, &region));
    INVALID(VipRegisterMem(nic, NULL, 8, NULL, &region));
    INVALID(VipRegisterMem(nic, page, PAGE + 1, NULL, &region));
    INVALID(VipRegisterMem(nic, page, ~0UL, NULL, &region));
    CHECK(!mprotect(page, PAGE, PROT_READ));
    INVALID(VipRegisterMem(nic, page, PAGE, &written, &region));
    OK(VipRegisterMem(nic, page, PAGE, NULL, &region));
    INVALID(VipSetMemAttributes(nic, page, region, &written));
}

CASE(a_region_beyond_the_limit_is_refused)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_NIC_ATTRIBUTES card;
    VIP_MEM_HANDLE region;
    OK(VipQueryNic(nic, &card));
    size_t bytes = card.MaxRegisterBlockBytes + 1;
    void *start = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    GIVES(VIP_ERROR_RESOURCE, VipRegisterMem(nic, start, bytes, NULL, &region));
    OK(VipRegisterMem(nic, start, bytes - 1, NULL, &region));
}

CASE(a_region_is_named_by_its_handle_and_its_start_together)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_MEM_ATTRIBUTES attributes = {0};
    uint8_t *start = pages(PAGE) + 3;
    VIP_MEM_HANDLE region = register_memory(nic, start, 100, false);
    INVALID(VipQueryMem(nic, start + 1, region, &attributes));
    INVALID(VipSetMemAttributes(nic, start + 1, region, &attributes));
    INVALID(VipDeregisterMem(nic, start + 1, region));
    INVALID(VipDeregisterMem(nic, NULL, region));
    OK(VipDeregisterMem(nic, start, region));
}

CASE(each_registration_of_a_range_has_its_own_attributes)
{
    VIP_NIC_HANDLE nic = open_node(0);
    VIP_PROTECTION_HANDLE first, second;
    OK(VipCreatePtag(nic, &first));
    OK(VipCreatePtag(nic, &second));
    /* Any value but 0 is true on the way in, and only VIP_TRUE on the way out. */
    VIP_MEM_ATTRIBUTES given[] = {{first, 7, VIP_FALSE}, {second, VIP_FALSE, -1}}, found;
    VIP_MEM_HANDLE regions[2];
    uint8_t *start = pages(PAGE);
    for (int index = 0; index < 2; index++)
        OK(VipRegisterMem(nic, start, PAGE, &given[index], &regions[index]));
    for (int turn = 0; turn < 2; turn++) {
        for (int index = 0; index < 2; index++) {
            int has = index ^ turn;
            OK(VipQueryMem(nic, start, regions[index], &found));
            EQUAL(found.Ptag, given[has].Ptag);
            EQUAL(found.EnableRdmaWrite, has == 0);
            EQUAL(found.EnableRdmaRead, has == 1);
            OK(VipSetMemAttributes(nic, start, regions[index], &given[!has]));
        }
    }
}

CASE(a_change_to_a_region_binds_the_card_at_once)
{
    VIP_MEM_ATTRIBUTES none = {0}, all = {NULL, VIP_TRUE, VIP_TRUE};
    CONNECTED_ENDS(a, b, .level = RECEPTION);
    b->data_handle = register_memory(b->nic, b->data, PAGE, false);
    OK(VipSetMemAttributes(b->nic, b->data, b->data_handle, &all));
    fill(a->data, 100, 1);
    RUN_SEND(a, rdma(a, WRITE, b, 100), WRITTEN);

    OK(VipSetMemAttributes(b->nic, b->data, b->data_handle, &none));
    fill(a->data, 100, 2);
    RUN_SEND(a, rdma(a, WRITE, b, 100), WRITTEN | VIP_STATUS_RDMA_PROT_ERROR);
    CHECK(is_filled(b->data, 100, 1));
}

CASE(a_deregistered_handle_opens_nothing_even_if_the_range_is_registered_again)
{
    CONNECTED_ENDS(a, b, .level = RECEPTION);
    OK(VipDeregisterMem(b->nic, b->data, b->data_handle));
    CHECK(register_memory(b->nic, b->data, DATA_BYTES, true) != b->data_handle);
    fill(a->data, 100, 1);
    RUN_SEND(a, rdma(a, WRITE, b, 100), WRITTEN | VIP_STATUS_RDMA_PROT_ERROR);
    CHECK(is_all(b->data, 100, 0));
}
