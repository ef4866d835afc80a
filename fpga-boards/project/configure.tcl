# The commands that a board's ip.tcl uses.

# Vivado may give a value back in another case, and with other leading or trailing zeros.
proc plain {value} {
    regsub {^0+(?=[0-9a-f])} [string tolower $value] {} value
    regsub {\.0+$} $value {} value
    return $value
}

# Creates `module` from the IP `name`, and sets each further argument's properties in one step.
# Vivado only warns of a property that it ignores or resets, so all are then read back.
proc add_ip {name module args} {
    create_ip -vendor xilinx.com -library ip -name $name -module_name $module
    set ip [get_ips $module]
    foreach step $args {
        set properties {}
        dict for {property value} $step {
            lappend properties CONFIG.$property $value
        }
        set_property -dict $properties $ip
    }
    dict for {property wanted} [dict merge {*}$args] {
        set found [get_property CONFIG.$property $ip]
        if {[plain $found] ne [plain $wanted]} {
            fail "Vivado made $property of $name '$found' and not '$wanted'; the scripts are for\
                release [setting release]"
        }
    }
}

# Creates the PCIe block as the card top and the driver expect it. `placement` is the board's own.
proc add_pcie {name {placement {}}} {
    add_ip $name pcie_ip [dict merge [setting pcie] $placement]
}

# Notes that `module` gives no bitstream without the licence key `feature`.
proc needs_licence {module feature} {
    dict set ::licensed $module $feature
}

set licensed {}

proc fail_for_licence {feature} {
    fail "Vivado has no licence for $feature; get the no-charge key from AMD's product licensing\
        site, name its file in XILINXD_LICENSE_FILE, and build again"
}

# Without a key, IP gets a licence that lasts until just before the bitstream, an hour later.
proc check_licences {} {
    dict for {module feature} $::licensed {
        set keys [get_property USED_LICENSE_KEYS [get_ips $module]]
        if {[regexp -nocase "\\m$feature@\\S+ design_linking" $keys]} {
            fail_for_licence $feature
        }
    }
}
