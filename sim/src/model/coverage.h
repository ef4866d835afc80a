// Notes which of Verilator's coverage points a model reaches. Instrumented models, of cards and of
// blocks, include this before all else.
//
// Verilator's own library would index every point by name for each instance, and tests make
// thousands. Here a process writes one record for each model, in the folder that VIADUCT_COVERAGE
// names. `ci/coverage_records.py` reads it:
//
//     the model's Verilog
//     //point LINE COLUMN KIND       for each point
//     //reached INDEX INDEX ...      whenever an instance ends that has reached new ones

#pragma once

#include "verilated.h"
#include "verilated_cov.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <unistd.h>
#include <utility>
#include <vector>

#define COVERAGE 1

// The names are those of the generated function in which this is expanded.
#undef VL_COVER_INSERT
#define VL_COVER_INSERT(...) coverage::announced.push_back({count32p, lineno, column, commentp})

// A flag serves as well as a count, and an atomic addition would take most of a card's time.
#ifdef __OPTIMIZE__
#define fetch_add(one, order) store(one, order)
#endif

namespace coverage {

struct Point {
    const uint32_t* count;
    int line, column;
    const char* kind;
};

using Points = std::vector<Point>;

// Those of the instance that this thread is making.
inline thread_local Points announced;

// The points of the instance that this thread has just made.
inline Points take() { return std::exchange(announced, {}); }

class Record {
public:
    explicit Record(const char* verilog) : verilog(verilog) {}

    // Adds what an instance has reached, which must still exist.
    void add(const Points& points) {
        const char* folder = std::getenv("VIADUCT_COVERAGE");
        if (!folder || !*folder) return;
        const std::lock_guard<std::mutex> alone(mutex);
        if (!file) begin(folder, points);
        std::string news;
        for (size_t index = 0; index < points.size(); index++) {
            if (reached[index] || !*points[index].count) continue;
            reached[index] = true;
            news += " " + std::to_string(index);
        }
        if (!news.empty()) std::fprintf(file, "//reached%s\n", news.c_str());
        if (std::fflush(file) || std::ferror(file)) fail(folder);
    }

private:
    void begin(const char* folder, const Points& points) {
        const std::string suffix = ".record";
        std::string path = std::string(folder) + "/XXXXXX" + suffix;
        file = fdopen(mkstemps(path.data(), suffix.size()), "w");
        if (!file) fail(folder);
        std::fprintf(file, "%s\n", verilog);
        for (const Point& point : points) {
            std::fprintf(file, "//point %d %d %s\n", point.line, point.column, point.kind);
        }
        reached.resize(points.size());
    }

    [[noreturn]] static void fail(const char* folder) {
        std::fprintf(stderr, "cannot write in %s; set VIADUCT_COVERAGE to a folder\n", folder);
        std::abort();
    }

    const char* verilog;
    std::mutex mutex;
    std::FILE* file = nullptr;
    std::vector<bool> reached;
};

} // namespace coverage
