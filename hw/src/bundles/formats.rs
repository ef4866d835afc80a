//! The records of `viaduct-abi`, as structs of signals. Their fields are described there.
//!
//! Each converts to and from `Bits` with `.into()`, which costs no logic. A big-endian record
//! lies in its bits as one number, so its first byte on the wire is the highest.

use rust_hdl_core::prelude::*;

macro_rules! signal_type {
    (bool, $bits:literal) => { Bit };
    ($integer:ident, $bits:literal) => { Bits<$bits> };
}

macro_rules! bundle {
    (little_endian $name:ident { $($field:ident: $ty:ident = $bits:literal,)* }) => {
        #[derive(LogicStruct, Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub $field: signal_type!($ty, $bits),)*
        }

        impl From<Bits<{ 0 $(+ $bits)* }>> for $name {
            fn from(packed: Bits<{ 0 $(+ $bits)* }>) -> Self {
                let mut end = 0;
                Self {
                    $($field: {
                        end += $bits;
                        packed.get_bits::<$bits>(end - $bits).into()
                    },)*
                }
            }
        }
    };
    (big_endian $name:ident { $($fields:tt)* }) => {
        bundle!(reverse $name [$($fields)*] []);
    };
    (reverse $name:ident [$field:ident: $ty:ident = $bits:literal, $($rest:tt)*] [$($done:tt)*]) => {
        bundle!(reverse $name [$($rest)*] [$field: $ty = $bits, $($done)*]);
    };
    (reverse $name:ident [] [$($done:tt)*]) => {
        bundle!(little_endian $name { $($done)* });
    };
}

viaduct_abi::bus_status_layout!(bundle);
viaduct_abi::capacity_layout!(bundle);
viaduct_abi::command_layout!(bundle);
viaduct_abi::completion_entry_layout!(bundle);
viaduct_abi::cq_setup_layout!(bundle);
viaduct_abi::data_segment_layout!(bundle);
viaduct_abi::function_status_layout!(bundle);
viaduct_abi::membership_layout!(bundle);
viaduct_abi::pool_setup_layout!(bundle);
viaduct_abi::port_control_layout!(bundle);
viaduct_abi::port_status_layout!(bundle);
viaduct_abi::region_layout!(bundle);
viaduct_abi::ring_layout!(bundle);
viaduct_abi::share_layout!(bundle);
viaduct_abi::vi_setup_layout!(bundle);
viaduct_abi::vi_snapshot_layout!(bundle);
viaduct_abi::window_layout!(bundle);
viaduct_abi::work_entry_layout!(bundle);

viaduct_abi::aeth_layout!(bundle);
viaduct_abi::atomic_eth_layout!(bundle);
viaduct_abi::bth_layout!(bundle);
viaduct_abi::ethernet_layout!(bundle);
viaduct_abi::ipv4_layout!(bundle);
viaduct_abi::reth_layout!(bundle);
viaduct_abi::udp_layout!(bundle);
