// The ports of xxv_ethernet as one 64-bit BASE-R PCS with its shared logic. They are those of a stub
// from Vivado 2025.2.1, less the optional transceiver controls.

module ethernet_ip (
    input gt_refclk_p, gt_refclk_n, sys_reset, dclk, gt_rxp_in_0, gt_rxn_in_0, rx_core_clk_0,
        rx_reset_0, ctl_rx_test_pattern_0, ctl_rx_test_pattern_enable_0,
        ctl_rx_data_pattern_select_0, ctl_rx_prbs31_test_pattern_enable_0, tx_reset_0,
        ctl_tx_test_pattern_0, ctl_tx_test_pattern_enable_0, ctl_tx_test_pattern_select_0,
        ctl_tx_data_pattern_select_0, ctl_tx_prbs31_test_pattern_enable_0,
        gtwiz_reset_tx_datapath_0, gtwiz_reset_rx_datapath_0, qpllreset_in_0, ctl_rx_wdt_disable_0,
    input [2:0] gt_loopback_in_0, txoutclksel_in_0, rxoutclksel_in_0,
    input [7:0] tx_mii_c_0,
    input [57:0] ctl_tx_test_pattern_seed_a_0, ctl_tx_test_pattern_seed_b_0,
    input [63:0] tx_mii_d_0,

    output gt_refclk_out, gt_txp_out_0, gt_txn_out_0, tx_mii_clk_0, rx_clk_out_0, user_rx_reset_0,
        rxrecclkout_0, stat_rx_block_lock_0, stat_rx_framing_err_valid_0, stat_rx_framing_err_0,
        stat_rx_hi_ber_0, stat_rx_valid_ctrl_code_0, stat_rx_bad_code_0, stat_rx_bad_code_valid_0,
        stat_rx_error_valid_0, stat_rx_fifo_error_0, stat_rx_local_fault_0, stat_rx_status_0,
        user_tx_reset_0, stat_tx_local_fault_0, gtpowergood_out_0,
    output [7:0] rx_mii_c_0, stat_rx_error_0,
    output [63:0] rx_mii_d_0
);
endmodule
