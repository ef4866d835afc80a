// A C interface to the Verilated card. `mod.rs` declares the same structs and functions.

#include "Vcard.h"
#include "verilated.h"
#include "verilated_fst_c.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace {

struct Beat {
    uint8_t data[64];
    unsigned __int128 user;
    uint64_t keep;
    bool last;
};

struct Stream {
    Beat beat;
    bool valid;
    bool ready;
};

struct Ports {
    Stream cq, cc, rq, rc, tx, rx;
    uint32_t skipped;
    uint32_t sleep;
    uint8_t max_payload;
    uint8_t max_read_request;
    bool extended_tags;
    bool bus_master;
    bool reset;
    bool idle;
};

struct Model {
    VerilatedContext context;
    std::vector<std::unique_ptr<Vcard>> cards;
    std::unique_ptr<VerilatedFstC> waves;
};

// Seeding one context restarts the random numbers of all, so models are made one at a time.
std::mutex construction;

// The bits of `tuser` above the first 128 are parity, which is not used.
template <typename Port> void put_user(Port& port, const Beat& beat) {
    std::memset(&port, 0, sizeof port);
    std::memcpy(&port, &beat.user, std::min(sizeof port, sizeof beat.user));
}

template <typename Port> void get_user(const Port& port, Beat& beat) {
    beat.user = 0;
    std::memcpy(&beat.user, &port, std::min(sizeof port, sizeof beat.user));
}

} // namespace

#define DRIVE(name)                                                                                \
    card.name##_tvalid = ports->name.valid;                                                        \
    card.name##_tkeep = ports->name.beat.keep;                                                     \
    card.name##_tlast = ports->name.beat.last;                                                     \
    std::memcpy(&card.name##_tdata, ports->name.beat.data, sizeof card.name##_tdata);              \
    put_user(card.name##_tuser, ports->name.beat)

#define SAMPLE(name)                                                                               \
    ports->name.valid = card.name##_tvalid;                                                        \
    ports->name.beat.keep = card.name##_tkeep;                                                     \
    ports->name.beat.last = card.name##_tlast;                                                     \
    std::memcpy(ports->name.beat.data, &card.name##_tdata, sizeof card.name##_tdata);              \
    get_user(card.name##_tuser, ports->name.beat)

extern "C" {

Model* viaduct_model_new(size_t cards, int32_t seed, bool traced) {
    const std::lock_guard<std::mutex> guard{construction};
    auto* model = new Model;
    Verilated::threadContextp(&model->context);
    model->context.threads(1);
    model->context.traceEverOn(traced);
    model->context.randReset(2); // Random, where 0 and 1 would be all zeros and all ones.
    model->context.randSeed(seed);
    for (size_t index = 0; index < cards; index++) {
        const std::string name = "node" + std::to_string(index);
        model->cards.push_back(std::make_unique<Vcard>(&model->context, name.c_str()));
    }
    return model;
}

void viaduct_model_free(Model* model) {
    const std::lock_guard<std::mutex> guard{construction};
    Verilated::threadContextp(&model->context);
    delete model;
}

void viaduct_model_settle(Model* model, size_t index, Ports* ports) {
    Vcard& card = *model->cards[index];
    DRIVE(cq);
    DRIVE(rc);
    DRIVE(rx);
    card.cc_tready = ports->cc.ready;
    card.rq_tready = ports->rq.ready;
    card.tx_tready = ports->tx.ready;
    card.cfg_max_payload = ports->max_payload;
    card.cfg_max_read_req = ports->max_read_request;
    card.cfg_extended_tags = ports->extended_tags;
    card.cfg_bus_master = ports->bus_master;
    card.cfg_msix_enable = 1;
    card.cfg_msix_mask = 0;
    card.link_up = 1;
    card.bus = 0;
    card.port = 0;
    card.flr = 0;
    card.rx_lost = 0;
    card.skipped = ports->skipped;
    card.reset = ports->reset;
    card.clock = 0;
    card.eval();
    SAMPLE(cc);
    SAMPLE(rq);
    SAMPLE(tx);
    ports->cq.ready = card.cq_tready;
    ports->rc.ready = card.rc_tready;
    ports->idle = card.idle;
    ports->sleep = card.sleep;
}

void viaduct_model_clock(Model* model, size_t index) {
    Vcard& card = *model->cards[index];
    card.clock = 1;
    card.eval();
}

void viaduct_model_open_waves(Model* model, const char* path) {
    Verilated::threadContextp(&model->context);
    model->waves = std::make_unique<VerilatedFstC>();
    for (auto& card : model->cards) card->trace(model->waves.get(), 99);
    model->waves->open(path);
}

void viaduct_model_dump_waves(Model* model, uint64_t nanoseconds) {
    Verilated::threadContextp(&model->context);
    if (model->waves) model->waves->dump(nanoseconds);
}

void viaduct_model_close_waves(Model* model) {
    Verilated::threadContextp(&model->context);
    model->waves.reset();
}
}
