# Creates the Vivado project anew, in the folder that ends in .work:
#
#     vivado -mode batch -source project.tcl [-tclargs any-release]

# Every other path is relative, so this folder may move.
cd [file dirname [file normalize [info script]]]
source scripts/settings.tcl
source scripts/common.tcl
source scripts/configure.tcl

check_release
set work [setting stem].work
file delete -force $work
create_project -part [setting part] viaduct $work

add_files {rtl/top.sv rtl/pcie.sv rtl/viaduct.v}
set_property TOP top [get_filesets sources_1]

add_files -fileset constrs_1 {constraints/board.xdc constraints/timing.xdc constraints/viaduct.xdc}
# These two name clocks and cells that exist only once the IP has been linked in.
foreach name {timing.xdc viaduct.xdc} {
    set_property -dict {USED_IN_SYNTHESIS false PROCESSING_ORDER LATE} [get_files $name]
}
set_property SCOPED_TO_REF viaduct [get_files viaduct.xdc]

source scripts/ip.tcl
generate_target all [get_ips]

set_property STRATEGY Performance_ExplorePostRoutePhysOpt [get_runs impl_1]
