// The C interface to one Verilated block. `compile.rs` writes model.inc, which includes the
// model's sources and defines PORTS.

#include "model.inc"

#if VM_TRACE
#include "verilated_fst_c.h"
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Instance {
    VerilatedContext context;
    std::unique_ptr<Vtop> top;
#if VM_TRACE
    VerilatedFstC waves;
#endif
#if COVERAGE
    coverage::Points points;
#endif
};

#if COVERAGE
// Random values would reach branches that no test has led to.
static const int START_VALUES = 0;
static coverage::Record& record = *new coverage::Record(
#include "verilog.inc"
);
#else
static const int START_VALUES = 2; // Random, where 0 and 1 would be all zeros and all ones.
#endif

// Stores the address of each port in `ports`. `trace` is a file for waves, or null.
EXPORT Instance* block_create(int seed, const char* trace, void** ports) {
    Instance* instance = new Instance;
    instance->context.threads(1);
    instance->context.randReset(START_VALUES);
    instance->context.randSeed(seed);
    instance->context.traceEverOn(trace != nullptr);
    instance->top = std::make_unique<Vtop>(&instance->context, "");
#if COVERAGE
    instance->points = coverage::take();
#endif
#if VM_TRACE
    if (trace) {
        instance->top->trace(&instance->waves, 99);
        instance->waves.set_time_resolution("1ns");
        instance->waves.open(trace);
    }
#endif
#define PORT(name) *ports++ = &instance->top->name;
    PORTS
    return instance;
}

EXPORT void block_eval(Instance* instance) {
    Verilated::threadContextp(&instance->context);
    instance->top->eval();
}

EXPORT void block_dump(Instance* instance, uint64_t nanoseconds) {
#if VM_TRACE
    instance->waves.dump(nanoseconds);
#endif
}

EXPORT void block_destroy(Instance* instance) {
    Verilated::threadContextp(&instance->context);
    instance->top->final();
#if COVERAGE
    record.add(instance->points);
#endif
    delete instance;
}
