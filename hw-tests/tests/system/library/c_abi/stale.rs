//! Handles whose place in the table has gone to a later object.

use super::*;

/// There are more VIs than locks, so some differ from an earlier one only in their serial number.
#[test]
fn a_post_to_a_destroyed_vi_reaches_none_of_its_successors() {
    on_one_node(|_| unsafe {
        let nic = open();
        let arena = arena(nic, Handle::NULL);
        let descriptor = arena.place(Descriptor::receive(&[]));
        let mut destroyed = Vec::new();
        for _ in 0..130 {
            let vi = create_vi(nic, ATTRIBUTES, Handle::NULL).unwrap();
            for stale in &destroyed {
                let code = VipPostRecv(*stale, descriptor, arena.handle);
                assert_eq!(code, Return::InvalidParameter);
            }
            assert_eq!(VipDestroyVi(vi), Return::Success);
            destroyed.push(vi);
        }
        VipCloseNic(nic);
    });
}
