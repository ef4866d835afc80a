// The Alveo U50: the PCIe block and the 100G CMAC, around the card top.

module top (
    input  wire        pcie_refclk_p,
    input  wire        pcie_refclk_n,
    input  wire        pcie_reset_n,
    input  wire [15:0] pcie_rx_p,
    input  wire [15:0] pcie_rx_n,
    output wire [15:0] pcie_tx_p,
    output wire [15:0] pcie_tx_n,

    input  wire        free_clock_p,
    input  wire        free_clock_n,

    input  wire        qsfp_refclk_p,
    input  wire        qsfp_refclk_n,
    input  wire [3:0]  qsfp_rx_p,
    input  wire [3:0]  qsfp_rx_n,
    output wire [3:0]  qsfp_tx_p,
    output wire [3:0]  qsfp_tx_n,

    // Taken to be active high, which is unconfirmed.
    output wire        led_link,
    output wire        led_activity,
    output wire        led_heartbeat,

    output wire        hbm_cattrip
);

    // High says that the HBM is burning. The card's controller is then said to cut the power, and
    // with such an image in flash the card may be lost for good.
    assign hbm_cattrip = 1'b0;

    wire clock, reset;
    wire [511:0] s_axis_cq_tdata, m_axis_cc_tdata, m_axis_rq_tdata, s_axis_rc_tdata;
    wire [15:0] s_axis_cq_tkeep, m_axis_cc_tkeep, m_axis_rq_tkeep, s_axis_rc_tkeep;
    wire s_axis_cq_tlast, m_axis_cc_tlast, m_axis_rq_tlast, s_axis_rc_tlast;
    wire s_axis_cq_tvalid, m_axis_cc_tvalid, m_axis_rq_tvalid, s_axis_rc_tvalid;
    wire s_axis_cq_tready, m_axis_cc_tready, m_axis_rq_tready, s_axis_rc_tready;
    wire [182:0] s_axis_cq_tuser;
    wire [80:0] m_axis_cc_tuser;
    wire [136:0] m_axis_rq_tuser;
    wire [160:0] s_axis_rc_tuser;
    wire cfg_mgmt_read, cfg_mgmt_read_write_done;
    wire [1:0] cfg_max_payload, cfg_current_speed;
    wire [2:0] cfg_max_read_req, cfg_negotiated_width;
    wire [3:0] cfg_interrupt_msix_enable, cfg_interrupt_msix_mask, cfg_flr_in_process, cfg_flr_done;
    wire [7:0] cfg_mgmt_function_number;
    wire [9:0] cfg_mgmt_addr;
    wire [15:0] cfg_function_status;
    wire [31:0] cfg_mgmt_read_data;

    pcie #(.LANES(16)) pcie (.*);

    wire free_clock_pad, free_clock;

    IBUFDS free_clock_input (.I(free_clock_p), .IB(free_clock_n), .O(free_clock_pad));
    BUFG free_clock_buffer (.I(free_clock_pad), .O(free_clock));

    wire mac_clock, mac_reset, tx_reset, rx_reset;
    wire [511:0] m_axis_tx_tdata, s_axis_rx_tdata;
    wire [63:0] m_axis_tx_tkeep, s_axis_rx_tkeep;
    wire m_axis_tx_tlast, m_axis_tx_tuser, m_axis_tx_tvalid, m_axis_tx_tready;
    wire s_axis_rx_tlast, s_axis_rx_tuser, s_axis_rx_tvalid;
    wire stat_rx_aligned, stat_rx_remote_fault;
    wire ctl_tx_enable, ctl_tx_send_rfi, ctl_tx_rsfec_enable, ctl_rx_enable, ctl_rx_rsfec_enable;

    ethernet_ip ethernet (
        .gt_ref_clk_p(qsfp_refclk_p),
        .gt_ref_clk_n(qsfp_refclk_n),
        .gt_rxp_in   (qsfp_rx_p),
        .gt_rxn_in   (qsfp_rx_n),
        .gt_txp_out  (qsfp_tx_p),
        .gt_txn_out  (qsfp_tx_n),

        .init_clk    (free_clock),
        // Unlike PERST#, the PCIe block's reset also comes after a load over JTAG.
        .sys_reset   (reset | mac_reset),
        .gt_txusrclk2(mac_clock),
        .rx_clk      (mac_clock),
        .usr_tx_reset(tx_reset),
        .usr_rx_reset(rx_reset),

        .tx_axis_tdata (m_axis_tx_tdata),
        .tx_axis_tkeep (m_axis_tx_tkeep),
        .tx_axis_tlast (m_axis_tx_tlast),
        .tx_axis_tuser (m_axis_tx_tuser),
        .tx_axis_tvalid(m_axis_tx_tvalid),
        .tx_axis_tready(m_axis_tx_tready),

        .rx_axis_tdata (s_axis_rx_tdata),
        .rx_axis_tkeep (s_axis_rx_tkeep),
        .rx_axis_tlast (s_axis_rx_tlast),
        .rx_axis_tuser (s_axis_rx_tuser),
        .rx_axis_tvalid(s_axis_rx_tvalid),

        .stat_rx_aligned,
        .stat_rx_remote_fault,
        .ctl_tx_enable,
        .ctl_tx_send_rfi,
        .ctl_tx_rsfec_enable,
        .ctl_rx_enable,
        .ctl_rx_rsfec_enable,

        .ctl_rx_rsfec_enable_correction      (1'b1),
        .ctl_rx_rsfec_enable_indication      (1'b1),
        .ctl_rsfec_ieee_error_indication_mode(1'b0),

        .gt_loopback_in         (12'd0),
        .gtwiz_reset_tx_datapath(1'b0),
        .gtwiz_reset_rx_datapath(1'b0),
        .core_tx_reset          (1'b0),
        .core_rx_reset          (1'b0),
        .core_drp_reset         (1'b0),
        .ctl_rx_force_resync    (1'b0),
        .ctl_rx_test_pattern    (1'b0),
        .ctl_tx_test_pattern    (1'b0),
        .ctl_tx_send_idle       (1'b0),
        .ctl_tx_send_lfi        (1'b0),
        .tx_preamblein          (56'd0),
        .drp_clk                (1'b0),
        .drp_addr               (10'd0),
        .drp_di                 (16'd0),
        .drp_en                 (1'b0),
        .drp_we                 (1'b0)
    );

    viaduct card (
        .tx_clock(mac_clock),
        .rx_clock(mac_clock),
        .idle    (),
        .sleep   (),
        .skipped ('0),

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
