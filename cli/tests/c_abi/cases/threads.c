/* Calls from several threads at once. */
#include "end.h"

enum { THREADS = 4, EACH = 50, MESSAGES = THREADS * EACH };

static struct end *a, *b;
static VIP_DESCRIPTOR *sends[MESSAGES];
/* How often each message has been seen. */
static _Atomic int taken[MESSAGES], arrived[MESSAGES];

static void run_threads(void *(*run)(void *))
{
    pthread_t threads[THREADS];
    FOR_EACH(thread, threads)
        *thread = start_thread(run, (void *)(thread - threads));
    FOR_EACH(thread, threads)
        join_thread(*thread);
}

/* Every thread posts to the same queue, and takes whichever descriptors come. */
static void *send_and_receive(void *number)
{
    for (size_t turn = 0; turn < EACH; turn++) {
        VIP_DESCRIPTOR *done;
        VIP_VI_HANDLE vi;
        VIP_BOOLEAN is_receive;
        post_send(a, sends[EACH * (size_t)number + turn]);
        OK(VipSendWait(a->vi, LONG, &done));
        taken[done->CS.ImmediateData]++;
        OK(VipCQWait(b->cq, LONG, &vi, &is_receive));
        OK(VipRecvDone(vi, &done));
        CHECK(is_filled(done->DS[0].Local.Data.Address, 100, done->CS.ImmediateData));
        arrived[done->CS.ImmediateData]++;
    }
    return NULL;
}

CASE(threads_share_one_vi_and_one_completion_queue)
{
    a = OPEN_END(0);
    b = OPEN_END(1, .receive_cq = true);
    connect_ends(a, b);
    for (unsigned index = 0; index < MESSAGES; index++) {
        post_receive(b, message(b, 100 * index, 100));
        fill(a->data + 100 * index, 100, index);
        sends[index] = message(a, 100 * index, 100);
        sends[index]->CS.Control = VIP_CONTROL_IMMEDIATE;
        sends[index]->CS.ImmediateData = index;
    }
    run_threads(send_and_receive);
    for (unsigned index = 0; index < MESSAGES; index++)
        CHECK(taken[index] == 1 && arrived[index] == 1);
}

static void *connect_and_take_down(void *number)
{
    char name[] = {(char)('0' + (size_t)number), 0};
    for (int turn = 0; turn < 5; turn++) {
        struct end *ends[] = {sibling(a, (struct setup){0}), sibling(b, (struct setup){0})};
        VIP_VI_ATTRIBUTES found;
        seek(ends[0], name, 1, name, LONG);
        seek(ends[1], name, 0, name, LONG);
        FOR_EACH(end, ends)
            OK(VipConnectPeerWait((*end)->vi, &found));
        CARRIES(ends[0], ends[1]);
        FOR_EACH(end, ends) {
            OK(VipDisconnect((*end)->vi));
            OK(VipDestroyVi((*end)->vi));
            OK(VipDeregisterMem((*end)->nic, (*end)->data, (*end)->data_handle));
        }
    }
    return NULL;
}

CASE(threads_make_connect_and_destroy_through_one_nic_handle)
{
    a = OPEN_END(0);
    b = OPEN_END(1);
    run_threads(connect_and_take_down);
}

static void *wait_for_flush(void *expected)
{
    VIP_DESCRIPTOR *done;
    GIVES(VIP_DESCRIPTOR_ERROR, VipRecvWait(a->vi, VIP_INFINITE, &done));
    EQUAL(done, expected);
    return NULL;
}

CASE(a_disconnect_wakes_a_thread_that_waits_on_the_vi)
{
    a = OPEN_END(0);
    b = OPEN_END(1);
    pthread_t thread = start_thread(wait_for_flush, post_receive(a, message(a, 0, 8)));
    connect_ends(a, b);
    OK(VipDisconnect(a->vi));
    join_thread(thread);
}

static void *wait_until_closed(void *number)
{
    union address local = address_of(0, "a"), remote;
    VIP_VI_ATTRIBUTES found;
    VIP_DESCRIPTOR *done;
    VIP_PVOID handle;
    VIP_BOOLEAN is_receive;
    switch ((size_t)number) {
    case 0:
        INVALID(VipRecvWait(a->vi, VIP_INFINITE, &done));
        break;
    case 1:
        INVALID(VipCQWait(a->cq, VIP_INFINITE, &handle, &is_receive));
        break;
    case 2:
        INVALID(VipConnectWait(a->nic, &local.net, VIP_INFINITE, &remote.net, &found, &handle));
        break;
    default:
        /* The others fall asleep meanwhile, as a rule. If not, their result is the same. */
        connect_ends(a, b);
        OK(VipCloseNic(a->nic));
    }
    return NULL;
}

CASE(closing_a_nic_handle_ends_the_calls_that_are_blocked_on_it)
{
    a = OPEN_END(0, .send_cq = true);
    b = OPEN_END(1);
    post_receive(a, message(a, 0, 8));
    run_threads(wait_until_closed);
}

static void *register_after(void *first)
{
    join_thread((pthread_t)first);
    /* A thread can be joined a moment before the kernel has done with it. */
    for (int turn = 0; turn < 20; turn++, usleep(1000))
        OK(VipDeregisterMem(a->nic, a->data, register_memory(a->nic, a->data, PAGE, true)));
    exit(0);
}

static void end_first_thread(void)
{
    a = OPEN_END(0);
    start_thread(register_after, (void *)pthread_self());
    pthread_exit(NULL);
}

CASE(memory_can_be_registered_after_the_main_thread_has_ended)
{
    join_process(start_process(end_first_thread));
}
