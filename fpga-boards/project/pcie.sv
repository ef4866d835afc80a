// The UltraScale+ PCIe block and its reference clock buffer, with the ports that a card top uses.
// They have the card top's names, so a board's top level joins the two with `.*`.

module pcie #(
    parameter LANES = 16  // 16 or 8
) (
    input  wire             pcie_refclk_p,
    input  wire             pcie_refclk_n,
    input  wire             pcie_reset_n,
    input  wire [LANES-1:0] pcie_rx_p,
    input  wire [LANES-1:0] pcie_rx_n,
    output wire [LANES-1:0] pcie_tx_p,
    output wire [LANES-1:0] pcie_tx_n,

    output wire clock,  // 250 MHz
    output wire reset,  // High from configuration, and whenever the link is down

    output wire [32*LANES-1:0]                 s_axis_cq_tdata,
    output wire [LANES-1:0]                    s_axis_cq_tkeep,
    output wire                                s_axis_cq_tlast,
    output wire [(LANES == 16 ? 183 : 88)-1:0] s_axis_cq_tuser,
    output wire                                s_axis_cq_tvalid,
    input  wire                                s_axis_cq_tready,

    input  wire [32*LANES-1:0]                 m_axis_cc_tdata,
    input  wire [LANES-1:0]                    m_axis_cc_tkeep,
    input  wire                                m_axis_cc_tlast,
    input  wire [(LANES == 16 ? 81 : 33)-1:0]  m_axis_cc_tuser,
    input  wire                                m_axis_cc_tvalid,
    output wire                                m_axis_cc_tready,

    input  wire [32*LANES-1:0]                 m_axis_rq_tdata,
    input  wire [LANES-1:0]                    m_axis_rq_tkeep,
    input  wire                                m_axis_rq_tlast,
    input  wire [(LANES == 16 ? 137 : 62)-1:0] m_axis_rq_tuser,
    input  wire                                m_axis_rq_tvalid,
    output wire                                m_axis_rq_tready,

    output wire [32*LANES-1:0]                 s_axis_rc_tdata,
    output wire [LANES-1:0]                    s_axis_rc_tkeep,
    output wire                                s_axis_rc_tlast,
    output wire [(LANES == 16 ? 161 : 75)-1:0] s_axis_rc_tuser,
    output wire                                s_axis_rc_tvalid,
    input  wire                                s_axis_rc_tready,

    output wire [1:0]  cfg_max_payload,
    output wire [2:0]  cfg_max_read_req,
    output wire [15:0] cfg_function_status,
    output wire [2:0]  cfg_negotiated_width,
    output wire [1:0]  cfg_current_speed,
    output wire [3:0]  cfg_interrupt_msix_enable,
    output wire [3:0]  cfg_interrupt_msix_mask,
    output wire [3:0]  cfg_flr_in_process,
    input  wire [3:0]  cfg_flr_done,
    input  wire [9:0]  cfg_mgmt_addr,
    input  wire [7:0]  cfg_mgmt_function_number,
    input  wire        cfg_mgmt_read,
    output wire [31:0] cfg_mgmt_read_data,
    output wire        cfg_mgmt_read_write_done
);

    wire refclk, refclk_gt;

    IBUFDS_GTE4 #(
        .REFCLK_HROW_CK_SEL(2'b00)  // ODIV2 does not divide
    ) refclk_buffer (
        .I    (pcie_refclk_p),
        .IB   (pcie_refclk_n),
        .CEB  (1'b0),
        .O    (refclk_gt),
        .ODIV2(refclk)
    );

    // The block gives four copies of each.
    wire [3:0] cc_ready, rq_ready;
    assign m_axis_cc_tready = cc_ready[0];
    assign m_axis_rq_tready = rq_ready[0];

    pcie_ip block (
        .sys_clk    (refclk),
        .sys_clk_gt (refclk_gt),
        .sys_reset  (pcie_reset_n),  // Active low, despite its name
        .pci_exp_rxp(pcie_rx_p),
        .pci_exp_rxn(pcie_rx_n),
        .pci_exp_txp(pcie_tx_p),
        .pci_exp_txn(pcie_tx_n),
        .user_clk   (clock),
        .user_reset (reset),

        .m_axis_cq_tdata (s_axis_cq_tdata),
        .m_axis_cq_tkeep (s_axis_cq_tkeep),
        .m_axis_cq_tlast (s_axis_cq_tlast),
        .m_axis_cq_tuser (s_axis_cq_tuser),
        .m_axis_cq_tvalid(s_axis_cq_tvalid),
        .m_axis_cq_tready(s_axis_cq_tready),

        .s_axis_cc_tdata (m_axis_cc_tdata),
        .s_axis_cc_tkeep (m_axis_cc_tkeep),
        .s_axis_cc_tlast (m_axis_cc_tlast),
        .s_axis_cc_tuser (m_axis_cc_tuser),
        .s_axis_cc_tvalid(m_axis_cc_tvalid),
        .s_axis_cc_tready(cc_ready),

        .s_axis_rq_tdata (m_axis_rq_tdata),
        .s_axis_rq_tkeep (m_axis_rq_tkeep),
        .s_axis_rq_tlast (m_axis_rq_tlast),
        .s_axis_rq_tuser (m_axis_rq_tuser),
        .s_axis_rq_tvalid(m_axis_rq_tvalid),
        .s_axis_rq_tready(rq_ready),

        .m_axis_rc_tdata (s_axis_rc_tdata),
        .m_axis_rc_tkeep (s_axis_rc_tkeep),
        .m_axis_rc_tlast (s_axis_rc_tlast),
        .m_axis_rc_tuser (s_axis_rc_tuser),
        .m_axis_rc_tvalid(s_axis_rc_tvalid),
        .m_axis_rc_tready(s_axis_rc_tready),

        .cfg_max_payload,
        .cfg_max_read_req,
        .cfg_function_status,
        .cfg_negotiated_width,
        .cfg_current_speed,
        .cfg_interrupt_msix_enable,
        .cfg_interrupt_msix_mask,
        .cfg_flr_in_process,
        .cfg_flr_done,
        .cfg_mgmt_addr,
        .cfg_mgmt_function_number,
        .cfg_mgmt_read,
        .cfg_mgmt_read_data,
        .cfg_mgmt_read_write_done,

        .pcie_cq_np_req            (2'd1),  // A credit for a register read in every cycle
        .cfg_config_space_enable   (1'b1),
        .cfg_link_training_enable  (1'b1),
        .cfg_power_state_change_ack(1'b1),

        // The card sends each MSI-X message as a write on RQ, in order behind its data.
        .cfg_interrupt_int                (4'd0),
        .cfg_interrupt_pending            (4'd0),
        .cfg_interrupt_msi_function_number(8'd0),
        .cfg_interrupt_msix_address       (64'd0),
        .cfg_interrupt_msix_data          (32'd0),
        .cfg_interrupt_msix_int           (1'b0),
        .cfg_interrupt_msix_vec_pending   (2'd0),

        .cfg_mgmt_write                  (1'b0),
        .cfg_mgmt_write_data             (32'd0),
        .cfg_mgmt_byte_enable            (4'd0),
        .cfg_mgmt_debug_access           (1'b0),
        .cfg_msg_transmit                (1'b0),
        .cfg_msg_transmit_type           (3'd0),
        .cfg_msg_transmit_data           (32'd0),
        .cfg_fc_sel                      (3'd0),
        .cfg_dsn                         (64'd0),
        .cfg_err_cor_in                  (1'b0),
        .cfg_err_uncor_in                (1'b0),
        .cfg_vf_flr_func_num             (8'd0),
        .cfg_vf_flr_done                 (1'b0),
        .cfg_pm_aspm_l1_entry_reject     (1'b0),
        .cfg_pm_aspm_tx_l0s_entry_disable(1'b0),
        .cfg_hot_reset_in                (1'b0),
        .cfg_req_pm_transition_l23_ready (1'b0),
        .cfg_ds_port_number              (8'd0),
        .cfg_ds_bus_number               (8'd0),
        .cfg_ds_device_number            (5'd0)
    );

endmodule
