/* What verbs.c and via.c do to each other's memory, and what must come of it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ADDITIONS = 40, SWAPS = 4, ATOMICS = ADDITIONS + SWAPS, READS = 4, READ_BYTES = 20000 };

#define PORT 7471
#define TEXT(number) #number
#define AS_TEXT(number) TEXT(number)

/* No two bytes are alike, so that a wrong byte order shows. The sum carries into its upper half. */
#define START 0x01020304FFEEDDCCull
#define STEP 0x0011223344556677ull

/* The immediate data of the empty message with which each end says that it has finished. */
#define FINISHED 0x0A0B0C0Du

/* What each end shows to the other. */
typedef struct {
    uint64_t sum, lock;
    uint8_t table[READS][READ_BYTES];
} Target;

/* What each end gets back. */
typedef struct {
    uint64_t former[ATOMICS];
    uint8_t table[READS][READ_BYTES];
} Results;

/* The private data of the REQ and of the REP. */
typedef struct {
    uint64_t address;
    uint32_t key;
} Place;

/* The first and the third find what they expect. */
static const struct {
    uint64_t compare, swap, former;
} swaps[SWAPS] = {
    {START, STEP, START},
    {START, 1, STEP},
    {STEP, ~START, STEP},
    {~START ^ 1ull << 63, 2, ~START},
};

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #condition), exit(1)))

static uint8_t table_byte(int read, int offset)
{
    return read * 59 + offset % 251;
}

static void fill(Target *target)
{
    target->sum = target->lock = START;
    for (int read = 0; read < READS; read++)
        for (int offset = 0; offset < READ_BYTES; offset++)
            target->table[read][offset] = table_byte(read, offset);
}

/* Once both ends have finished. An atomic that was carried out twice, or never, fails this. */
static void verify(const Target *target, const Results *results)
{
    for (int i = 0; i < ADDITIONS; i++)
        REQUIRE(results->former[i] == START + i * STEP);
    for (int i = 0; i < SWAPS; i++)
        REQUIRE(results->former[ADDITIONS + i] == swaps[i].former);
    for (int read = 0; read < READS; read++)
        for (int offset = 0; offset < READ_BYTES; offset++)
            REQUIRE(results->table[read][offset] == table_byte(read, offset));
    REQUIRE(target->sum == START + ADDITIONS * STEP);
    REQUIRE(target->lock == ~START);
    printf("verified %d atomics and %d bytes\n", ATOMICS, READS * READ_BYTES);
}
