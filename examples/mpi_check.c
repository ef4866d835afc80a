/*
 * A plain MPI program that sends messages of each kind, and checks every byte.
 *
 *     mpicc mpi_check.c -o mpi_check
 *     viaduct mpirun -n 4 -- ./mpi_check
 *
 * Each rank ends by saying how many bytes it had from the others. Its card has received at least
 * that many, as `viaduct stats` shows.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* libfabric sends up to 16 KiB at once, and up to 128 KiB in pieces. The receiver reads the rest. */
enum { SMALL = 1000, MEDIUM = 40000, LARGE = 200001 };

static int rank, ranks, left, right;
static const char *step;
static long checked;

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "mpi_check: rank %d, %s: wrong %s\n", rank, step, what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void *allocate(size_t size)
{
    void *memory = calloc(size + 1, 1);
    expect(memory, "result from calloc");
    return memory;
}

/* A byte depends on its sender, its message and its place, so one that strays is noticed. */
static unsigned char byte(int from, int tag, int index)
{
    return ((from * 1009u + tag) * 1000003u + index) * 2654435761u >> 24;
}

static unsigned char *fill(unsigned char *bytes, int size, int tag)
{
    for (int index = 0; index < size; index++)
        bytes[index] = byte(rank, tag, index);
    return bytes;
}

static void check(const unsigned char *bytes, int size, int from, int tag)
{
    for (int index = 0; index < size; index++)
        expect(bytes[index] == byte(from, tag, index), "data");
    if (from != rank)
        checked += size;
}

/* Receives a message that must have this size. The source and the tag may be wildcards. */
static MPI_Status receive(int size, int from, int tag)
{
    unsigned char *bytes = allocate(size + 1);
    MPI_Status status;
    int count;
    MPI_Recv(bytes, size + 1, MPI_BYTE, from, tag, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    expect(count == size, "size");
    check(bytes, size, status.MPI_SOURCE, status.MPI_TAG);
    free(bytes);
    return status;
}

typedef struct {
    unsigned char *bytes;
    MPI_Request request;
} Send;

static Send start_send(int size, int to, int tag)
{
    Send send = {.bytes = fill(allocate(size), size, tag)};
    MPI_Isend(send.bytes, size, MPI_BYTE, to, tag, MPI_COMM_WORLD, &send.request);
    return send;
}

static void finish_send(Send *send)
{
    MPI_Wait(&send->request, MPI_STATUS_IGNORE);
    free(send->bytes);
}

/* The barrier makes sure that the receive is there before its message. */
static void pass_on(int size, int from, int to, int tag)
{
    unsigned char *bytes = allocate(size);
    MPI_Request request;
    MPI_Irecv(bytes, size, MPI_BYTE, from, tag, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    Send send = start_send(size, to, tag);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    finish_send(&send);
    check(bytes, size, from, tag);
    free(bytes);
}

static void eager_messages(void)
{
    const int sizes[] = {0, 1, SMALL, 16384};
    for (int tag = 0; tag < 4; tag++)
        pass_on(sizes[tag], left, right, tag);
    pass_on(SMALL, rank, rank, 4);
}

static void large_messages(void)
{
    pass_on(MEDIUM, left, right, 10);
    pass_on(LARGE, right, left, 11);
}

/* A probe shows that each message has come before its receive. The last is taken first. */
static void unexpected_messages(void)
{
    const int sizes[] = {8, LARGE, MEDIUM, SMALL};
    Send sends[4];
    for (int index = 0; index < 4; index++)
        sends[index] = start_send(sizes[index], right, 20 + index);
    for (int index = 3; index >= 0; index--) {
        MPI_Probe(left, 20 + index, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        receive(sizes[index], left, 20 + index);
    }
    for (int index = 0; index < 4; index++)
        finish_send(&sends[index]);
}

/* Messages of different senders come in any order, but those of one sender keep theirs. */
static void wildcard_receives(void)
{
    enum { EACH = 3 };
    Send *sends = allocate(EACH * ranks * sizeof *sends);
    int *seen = allocate(ranks * sizeof *seen);
    for (int index = 0; index < EACH * ranks; index++)
        sends[index] = start_send(SMALL, index % ranks, 30 + index / ranks);
    for (int index = 0; index < EACH * ranks; index++) {
        MPI_Status status = receive(SMALL, MPI_ANY_SOURCE, MPI_ANY_TAG);
        expect(status.MPI_SOURCE >= 0 && status.MPI_SOURCE < ranks, "source");
        expect(status.MPI_TAG == 30 + seen[status.MPI_SOURCE]++, "order");
    }
    for (int index = 0; index < EACH * ranks; index++)
        finish_send(&sends[index]);
    free(sends);
    free(seen);
}

static void collectives(void)
{
    enum { BLOCK = 12000, TERMS = 500 };
    unsigned char *out = allocate(ranks * BLOCK + MEDIUM), *in = allocate(ranks * BLOCK);
    int root = ranks - 1, terms[TERMS];

    MPI_Bcast(fill(out, MEDIUM, 40), MEDIUM, MPI_BYTE, root, MPI_COMM_WORLD);
    check(out, MEDIUM, root, 40);

    MPI_Allgather(fill(out, SMALL, 41), SMALL, MPI_BYTE, in, SMALL, MPI_BYTE, MPI_COMM_WORLD);
    for (int from = 0; from < ranks; from++)
        check(in + from * SMALL, SMALL, from, 41);

    for (int to = 0; to < ranks; to++)
        fill(out + to * BLOCK, BLOCK, 100 + to);
    MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
    for (int from = 0; from < ranks; from++)
        check(in + from * BLOCK, BLOCK, from, 100 + rank);

    for (int index = 0; index < TERMS; index++)
        terms[index] = (rank + 1) * index;
    MPI_Allreduce(MPI_IN_PLACE, terms, TERMS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int index = 0; index < TERMS; index++)
        expect(terms[index] == ranks * (ranks + 1) / 2 * index, "sum");
    free(out);
    free(in);
}

/* Each rank puts a block into the window on its right, and then gets one from there. */
static void one_sided(void)
{
    unsigned char *exposed, *bytes = fill(allocate(MEDIUM), MEDIUM, 50);
    MPI_Win window;
    MPI_Win_allocate(MEDIUM, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    MPI_Put(bytes, MEDIUM, MPI_BYTE, right, 0, MEDIUM, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    check(exposed, MEDIUM, left, 50);

    fill(exposed, MEDIUM, 51);
    MPI_Win_fence(0, window);
    MPI_Get(bytes, MEDIUM, MPI_BYTE, right, 0, MEDIUM, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    check(bytes, MEDIUM, right, 51);
    MPI_Win_free(&window);
    free(bytes);
}

static void run(const char *name, void (*action)(void))
{
    step = name;
    action();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("Passed: %s\n", name);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    left = (rank + ranks - 1) % ranks;
    right = (rank + 1) % ranks;

    run("eager messages", eager_messages);
    run("large messages", large_messages);
    run("unexpected messages", unexpected_messages);
    run("wildcard receives", wildcard_receives);
    run("collectives", collectives);
    run("one-sided transfers", one_sided);

    printf("Rank %d has checked %ld bytes from the others.\n", rank, checked);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
