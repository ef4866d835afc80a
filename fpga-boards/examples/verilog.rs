//! Prints the U50's card as Verilog. Unlike `viaduct rtl`, this builds without the simulator.

fn main() {
    print!("{}", viaduct_boards::U50.design().verilog);
}
