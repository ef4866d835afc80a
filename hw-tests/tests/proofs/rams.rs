//! Knows the card's RAMs by their code, and puts the models of `rams.sv` in their place.

use rust_hdl_core::prelude::Verilog;
use viaduct_hw::emit::Module;

/// Each model, and the only code that it may stand for. A RAM with any other stays as it is.
const MODELS: [(&str, &str); 3] = [
    (
        "one_row_ram",
        "(* no_rw_check *) reg [BIT:0] rows [0:ROW];
always @(posedge clock) begin
    if (read) read_data <= rows[read_address[ADDRESS:0]];
    if (write) rows[write_address[ADDRESS:0]] <= write_data;
end",
    ),
    (
        "one_row_lut_ram",
        "(* ram_style = \"distributed\" *) reg [BIT:0] rows [0:ROW];
wire [BIT:0] row = rows[read_address[ADDRESS:0]];
always @(*) read_data = row;
always @(posedge clock) if (write) rows[write_address[ADDRESS:0]] <= write_data;",
    ),
    (
        "one_row_dual_clock_ram",
        "(* ram_style = \"block\" *) reg [BIT:0] cdc_rows [0:ROW];
always @(posedge write_clock) if (write) cdc_rows[write_address[ADDRESS:0]] <= write_data;
always @(posedge read_clock) if (read) read_data <= cdc_rows[read_address[ADDRESS:0]];",
    ),
];

pub struct Ram {
    model: &'static str,
    width: usize,
    pub rows: usize,
}

impl Ram {
    pub fn of(module: &Module) -> Option<Self> {
        let Verilog::Custom(code) = &module.code else {
            return None;
        };
        let (last_row, _) = code.split_once("rows [0:")?.1.split_once(']')?;
        let mut ram = Self {
            model: "",
            width: module.net("write_data")?.width,
            rows: last_row.parse::<usize>().ok()? + 1,
        };
        (ram.model, _) = MODELS.into_iter().find(|(_, pattern)| {
            *code
                == pattern
                    .replace("BIT", &(ram.width - 1).to_string())
                    .replace("ROW", last_row)
                    .replace("ADDRESS", &(ram.address_bits() - 1).to_string())
        })?;
        Some(ram)
    }

    pub fn address_bits(&self) -> usize {
        self.rows.next_power_of_two().ilog2() as usize
    }

    /// The body of its module.
    pub fn model(&self) -> String {
        let Self { model, width, rows } = self;
        format!("    {model} #({width}, {rows}) rows(.*);\n")
    }
}
