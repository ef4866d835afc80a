// A C interface to one board's Verilated card top. `mod.rs` and `ports.rs` declare the same structs.

// Written by build.rs. It defines the type Card, the name FUNCTIONS, and XGMII as 0 or 1.
#include "board.h"

#include "verilated.h"
#include "verilated_fst_c.h"
#include "verilated_syms.h"

#include <algorithm>
#include <cstring>
#include <memory>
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

struct ConfigPorts {
    uint32_t mgmt_read_data;
    uint16_t mgmt_addr;
    uint8_t mgmt_function_number;
    bool mgmt_read, mgmt_read_write_done;
    uint8_t function_status, max_payload, max_read_req, negotiated_width, current_speed;
    bool msix_enable, msix_mask, flr_in_process, flr_done;
};

struct AdapterPorts {
    uint8_t bus_master, msix_enable, msix_mask, flr_in_process, flr_done;
};

struct Ports {
    Stream cq, cc, rq, rc;
    ConfigPorts cfg;
    uint32_t skipped, sleep;
    bool reset, idle, mac_reset;
    AdapterPorts adapters;
};

struct Word {
    uint8_t lanes[8];
    uint8_t control;
};

struct MacPorts {
    Stream tx, rx;
    Word xgmii_tx, xgmii_rx;
    bool tx_reset, rx_reset, locked, remote_fault;
    bool tx_enable, tx_send_rfi, rx_enable, tx_rsfec_enable, rx_rsfec_enable;
};

struct Model {
    VerilatedContext context;
    std::vector<std::unique_ptr<Card>> cards;
    std::unique_ptr<VerilatedFstC> waves;
#if COVERAGE
    std::vector<coverage::Points> points;
#endif
};

#if COVERAGE
// Random values would reach branches that no test has led to.
constexpr int START_VALUES = 0;
coverage::Record& record = *new coverage::Record(
#include "verilog.inc"
);
#else
constexpr int START_VALUES = 2; // Random, where 0 and 1 would be all zeros and all ones.
#endif

// The bits of `tuser` above the first 128 are parity, which is not used.
template <typename Port> void put_user(Port& port, const Beat& beat) {
    std::memset(&port, 0, sizeof port);
    std::memcpy(&port, &beat.user, std::min(sizeof port, sizeof beat.user));
}

template <typename Port> void get_user(const Port& port, Beat& beat) {
    beat.user = 0;
    std::memcpy(&beat.user, &port, std::min(sizeof port, sizeof beat.user));
}

