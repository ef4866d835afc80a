#include "check.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>

struct place {
    const char *file;
    int line;
};

static _Thread_local struct place latest, latest_in_case = {"the case's start", 0};
static _Thread_local char turn[128];

void reached(const char *file, int line)
{
    latest = (struct place){file, line};
    if (!strstr(file, "harness/"))
        latest_in_case = latest;
}

void trying(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(turn, sizeof turn, format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", latest.file, latest.line);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (latest.file != latest_in_case.file)
        fprintf(stderr, ", at or after %s:%d", latest_in_case.file, latest_in_case.line);
    fprintf(stderr, "%s%s\n", *turn ? ", with " : "", turn);
    _exit(1);
}

void check_equal(const char *file, int line, const char *text, uint64_t actual, uint64_t expected)
{
    reached(file, line);
    if (actual != expected)
        fail("%s is %#lx, not %#lx", text, actual, expected);
}

void check_code(const char *file, int line, const char *call, VIP_RETURN actual,
                VIP_RETURN expected)
{
    char name[64];
    reached(file, line);
    if (actual != expected)
        fail("%s gave code %d, not %d", call, actual, expected);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(call, "("), call);
    confirm(name, actual);
}

/* One short write is atomic, so threads and processes can share the file. */
void confirm(const char *subject, unsigned value)
{
    int file = open("confirmed", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (dprintf(file, "%s %u\n", subject, value) < 0 || close(file))
        fail("cannot write the file `confirmed`");
}

uint64_t now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

static uint8_t pattern(size_t index, unsigned seed)
{
    return (uint8_t)(1 + (index + index / 251 + 37 * seed) % 251);
}

void fill(void *bytes, size_t length, unsigned seed)
{
    for (size_t index = 0; index < length; index++)
        ((uint8_t *)bytes)[index] = pattern(index, seed);
}

/* It starts with the end, which is the likeliest part to be late. */
bool is_filled(const void *bytes, size_t length, unsigned seed)
{
    while (length--)
        if (((const uint8_t *)bytes)[length] != pattern(length, seed))
            return false;
    return true;
}

bool is_all(const void *bytes, size_t length, uint8_t value)
{
    while (length--)
        if (((const uint8_t *)bytes)[length] != value)
            return false;
    return true;
}

uint8_t *pages(size_t bytes)
{
    size_t whole = (bytes + PAGE - 1) / PAGE * PAGE;
    uint8_t *start = mmap(NULL, whole + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && !mprotect(start, whole, PROT_READ | PROT_WRITE));
    return start;
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && !fclose(file));
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run, argument));
    return thread;
}

void *join_thread(pthread_t thread)
{
    void *result;
    CHECK(!pthread_join(thread, &result));
    return result;
}
