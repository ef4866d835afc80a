//! Registers.

use rust_hdl_core::prelude::*;

/// The code of a [`Reg`]. [`crate::emit`] knows one by it, and prints most within their owners.
pub(crate) const CLEARED_REGISTER: &str = "always @(posedge clock) if (reset) q <= 0; else q <= d;";

/// The same for a [`DataReg`].
pub(crate) const DATA_REGISTER: &str = "always @(posedge clock) q <= d;";

/// Clocks the registers named, and makes each hold its value unless a later statement sets it.
#[macro_export]
macro_rules! dff_setup {
    ($block:ident, $clock:ident, $($register:ident),+ $(,)?) => {
        $($block.$register.clock.next = $block.$clock.val();)+
        $($block.$register.d.next = $block.$register.q.val();)+
    };
}

/// A register that reset clears: to zero, or to an enum's first variant.
#[derive(LogicBlock, Default)]
pub struct Reg<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub d: Signal<In, T>,
    pub q: Signal<Out, T>,
}

impl<T: Synth> Logic for Reg<T> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    fn hdl(&self) -> Verilog {
        Verilog::Custom(CLEARED_REGISTER.into())
    }
}

/// A register that reset leaves alone, for data that a [`Reg`] marks as valid.
#[derive(LogicBlock, Default)]
pub struct DataReg<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub d: Signal<In, T>,
    pub q: Signal<Out, T>,
}

impl<T: Synth> Logic for DataReg<T> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    fn hdl(&self) -> Verilog {
        Verilog::Custom(DATA_REGISTER.into())
    }
}

/// A register that is zero at power-on, and that reset leaves alone.
#[derive(LogicBlock, Default)]
pub struct PowerOnReg<T: Synth> {
    pub clock: Signal<In, Clock>,
    pub d: Signal<In, T>,
    pub q: Signal<Out, T>,
}

impl<T: Synth> Logic for PowerOnReg<T> {
    fn update(&mut self) {}

    fn connect(&mut self) {
        self.q.connect();
    }

    fn hdl(&self) -> Verilog {
        Verilog::Custom("initial q = 0;\nalways @(posedge clock) q <= d;".into())
    }
}
