//! Memory that the kernel pins. The programs make their own checks.

use crate::rig::Rig;

pub fn read_only_memory_can_be_sent_and_not_received_into(rig: &mut Rig) {
    rig.start_agent();
    rig.user("probe register");
    rig.user("client read-only");
}

pub fn a_page_that_is_unmapped_stays_the_cards_until_it_is_deregistered(rig: &mut Rig) {
    rig.start_agent();
    rig.user("client unmapped");
    rig.user("probe unmap");
    rig.await_reclaimed();
}

pub fn a_child_inherits_nothing_of_the_card(rig: &mut Rig) {
    rig.start_agent();
    rig.user("/bin/probe fork");
    rig.user("probe signal");
}
