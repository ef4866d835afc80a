# Creates the project and builds its image, unless a rule of the board or timing is not met:
#
#     vivado -mode batch -source build.tcl [-tclargs any-release jobs=N]

cd [file dirname [file normalize [info script]]]
source scripts/settings.tcl
source scripts/common.tcl
source scripts/checks.tcl

proc complete_run {name} {
    set jobs 2
    regexp {\mjobs=(\d+)} $::argv -> jobs
    launch_runs -jobs $jobs $name
    # Some releases raise an error for a run that fails, and others return.
    if {[catch {wait_on_run $name}] || [get_property PROGRESS [get_runs $name]] ne "100%"} {
        fail "Vivado's run $name failed; see the runme.log files under\
            [file normalize $::work/viaduct.runs]"
    }
    open_run $name
}

# An earlier image must not pass for the result of a build that fails.
set image [setting stem].bit
if {[file exists $image]} {
    file rename -force $image $image.old
}

source project.tcl
check_licences

# The rules are checked twice: early to save time, and then on what becomes the image.
complete_run synth_1
check_board
close_design

complete_run impl_1
check_board
set reports $work/reports
file mkdir $reports
report_utilization -file $reports/utilization.txt
check_timing_met $reports

# This mark tells `viaduct board flash` that the image has passed the checks above.
set_property BITSTREAM.CONFIG.USERID [setting mark] [current_design]
if {[catch {write_bitstream -force $work/unfinished.bit} problem]} {
    if {[string match {*generation is not permitted*} $problem] && [dict size $licensed] != 0} {
        fail_for_licence [join [dict values $licensed] { or }]
    }
    error $problem
}
file rename $work/unfinished.bit $image
finish
