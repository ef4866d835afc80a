//! The real driver on the RTL: Debian's kernel and vfio-pci in QEMU, with a simulated card.
//! And, in `peer`, the same kernel's Soft-RoCE at the other end of the card's wire.
//!
//! Booting is slow, so the tests take turns in one guest. One that fails leaves the next a new one.

mod deaths;
mod fabric;
mod guest;
mod interface;
mod launcher;
mod memory;
mod peer;
mod refusals;
mod rig;
#[allow(dead_code)]
#[path = "../launch/scratch.rs"]
mod scratch;
mod sharing;
mod transfers;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::ExitCode;
use std::sync::Mutex;

use libtest_mimic::{Arguments, Trial};

use rig::Rig;

static RIG: Mutex<Option<Rig>> = Mutex::new(None);

fn take_rig() -> Option<Rig> {
    RIG.lock().unwrap().take()
}

fn in_guest(name: &str, test: fn(&mut Rig)) -> Trial {
    Trial::test(name, move || {
        let mut rig = take_rig().unwrap_or_else(Rig::new);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            test(&mut rig);
            // Reading a register shows that the simulator has found no broken rule.
            let clean_up = "kill -KILL -1; wait; rm -rf /tmp/*; grep -c vfio /proc/interrupts";
            rig.guest.run(clean_up).ends_with(1, &[]);
            let vendor = rig
                .guest
                .run("head -c 2 /sys/bus/pci/devices/$PCI/config | xxd -p");
            vendor.ends_with(0, &["3412"]);
        }));
        if let Err(panic) = outcome {
            eprint!("{}", rig.stop());
            resume_unwind(panic);
        }
        *RIG.lock().unwrap() = Some(rig);
        Ok(())
    })
}

fn alone(name: &str, test: fn()) -> Trial {
    Trial::test(name, move || {
        drop(take_rig());
        test();
        Ok(())
    })
}

macro_rules! trials {
    ($kind:ident: $($test:path),* $(,)?) => {
        [$($kind(stringify!($test), $test)),*]
    };
}

fn main() -> ExitCode {
    let mut trials = Vec::from(trials![in_guest:
        transfers::the_kernel_finds_the_identity_and_the_link_of_the_board,
        transfers::the_doctor_passes_the_host_and_the_card,
        transfers::test_hw_passes_alone,
        transfers::test_hw_passes_against_a_second_card,
        transfers::the_examples_run_alone_and_against_a_second_card_with_interrupts,
        transfers::posting_and_polling_make_no_system_call,
        interface::the_kernel_pings_through_the_agents_tap_interface,
        refusals::a_card_that_is_not_bound_to_vfio_is_named,
        refusals::a_second_agent_is_refused_and_the_first_goes_on,
        refusals::a_user_outside_the_group_is_refused,
        refusals::a_low_locked_memory_limit_is_named,
        memory::read_only_memory_can_be_sent_and_not_received_into,
        memory::a_page_that_is_unmapped_stays_the_cards_until_it_is_deregistered,
        memory::a_child_inherits_nothing_of_the_card,
        fabric::buffers_that_are_mapped_anew_arrive_intact_unless_a_registration_is_kept,
        deaths::a_client_killed_in_mid_transfer_is_reclaimed,
        deaths::clients_outlive_their_agent_and_a_new_one_opens_the_card,
        deaths::an_idle_receiver_hears_from_its_agents_probes_that_its_peer_has_died,
        deaths::the_card_works_after_a_reboot_in_mid_transfer,
        deaths::the_card_of_a_guest_that_dies_works_behind_a_39_bit_iommu,
    ]);
    let long = trials![in_guest: transfers::the_whole_self_test_passes];
    trials.extend(long.map(|trial| trial.with_ignored_flag(true)));
    trials.extend(trials![alone:
        launcher::a_script_gives_its_exit_code_and_a_missing_iommu_is_named,
        launcher::bad_options_are_refused_before_anything_boots,
        peer::bad_options_are_refused,
        sharing::two_guests_on_one_card_pass_the_self_test_and_outlive_one_another,
    ]);
    let long = trials![alone:
        sharing::two_guests_on_one_card_pass_the_whole_self_test,
        peer::the_launcher_starts_a_simulator_of_its_own,
    ];
    trials.extend(long.map(|trial| trial.with_ignored_flag(true)));
    trials.extend(peer::trials());

    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    let conclusion = libtest_mimic::run(&arguments, trials);
    drop(take_rig());
    peer::stop_guest();
    conclusion.exit_code()
}
