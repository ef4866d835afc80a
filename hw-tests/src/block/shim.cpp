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
};

// Stores the address of each port in `ports`. `trace` is a file for waves, or null.
EXPORT Instance* block_create(int seed, const char* trace, void** ports) {
    const int random_values = 2;
    Instance* instance = new Instance;
    instance->context.threads(1);
    instance->context.randReset(random_values);
    instance->context.randSeed(seed);
    instance->context.traceEverOn(trace != nullptr);
    instance->top = std::make_unique<Vtop>(&instance->context, "");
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
    delete instance;
}
