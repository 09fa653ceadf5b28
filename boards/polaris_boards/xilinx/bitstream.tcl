# Builds polaris.bit beside this file:  vivado -mode batch -source build.tcl
cd [file dirname [file normalize [info script]]]
file delete polaris.bit

read_verilog top.v
read_xdc top.xdc
synth_design -top top -part @part
opt_design
place_design
phys_opt_design
route_design
report_utilization -file utilization.rpt
report_timing_summary -file timing.rpt

foreach kind {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $kind -max_paths 1]] < 0} {
        error "The design misses timing: see timing.rpt, and build again with a lower --clock."
    }
}

# The Ethernet link's key and address go in last, so that they change neither placement nor routing.
set rom [get_cells -quiet -hierarchical -filter {REF_NAME == RAMB18E1 && NAME =~ *key_rom}]
if {[llength $rom] > 0} {
    set channel [open key.hex]
    set_property INIT_00 "256'h[string trim [read $channel]]" $rom
    close $channel
} elseif {[file exists key.hex]} {
    error "The design has lost the ROM for its key."
}
write_bitstream -force polaris.bit
