/*
 * Cases and checks. Each case runs in a process of its own, and the first failed check ends it.
 *
 * What a check has confirmed (a call's code, a Status bit, an error report) is added to the file
 * `confirmed`, which `reference.rs` compares with docs/vipl.md.
 */
#ifndef CHECK_H
#define CHECK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vipl.h>

enum {
    /* A time-out, in milliseconds, that only a hung case reaches. */
    LONG = 120000,
    /* One that is meant to run out. */
    SHORT = 20,
    PAGE = 4096,
};

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FOR_EACH(item, array) \
    for (__auto_type item = (array); item < (array) + COUNT(array); item++)

/* A case whose one process may open any node's card. */
#define CASE(name) DEFINE_CASE(name, NULL)
/* A case that `viaduct run --time-scale SCALE` starts on each of two nodes. */
#define CASE_ON_EACH_NODE(name, scale) DEFINE_CASE(name, #scale)

#define DEFINE_CASE(name, scale)                                              \
    static void name(void);                                                   \
    __attribute__((constructor)) static void enter_##name(void)               \
    {                                                                         \
        static struct test_case entry = {__FILE__, #name, name, scale, NULL}; \
        add_case(&entry);                                                     \
    }                                                                         \
    static void name(void)

struct test_case {
    const char *file, *name;
    void (*run)(void);
    const char *time_scale;
    struct test_case *next;
};

void add_case(struct test_case *entry);

#define CHECK(claim) ((claim) ? (void)HERE : (HERE, fail("not so: %s", #claim)))
#define EQUAL(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define GIVES(code, call) check_code(__FILE__, __LINE__, #call, call, code)
#define OK(call) GIVES(VIP_SUCCESS, call)
#define INVALID(call) GIVES(VIP_INVALID_PARAMETER, call)

/* Repeats a call for as long as it gives `meanwhile`. */
#define ENDS_IN(code, meanwhile, call)                      \
    do {                                                    \
        VIP_RETURN last_;                                   \
        EVENTUALLY((last_ = (call)) != (meanwhile));        \
        check_code(__FILE__, __LINE__, #call, last_, code); \
    } while (0)

#define EVENTUALLY(claim)                                   \
    for (uint64_t since_ = now_ms(); !(claim); usleep(200)) \
    CHECK(now_ms() - since_ < LONG && #claim)

/* Notes the line that has been reached, so that a failure inside the harness can name it. */
#define HERE reached(__FILE__, __LINE__)

void reached(const char *file, int line);
/* Names the turn of a loop, for the message of a failure. */
__attribute__((format(printf, 1, 2))) void trying(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format, ...);
void check_equal(const char *file, int line, const char *text, uint64_t actual, uint64_t expected);
void check_code(const char *file, int line, const char *call, VIP_RETURN actual,
                VIP_RETURN expected);
void confirm(const char *subject, unsigned value);

uint64_t now_ms(void);
/* Fills bytes with a pattern that depends on the seed and has no zeros, or looks for it. */
void fill(void *bytes, size_t length, unsigned seed);
bool is_filled(const void *bytes, size_t length, unsigned seed);
bool is_all(const void *bytes, size_t length, uint8_t value);
/* Zeroed pages, followed by one that cannot be touched. */
uint8_t *pages(size_t bytes);
void write_file(const char *path, const char *text);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *join_thread(pthread_t thread);

#endif
