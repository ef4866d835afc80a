# A stand-in for openFPGALoader, with an AS02MC04 on its cable. It refuses options it does not know.

source [file dirname [info script]]/../card.tcl

set boards [given boards {alchitry_au alibaba_u3p arty}]
set flags {--detect --dump-flash --list-boards --verify --write-flash --write-sram}
set valued {--board --cable --file-size --freq --ftdi-serial --offset}

proc main {} {
    set files {}
    foreach word $::argv {
        if {[regexp {^(--[a-z-]+)=(.*)$} $word -> name value] && $name in $::valued} {
            set option($name) $value
        } elseif {$word in $::flags} {
            set option($word) 1
        } elseif {[string match -* $word]} {
            error "Option '$word' does not exist"
        } else {
            lappend files $word
        }
    }
    if {[info exists option(--list-boards)]} {
        puts "board name    cable_name    fpga_part"
        foreach board $::boards {
            puts "$board    Undefined    Undefined"
        }
        return
    }
    if {$option(--cable) ni {digilent_hs2 ft232} || $option(--freq) > 6000000} {
        error "$option(--cable) not found, or too fast for its wires"
    }
    if {[info exists option(--ftdi-serial)] && $option(--ftdi-serial) ne [given serial {}]} {
        error "JTAG init failed with: unable to open ftdi device"
    }
    if {[info exists option(--detect)]} {
        event detect
        puts "index 0:\n\tidcode [given idcode 0x4a63093]\n\tmanufacturer xilinx"
    } elseif {[info exists option(--write-sram)]} {
        load_image {*}$files
    } elseif {$option(--board) ni $::boards} {
        error "cannot find board '$option(--board)'"
    } elseif {[info exists option(--dump-flash)]} {
        read_flash {*}$files $option(--file-size)
    } elseif {$option(--write-flash) && $option(--verify) && [file size {*}$files] > 0} {
        write_flash $option(--offset)
    }
}

if {[catch main problem]} {
    puts stderr "Error: $problem"
    exit 1
}
