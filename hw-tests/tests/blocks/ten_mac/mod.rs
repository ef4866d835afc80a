//! The 10G MAC. What the tests expect is from clauses 3, 4 and 46 and annex 31B of IEEE 802.3.

mod faults;
mod receive;
mod rigs;
mod transmit;
mod wire;
