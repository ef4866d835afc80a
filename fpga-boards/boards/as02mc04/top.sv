// The AS02MC04: the PCIe block and a 10G PCS, around the card top, which has the MAC.

module top (
    input  wire        pcie_refclk_p,
    input  wire        pcie_refclk_n,
    input  wire        pcie_reset_n,
    input  wire [7:0]  pcie_rx_p,
    input  wire [7:0]  pcie_rx_n,
    output wire [7:0]  pcie_tx_p,
    output wire [7:0]  pcie_tx_n,

    input  wire        free_clock_p,
    input  wire        free_clock_n,

    input  wire        sfp_refclk_p,
    input  wire        sfp_refclk_n,
    input  wire        sfp_rx_p,
    input  wire        sfp_rx_n,
    output wire        sfp_tx_p,
    output wire        sfp_tx_n,

    output wire        led_link_n,
    output wire        led_activity_n,
    output wire        led_heartbeat_n
);

    wire clock, reset;
    wire [255:0] s_axis_cq_tdata, m_axis_cc_tdata, m_axis_rq_tdata, s_axis_rc_tdata;
    wire [7:0] s_axis_cq_tkeep, m_axis_cc_tkeep, m_axis_rq_tkeep, s_axis_rc_tkeep;
    wire s_axis_cq_tlast, m_axis_cc_tlast, m_axis_rq_tlast, s_axis_rc_tlast;
    wire s_axis_cq_tvalid, m_axis_cc_tvalid, m_axis_rq_tvalid, s_axis_rc_tvalid;
    wire s_axis_cq_tready, m_axis_cc_tready, m_axis_rq_tready, s_axis_rc_tready;
    wire [87:0] s_axis_cq_tuser;
    wire [32:0] m_axis_cc_tuser;
    wire [61:0] m_axis_rq_tuser;
    wire [74:0] s_axis_rc_tuser;
    wire cfg_mgmt_read, cfg_mgmt_read_write_done;
    wire [1:0] cfg_max_payload, cfg_current_speed;
    wire [2:0] cfg_max_read_req, cfg_negotiated_width;
    wire [3:0] cfg_interrupt_msix_enable, cfg_interrupt_msix_mask, cfg_flr_in_process, cfg_flr_done;
    wire [7:0] cfg_mgmt_function_number;
    wire [9:0] cfg_mgmt_addr;
    wire [15:0] cfg_function_status;
    wire [31:0] cfg_mgmt_read_data;

    pcie #(.LANES(8)) pcie (.*);

    wire free_clock_pad, free_clock;

    IBUFDS free_clock_input (.I(free_clock_p), .IB(free_clock_n), .O(free_clock_pad));
    BUFG free_clock_buffer (.I(free_clock_pad), .O(free_clock));

    wire tx_clock, tx_reset, rx_clock, rx_reset;
    wire [63:0] xgmii_txd, xgmii_rxd;
    wire [7:0] xgmii_txc, xgmii_rxc;
    wire stat_rx_block_lock, stat_rx_hi_ber;
    wire led_link, led_activity, led_heartbeat;

    ethernet_ip ethernet (
        .gt_refclk_p (sfp_refclk_p),
        .gt_refclk_n (sfp_refclk_n),
        .gt_rxp_in_0 (sfp_rx_p),
        .gt_rxn_in_0 (sfp_rx_n),
        .gt_txp_out_0(sfp_tx_p),
        .gt_txn_out_0(sfp_tx_n),

        .dclk           (free_clock),
        // Unlike PERST#, the PCIe block's reset also comes after a load over JTAG.
        .sys_reset      (reset),
        .tx_mii_clk_0   (tx_clock),
        .rx_clk_out_0   (rx_clock),
        .rx_core_clk_0  (rx_clock),
        .user_tx_reset_0(tx_reset),
        .user_rx_reset_0(rx_reset),

        .tx_mii_d_0          (xgmii_txd),
        .tx_mii_c_0          (xgmii_txc),
        .rx_mii_d_0          (xgmii_rxd),
        .rx_mii_c_0          (xgmii_rxc),
        .stat_rx_block_lock_0(stat_rx_block_lock),
        .stat_rx_hi_ber_0    (stat_rx_hi_ber),

        // Without a lock, the watchdog stops rx_clock every 750 ms, which would break a loopback at
        // the MAC. The link is up in one, and any other link that is up has a lock.
        .ctl_rx_wdt_disable_0(led_link),

        // The transceiver's programmable dividers make the two clocks.
        .txoutclksel_in_0(3'b101),
        .rxoutclksel_in_0(3'b101),

        .tx_reset_0                         (1'b0),
        .rx_reset_0                         (1'b0),
        .qpllreset_in_0                     (1'b0),
        .gtwiz_reset_tx_datapath_0          (1'b0),
        .gtwiz_reset_rx_datapath_0          (1'b0),
        .gt_loopback_in_0                   (3'd0),
        .ctl_rx_test_pattern_0              (1'b0),
        .ctl_rx_test_pattern_enable_0       (1'b0),
        .ctl_rx_data_pattern_select_0       (1'b0),
        .ctl_rx_prbs31_test_pattern_enable_0(1'b0),
        .ctl_tx_test_pattern_0              (1'b0),
        .ctl_tx_test_pattern_enable_0       (1'b0),
        .ctl_tx_test_pattern_select_0       (1'b0),
        .ctl_tx_test_pattern_seed_a_0       (58'd0),
        .ctl_tx_test_pattern_seed_b_0       (58'd0),
        .ctl_tx_data_pattern_select_0       (1'b0),
        .ctl_tx_prbs31_test_pattern_enable_0(1'b0)
    );

    assign {led_link_n, led_activity_n, led_heartbeat_n} = ~{led_link, led_activity, led_heartbeat};

    viaduct card (
        .idle   (),
        .sleep  (),
        .skipped('0),

        // The PCIe block has no virtual functions, so adapters 4 to 8 have no host.
        .cfg_vf_status               ('0),
        .cfg_interrupt_msix_vf_enable('0),
        .cfg_interrupt_msix_vf_mask  ('0),
        .cfg_vf_flr_in_process       ('0),
        .cfg_vf_flr_done             (),
        .cfg_vf_flr_func_num         (),

        .*
    );

endmodule
