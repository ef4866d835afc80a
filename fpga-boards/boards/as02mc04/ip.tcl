# The AS02MC04's vendor IP.

add_pcie pcie4_uscale_plus {
    pcie_blk_locn   X0Y0
    en_gt_selection true
    select_quad     GTY_Quad_225
}

# The PCS alone needs no licence. CORE goes first and by itself, as changing it resets the rest.
add_ip xxv_ethernet ethernet_ip {
    CORE {Ethernet PCS/PMA 64-bit}
} {
    LINE_RATE              10
    BASE_R_KR              BASE-R
    GT_TYPE                GTY
    GT_REF_CLK_FREQ        156.25
    GT_DRP_CLK             100
    NUM_OF_CORES           1
    INCLUDE_SHARED_LOGIC   1
    INCLUDE_AXI4_INTERFACE 0
    GT_GROUP_SELECT        Quad_X0Y3
    LANE1_GT_LOC           X0Y15
}
