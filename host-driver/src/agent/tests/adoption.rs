//! A managing agent that starts with stored profiles, on a fresh card or on one that is shared.

use std::fs;

use tempfile::TempDir;

use super::shared::{Functions, draft, name};
use super::*;
use crate::adapters::{Change, FolderStore};

/// The card and the profiles that an agent has left: `b` on function 2, and `c` on 3, both in use.
struct Left {
    card: Functions,
    store: FolderStore,
    folder: TempDir,
}

impl Left {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (mut rig, store) = (Rig::on(Functions::new()), FolderStore::new(folder.path()));
        let user = rig.manage(&store).unwrap();
        for name in ["a", "b", "c"] {
            rig.create(user, draft(name));
        }
        rig.change(user, Change::Delete(name("a")), false).unwrap();
        let mut card = rig.functions().clone();
        card.disabled.clear();
        card.in_use[2..4].fill(true);
        Self {
            card,
            store,
            folder,
        }
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.folder.path().join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old));
        fs::write(path, text.replace(old, new)).unwrap();
    }

    fn restart(&self) -> Rig {
        let mut rig = Rig::on(self.card.clone());
        rig.manage(&self.store).unwrap();
        while rig.advance() {}
        assert!(!rig.agents[0].is_changing());
        rig
    }

    #[track_caller]
    fn refuses(&self, parts: &[&str]) {
        let mut rig = Rig::on(self.card.clone());
        let error = rig.manage(&self.store).unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
        assert_eq!(*rig.functions(), self.card);
    }
}

#[test]
fn a_fresh_card_gets_the_stored_adapters_at_once() {
    let (left, mut rig) = (Left::new(), Rig::on(Functions::new()));
    rig.manage(&left.store).unwrap();
    let card = rig.functions();
    for function in [2, 3] {
        assert_eq!(card.membership(function), left.card.membership(function));
        assert_eq!(card.share(function), left.card.share(function));
    }
    assert!(!card.membership(1).enabled);
    assert_eq!(card.own_ends(), [70, 70, 28, 7]);
}

#[test]
fn adapters_that_run_are_not_disturbed_and_their_slots_can_still_come_back() {
    let left = Left::new();
    let mut rig = left.restart();
    assert_eq!(*rig.functions(), left.card);
    let user = rig.user(0);
    for of in ["b", "c"] {
        rig.change(user, Change::Delete(name(of)), true).unwrap();
    }
    let (tag, iova) = rig.tag_and_space(user);
    let last = (0..89).map(|_| register(&mut rig, user, region(tag, iova)));
    assert_eq!(last.last().unwrap().index(), 89);
}

#[test]
fn a_profile_that_has_changed_meanwhile_resets_only_its_adapter_and_only_if_it_must() {
    let left = Left::new();
    left.edit("2.toml", "vis = 8", "vis = 18");
    left.edit("3.toml", "10%", "50%");
    let mut rig = left.restart();
    let card = rig.functions();
    assert!(card.disabled == [2] && card.membership(2).enabled);
    assert_eq!(
        (card.windows(2)[0].count, card.share(3).minimum),
        (20, 25_600)
    );
}

#[test]
fn an_adapter_with_no_profile_is_deleted_unless_it_is_in_use() {
    let mut left = Left::new();
    fs::remove_file(left.folder.path().join("3.toml")).unwrap();
    left.refuses(&["function 3 is an adapter in use", "3.toml"]);
    left.card.in_use[3] = false;
    assert_eq!(left.restart().functions().disabled, [3]);
}

#[test]
fn profiles_that_are_damaged_or_do_not_agree_are_named_and_change_nothing() {
    for (old, new, reason) in [
        ("mac = \"02:00:00:00:01:63\"\n", "", "no mac"),
        ("vis = 8", "vis = 8\0", "not text"),
        ("version = 1", "version = 2", "a later Viaduct"),
        ("01:63", "01:62", "\"b\" has the MAC address"),
        ("10%", "91%", "101% in all"),
        ("vis = 8", "vis = 80", "80 VIs does not fit"),
    ] {
        let left = Left::new();
        left.edit("3.toml", old, new);
        left.refuses(&["3.toml", reason]);
    }
}
