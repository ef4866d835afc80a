// The ports of cmac_usplus with AXI-Stream and RS-FEC, and without AXI-Lite or flow control: every
// input, and every output but the OTN taps and most statistics. They are those of a stub from Vivado
// 2019.1, with the serial lanes as vectors, as later releases have them.

module ethernet_ip (
    input gtwiz_reset_tx_datapath, gtwiz_reset_rx_datapath, sys_reset, gt_ref_clk_p, gt_ref_clk_n,
        init_clk, ctl_rx_enable, ctl_rx_force_resync, ctl_rx_test_pattern,
        ctl_rsfec_ieee_error_indication_mode, ctl_rx_rsfec_enable, ctl_rx_rsfec_enable_correction,
        ctl_rx_rsfec_enable_indication, core_rx_reset, rx_clk, ctl_tx_enable, ctl_tx_test_pattern,
        ctl_tx_rsfec_enable, ctl_tx_send_idle, ctl_tx_send_rfi, ctl_tx_send_lfi, core_tx_reset,
        tx_axis_tvalid, tx_axis_tlast, tx_axis_tuser, core_drp_reset, drp_clk, drp_en, drp_we,
    input [3:0] gt_rxp_in, gt_rxn_in,
    input [9:0] drp_addr,
    input [11:0] gt_loopback_in,
    input [15:0] drp_di,
    input [55:0] tx_preamblein,
    input [63:0] tx_axis_tkeep,
    input [511:0] tx_axis_tdata,

    output gt_txusrclk2, gt_rxusrclk2, gt_ref_clk_out, rx_axis_tvalid, rx_axis_tlast,
        rx_axis_tuser, usr_rx_reset, usr_tx_reset, stat_rx_aligned, stat_rx_hi_ber,
        stat_rx_local_fault, stat_rx_remote_fault, stat_rx_status, stat_tx_local_fault,
        tx_axis_tready, tx_ovfout, tx_unfout, drp_rdy,
    output [3:0] gt_txp_out, gt_txn_out, gt_rxrecclkout, gt_powergoodout,
    output [15:0] drp_do,
    output [19:0] stat_rx_block_lock,
    output [55:0] rx_preambleout,
    output [63:0] rx_axis_tkeep,
    output [511:0] rx_axis_tdata
);
endmodule