#define DRIVE(name)                                                                                \
    card.s_axis_##name##_tvalid = ports->name.valid;                                               \
    card.s_axis_##name##_tkeep = ports->name.beat.keep;                                            \
    card.s_axis_##name##_tlast = ports->name.beat.last;                                            \
    std::memcpy(&card.s_axis_##name##_tdata, ports->name.beat.data,                                \
                sizeof card.s_axis_##name##_tdata);                                                \
    put_user(card.s_axis_##name##_tuser, ports->name.beat)

#define SAMPLE(name)                                                                               \
    ports->name.valid = card.m_axis_##name##_tvalid;                                               \
    ports->name.beat.keep = card.m_axis_##name##_tkeep;                                            \
    ports->name.beat.last = card.m_axis_##name##_tlast;                                            \
    std::memcpy(ports->name.beat.data, &card.m_axis_##name##_tdata,                                \
                sizeof card.m_axis_##name##_tdata);                                                \
    get_user(card.m_axis_##name##_tuser, ports->name.beat)

// Functions 0 to 3 are physical, and the others virtual.
constexpr unsigned PHYSICAL = 4, FUNCTION_COUNT = 9;

// Deals a bit of function 0 and those of the adapters out to the pins of each kind of function.
void deal(bool first, uint8_t adapters, CData& physical, CData& others) {
    physical = (adapters << 1 | first) & ((1 << PHYSICAL) - 1);
    others = adapters >> (PHYSICAL - 1);
}

void drive_functions(Card& card, const ConfigPorts& cfg, const AdapterPorts& adapters) {
    deal(cfg.msix_enable, adapters.msix_enable, card.cfg_interrupt_msix_enable,
         card.cfg_interrupt_msix_vf_enable);
    deal(cfg.msix_mask, adapters.msix_mask, card.cfg_interrupt_msix_mask,
         card.cfg_interrupt_msix_vf_mask);
    deal(cfg.flr_in_process, adapters.flr_in_process, card.cfg_flr_in_process,
         card.cfg_vf_flr_in_process);
    // A physical function has four bits of status, and a virtual one has two.
    card.cfg_function_status = cfg.function_status;
    card.cfg_vf_status = 0;
    for (unsigned function = 1, rest = adapters.bus_master; rest; function++, rest >>= 1) {
        if (function < PHYSICAL) card.cfg_function_status |= (rest & 1) << (4 * function + 2);
        else card.cfg_vf_status |= (rest & 1) << (2 * (function - PHYSICAL) + 1);
    }
}

// A bit for each function whose reset the card says is done.
unsigned finished_resets(const Card& card) {
    const unsigned named = card.cfg_vf_flr_func_num;
    const bool counts = card.cfg_vf_flr_done && named >= PHYSICAL && named < FUNCTION_COUNT;
    return card.cfg_flr_done | (counts ? 1 << named : 0);
}

Model* create(size_t cards, int32_t seed, bool traced, const size_t* nodes) {
    auto* model = new Model;
    Verilated::threadContextp(&model->context);
    model->context.threads(1);
    model->context.traceEverOn(traced);
    model->context.randReset(START_VALUES);
    model->context.randSeed(seed);
    for (size_t index = 0; index < cards; index++) {
        const std::string name = "node" + std::to_string(nodes[index]);
        model->cards.push_back(std::make_unique<Card>(&model->context, name.c_str()));
#if COVERAGE
        model->points.push_back(coverage::take());
#endif
    }
    return model;
}

void destroy(Model* model) {
    Verilated::threadContextp(&model->context);
#if COVERAGE
    for (const coverage::Points& points : model->points) record.add(points);
#endif
    delete model;
}

void set_clocks(Model* model, size_t index, uint8_t high) {
    Card& card = *model->cards[index];
    card.clock = high & 1;
    card.tx_clock = high >> 1 & 1;
    card.rx_clock = high >> 2 & 1;
    card.eval();
}

void settle(Model* model, size_t index, uint8_t high, Ports* ports) {
    Card& card = *model->cards[index];
    ConfigPorts& cfg = ports->cfg;
    DRIVE(cq);
    DRIVE(rc);
    card.m_axis_cc_tready = ports->cc.ready;
    card.m_axis_rq_tready = ports->rq.ready;
    card.cfg_mgmt_read_data = cfg.mgmt_read_data;
    card.cfg_mgmt_read_write_done = cfg.mgmt_read_write_done;
    card.cfg_max_payload = cfg.max_payload;
    card.cfg_max_read_req = cfg.max_read_req;
    card.cfg_negotiated_width = cfg.negotiated_width;
    card.cfg_current_speed = cfg.current_speed;
    drive_functions(card, cfg, ports->adapters);
    card.skipped = ports->skipped;
    card.reset = ports->reset;
    set_clocks(model, index, high);
    SAMPLE(cc);
    SAMPLE(rq);
    ports->cq.ready = card.s_axis_cq_tready;
    ports->rc.ready = card.s_axis_rc_tready;
    cfg.mgmt_addr = card.cfg_mgmt_addr;
    cfg.mgmt_function_number = card.cfg_mgmt_function_number;
    cfg.mgmt_read = card.cfg_mgmt_read;
    const unsigned finished = finished_resets(card);
    cfg.flr_done = finished & 1;
    ports->adapters.flr_done = finished >> 1;
    ports->idle = card.idle;
    ports->sleep = card.sleep;
#if !XGMII
    ports->mac_reset = card.mac_reset;
#endif
}

void drive_mac(Model* model, size_t index, const MacPorts* ports) {
    Card& card = *model->cards[index];
    card.tx_reset = ports->tx_reset;
    card.rx_reset = ports->rx_reset;
#if XGMII
    std::memcpy(&card.xgmii_rxd, ports->xgmii_rx.lanes, sizeof card.xgmii_rxd);
    card.xgmii_rxc = ports->xgmii_rx.control;
    card.stat_rx_block_lock = ports->locked;
    card.stat_rx_hi_ber = 0;
#else
    DRIVE(rx);
    card.m_axis_tx_tready = ports->tx.ready;
    card.stat_rx_aligned = ports->locked;
    card.stat_rx_remote_fault = ports->remote_fault;
#endif
}

void sample_mac(Model* model, size_t index, MacPorts* ports) {
    const Card& card = *model->cards[index];
#if XGMII
    std::memcpy(ports->xgmii_tx.lanes, &card.xgmii_txd, sizeof card.xgmii_txd);
    ports->xgmii_tx.control = card.xgmii_txc;
#else
    SAMPLE(tx);
    ports->tx_enable = card.ctl_tx_enable;
    ports->tx_send_rfi = card.ctl_tx_send_rfi;
    ports->rx_enable = card.ctl_rx_enable;
    ports->tx_rsfec_enable = card.ctl_tx_rsfec_enable;
    ports->rx_rsfec_enable = card.ctl_rx_rsfec_enable;
#endif
}

// Null, unless probes.vlt names the signal.
const void* find_signal(Model* model, size_t index, const char* scope, const char* signal) {
    const std::string path = std::string(model->cards[index]->name()) + "." + scope;
    const VerilatedScope* found = model->context.scopeFind(path.c_str());
    const VerilatedVar* variable = found ? found->varFind(signal) : nullptr;
    return variable ? variable->datap() : nullptr;
}

void open_waves(Model* model, const char* path) {
    Verilated::threadContextp(&model->context);
    model->waves = std::make_unique<VerilatedFstC>();
    for (auto& card : model->cards) card->trace(model->waves.get(), 99);
    model->waves->open(path);
}

void dump_waves(Model* model, uint64_t picoseconds) {
    Verilated::threadContextp(&model->context);
    if (model->waves) model->waves->dump(picoseconds);
}

void close_waves(Model* model) {
    Verilated::threadContextp(&model->context);
    model->waves.reset();
}

const struct {
    decltype(&::create) create = ::create;
    decltype(&::destroy) destroy = ::destroy;
    decltype(&::settle) settle = ::settle;
    decltype(&::set_clocks) set_clocks = ::set_clocks;
    decltype(&::drive_mac) drive_mac = ::drive_mac;
    decltype(&::sample_mac) sample_mac = ::sample_mac;
    decltype(&::find_signal) find_signal = ::find_signal;
    decltype(&::open_waves) open_waves = ::open_waves;
    decltype(&::dump_waves) dump_waves = ::dump_waves;
    decltype(&::close_waves) close_waves = ::close_waves;
} functions;

} // namespace

extern "C" const void* FUNCTIONS() { return &functions; }
