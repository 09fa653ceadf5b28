# Builds the PYNQ overlay, polaris.bit and polaris.hwh, beside this file:  vivado -mode batch -source build.tcl
cd [file dirname [file normalize [info script]]]
file delete polaris.bit polaris.hwh

if {[llength [get_board_parts -quiet @board]] == 0} {
    error "Vivado lacks the board files of @board: install them from its Store, under Boards."
}
create_project -force -part @part overlay project
set_property board_part @board [current_project]
add_files polaris_core.v
update_compile_order -fileset sources_1
create_bd_design system

# The processor: GP0 reaches the registers, HP0 is the way to the DDR memory, and FCLK0 is the only clock.
set zynq [create_bd_cell -type ip -vlnv xilinx.com:ip:processing_system7 zynq]
apply_bd_automation -rule xilinx.com:bd_rule:processing_system7 \
    -config {make_external "FIXED_IO, DDR" apply_board_preset "1" Master "Disable" Slave "Disable"} $zynq
set_property -dict {
    CONFIG.PCW_USE_M_AXI_GP0 1
    CONFIG.PCW_USE_S_AXI_HP0 1
    CONFIG.PCW_S_AXI_HP0_DATA_WIDTH 64
    CONFIG.PCW_FPGA0_PERIPHERAL_FREQMHZ @clock_mhz
    CONFIG.PCW_USE_FABRIC_INTERRUPT 1
    CONFIG.PCW_IRQ_F2P_INTR 1
} $zynq

create_bd_cell -type module -reference polaris_core polaris
create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset reset

# The processor's ports speak AXI3. These convert the protocol and the width.
foreach name {registers memory} {
    set_property -dict {CONFIG.NUM_SI 1 CONFIG.NUM_MI 1} [create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect $name]
}
foreach {manager subordinate} {
    zynq/M_AXI_GP0 registers/S00_AXI
    registers/M00_AXI polaris/s_axil
    polaris/m_axi memory/S00_AXI
    memory/M00_AXI zynq/S_AXI_HP0
} {
    connect_bd_intf_net [get_bd_intf_pins $manager] [get_bd_intf_pins $subordinate]
}
foreach {driver loads} {
    zynq/FCLK_CLK0 {zynq/M_AXI_GP0_ACLK zynq/S_AXI_HP0_ACLK reset/slowest_sync_clk registers/aclk memory/aclk polaris/clk}
    zynq/FCLK_RESET0_N {reset/ext_reset_in}
    reset/interconnect_aresetn {registers/aresetn memory/aresetn}
    reset/peripheral_reset {polaris/rst}
    polaris/irq {zynq/IRQ_F2P}
} {
    foreach load $loads {
        connect_bd_net [get_bd_pins $driver] [get_bd_pins $load]
    }
}
assign_bd_address
validate_bd_design
save_bd_design

generate_target all [get_files system.bd]
make_wrapper -top -import -files [get_files system.bd]
set_property top system_wrapper [current_fileset]
launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run -timeout 240 impl_1
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    error "The implementation failed, or took over 240 minutes: see the logs in project/overlay.runs."
}

open_run impl_1
report_utilization -file utilization.rpt
report_timing_summary -file timing.rpt
foreach kind {-setup -hold} {
    if {[get_property SLACK [get_timing_paths $kind -max_paths 1]] < 0} {
        error "The design misses timing: see timing.rpt, and build again with a lower --clock."
    }
}

# Vivado 2020.2 moved generated files from overlay.srcs to overlay.gen.
file copy [lindex [glob project/overlay.*/sources_1/bd/system/hw_handoff/system.hwh] 0] polaris.hwh
file copy project/overlay.runs/impl_1/system_wrapper.bit polaris.bit
