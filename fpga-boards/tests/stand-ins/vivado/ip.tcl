# The IP catalogue. The names are those of Vivado's own .xci files and of public scripts. A value
# that changes the ports is allowed only if the stub has those ports.

set boolean true|false
set pcie [list \
    mode_selection Basic|Advanced PL_LINK_CAP_MAX_LINK_SPEED {8\.0_GT/s} \
    PL_LINK_CAP_MAX_LINK_WIDTH X8|X16 axisten_freq 250 axisten_if_width 256_bit|512_bit \
    AXISTEN_IF_RC_STRADDLE $boolean AXISTEN_IF_EXT_512_CQ_STRADDLE $boolean \
    AXISTEN_IF_EXT_512_RQ_STRADDLE $boolean AXISTEN_IF_EXT_512_RC_4TLP_STRADDLE $boolean \
    axisten_if_enable_client_tag $boolean extended_tag_field $boolean \
    pf0_dev_cap_max_payload (128|256|512|1024)_bytes \
    PF0_DEV_CAP_FUNCTION_LEVEL_RESET_CAPABLE $boolean \
    TL_PF_ENABLE_REG 1|2|3|4 copy_pf0 $boolean acs_ext_cap_enable $boolean \
    vendor_id {[0-9A-F]{4}} pf1_vendor_id {[0-9A-F]{4}} pf2_vendor_id {[0-9A-F]{4}} \
    pf3_vendor_id {[0-9A-F]{4}} MSI_X_OPTIONS MSI-X_External \
    pcie_blk_locn {X\dY\d} en_gt_selection $boolean select_quad {GTY_Quad_\d{3}}]
foreach function {0 1 2 3} {
    lappend pcie {*}[string map [list PFn PF$function pfn pf$function] [list \
        PFn_DEVICE_ID {[0-9A-F]{4}} \
        PFn_SUBSYSTEM_VENDOR_ID {[0-9A-F]{4}} PFn_SUBSYSTEM_ID {[0-9A-F]{4}} \
        PFn_Use_Class_Code_Lookup_Assistant $boolean PFn_CLASS_CODE {[0-9A-F]{6}} \
        pfn_class_code_base {[0-9A-F]{2}} pfn_class_code_sub {[0-9A-F]{2}} \
        pfn_class_code_interface {[0-9A-F]{2}} \
        pfn_bar0_64bit $boolean pfn_bar0_prefetchable $boolean pfn_bar0_scale Kilobytes|Megabytes \
        pfn_bar0_size 1|2|4|8|16|32|64|128|256|512 \
        PFn_INTERRUPT_PIN NONE|INTA pfn_msi_enabled false pfn_msix_enabled true \
        PFn_MSIX_CAP_TABLE_SIZE {[0-7][0-9A-F]{2}} \
        PFn_MSIX_CAP_TABLE_BIR BAR_1:0 PFn_MSIX_CAP_TABLE_OFFSET {[0-9A-F]{7}[08]} \
        PFn_MSIX_CAP_PBA_BIR BAR_1:0 PFn_MSIX_CAP_PBA_OFFSET {[0-9A-F]{7}[08]}]]
}
set pcie_shape {
    PL_LINK_CAP_MAX_LINK_SPEED PL_LINK_CAP_MAX_LINK_WIDTH axisten_freq axisten_if_width
    pf0_msi_enabled pf0_msix_enabled MSI_X_OPTIONS
}

# For each IP: its stub, its properties, and those that must be set for the stub to be true.
set catalogue(pcie4_uscale_plus) [list pcie4_uscale_plus $pcie $pcie_shape]
set catalogue(pcie4c_uscale_plus) $catalogue(pcie4_uscale_plus)
set catalogue(cmac_usplus) {cmac_usplus {
    CMAC_CAUI4_MODE 1 NUM_LANES 4x25 USER_INTERFACE AXIS INCLUDE_RS_FEC 1 ENABLE_AXI_INTERFACE 0
    TX_FLOW_CONTROL 0 RX_FLOW_CONTROL 0 ENABLE_PIPELINE_REG 0|1 RX_MAX_PACKET_LEN {\d{2,5}}
    RX_FORWARD_CONTROL_FRAMES 1
    GT_REF_CLK_FREQ {156\.25|161\.1328125|322\.265625} GT_DRP_CLK {[\d.]+}
    CMAC_CORE_SELECT {CMACE4_X0Y\d+} GT_GROUP_SELECT {X\dY\d+~X\dY\d+}
    LANE1_GT_LOC {X\dY\d+} LANE2_GT_LOC {X\dY\d+} LANE3_GT_LOC {X\dY\d+} LANE4_GT_LOC {X\dY\d+}
} {
    CMAC_CAUI4_MODE NUM_LANES USER_INTERFACE INCLUDE_RS_FEC TX_FLOW_CONTROL RX_FLOW_CONTROL
    RX_FORWARD_CONTROL_FRAMES
}}
set catalogue(xxv_ethernet) {xxv_ethernet {
    CORE {Ethernet PCS/PMA 64-bit} LINE_RATE 10|25 BASE_R_KR BASE-R GT_TYPE GTH|GTY NUM_OF_CORES 1
    INCLUDE_SHARED_LOGIC 1 INCLUDE_AXI4_INTERFACE 0
    GT_REF_CLK_FREQ {156\.25|161\.1328125} GT_DRP_CLK {[\d.]+}
    GT_GROUP_SELECT {Quad_X\dY\d+} LANE1_GT_LOC {X\dY\d+}
} {
    CORE BASE_R_KR INCLUDE_SHARED_LOGIC
}}

set ips {}

command script create_ip {-vendor=! -library=! -name=! -module_name=!} {
    if {"$vendor:$library" ne "xilinx.com:ip" || ![info exists ::catalogue($name)]} {
        error "create_ip: $vendor:$library:$name is not in the catalogue"
    }
    set patterns {}
    dict for {property pattern} [lindex $::catalogue($name) 1] {
        dict set patterns CONFIG.$property $pattern
    }
    # A CMAC has only the lesser licence for auto-negotiation even if it has its key.
    set keys "{cmac_an_lt@2020.05 design_linking} {$name@2020.05 [given licence bought]}"
    dict set ::ips [object ip:$module_name [list USED_LICENSE_KEYS $keys] $patterns] $name
}

command script get_ips {name?} {
    lmap ip [dict keys $::ips] {expr {$name eq "" || $ip eq "ip:$name" ? $ip : [continue]}}
}

command script generate_target {target objects} {
    foreach ip $objects {
        foreach name [lindex $::catalogue([dict get $::ips $ip]) 2] {
            if {[property $ip CONFIG.$name] eq ""} {
                error "generate_target: $ip has other ports than its stub unless $name is set"
            }
        }
        dict set ::known($ip) GENERATED 1
    }
}

# What a property becomes when it is set, with the habits of Vivado that a script must allow for.
proc settle {object name value} {
    if {$name eq "CONFIG.CORE"} {
        set ::known($object) [dict filter $::known($object) key USED_LICENSE_KEYS]
    }
    switch -glob -- $name [list \
        CONFIG.[given ignores {}] {return default} \
        CONFIG.GT_DRP_CLK {return [format %.2f $value]} \
        CONFIG.*_OFFSET {return [string trimleft $value 0]} \
        default {return $value}]
}
