# The Alveo U50's vendor IP. The PCIe block's default place is right for this card.

add_pcie pcie4c_uscale_plus

# Flow control and AXI-Lite are off so that the ports are those of top.sv. The card obeys pause frames
# itself, so the CMAC must pass them on. Each of these settings is used by some public design, but
# this very combination is unconfirmed.
add_ip cmac_usplus ethernet_ip {
    CMAC_CAUI4_MODE      1
    NUM_LANES            4x25
    USER_INTERFACE       AXIS
    GT_REF_CLK_FREQ      161.1328125
    GT_DRP_CLK           100
    CMAC_CORE_SELECT     CMACE4_X0Y4
    GT_GROUP_SELECT      X0Y28~X0Y31
    LANE1_GT_LOC         X0Y28
    LANE2_GT_LOC         X0Y29
    LANE3_GT_LOC         X0Y30
    LANE4_GT_LOC         X0Y31
    INCLUDE_RS_FEC       1
    ENABLE_PIPELINE_REG  1
    ENABLE_AXI_INTERFACE 0
    TX_FLOW_CONTROL      0
    RX_FLOW_CONTROL      0
    RX_MAX_PACKET_LEN    9600
    RX_FORWARD_CONTROL_FRAMES 1
}

needs_licence ethernet_ip cmac_usplus
