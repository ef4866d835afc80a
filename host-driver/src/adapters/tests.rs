//! Profiles as text and in folders, and the places that a plan gives them.

use std::fs;
use std::net::Ipv4Addr;

use super::*;

const VERSION_1: &str = include_str!("../../tests/data/profile-v1.toml");
/// As on the U50.
const SLOTS: Tables<u32> = Tables {
    vis: 20_480,
    regions: 4096,
    cqs: 256,
    pools: 64,
};

fn read(bytes: impl AsRef<[u8]>) -> Result<Draft, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Draft::read(file.path()).map_err(|error| error.to_string())
}

fn sample() -> Draft {
    read(VERSION_1).unwrap()
}

fn draft(number: u8) -> Draft {
    Draft {
        name: format!("n{number}").parse().ok(),
        mac: Some(0x0200_0000_0100 + u64::from(number)),
        ..Draft::default()
    }
}

fn plan() -> Plan {
    let address = Ipv4Addr::new(10, 0, 0, 1);
    Plan::new(SLOTS, Owner { mac: 2, address })
}

#[test]
fn a_profile_of_version_1_keeps_its_meaning_and_is_written_as_it_was() {
    let profile = Profile {
        name: "Café \"web\"".parse().unwrap(),
        mac: 0x02AB_CD00_0001,
        vlan: Some(7),
        address: Some(Ipv4Addr::new(192, 168, 7, 10)),
        quotas: Tables {
            vis: 1000,
            regions: 200,
            cqs: 16,
            pools: 2,
        },
        read_tags: 48,
        minimum: Portion(125),
        cap: Some(Portion(400)),
    };
    assert_eq!(Profile::new(sample(), SLOTS), Ok(profile));
    assert_eq!(sample().to_toml(), VERSION_1);
}

#[test]
fn a_profile_reads_alike_however_it_was_saved_or_typed() {
    let windows = format!("\u{FEFF}{}", VERSION_1.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let latin = Vec::from_iter(VERSION_1.chars().map(|character| character as u8));
    for bytes in [windows.into_bytes(), utf16, latin] {
        assert_eq!(read(bytes), Ok(sample()));
    }
    for (old, new) in [
        ("\"12.5%\"", "12.5"),
        ("\"12.5%\"", "'12,50 %' # ours"),
        ("read-tags = 48", "\n  Read_Tags\t=\t\"48\"  "),
        ("1000", "1_000"),
        ("02:ab:cd:00:00:01", "02-AB-CD-00-00-01"),
    ] {
        assert_eq!(read(VERSION_1.replace(old, new)), Ok(sample()), "{new}");
    }
}

#[test]
fn a_profile_that_is_cut_short_anywhere_is_refused() {
    for end in 0..VERSION_1.trim_end().len() {
        assert!(read(&VERSION_1.as_bytes()[..end]).is_err(), "{end}");
    }
}

#[test]
fn a_mistake_in_a_profile_is_named_with_its_line_and_its_mend() {
    for (old, new, reason) in [
        (
            "version = 1",
            "version = 2\nnew = 1",
            "line 1: version cannot be \"2\"",
        ),
        ("Café", "\\u001B[2J", "line 2: name cannot be \"\\u{1b}[2J"),
        (
            "\"12.5%\"",
            "0.5",
            "line 3: minimum cannot be \"0.5\"; this could be a fraction",
        ),
        ("\"12.5%\"", "12.5%", "line 3: "),
        (
            "40%",
            "0%",
            "line 4: cap cannot be \"0%\"; give 0.1% to 100%, or none",
        ),
        ("1000", "-1", "line 5: vis cannot be \"-1\""),
        ("1000", "\"1,000\"", "in digits alone"),
        (
            "cqs",
            "queues",
            "line 7: there is no key \"queues\"; the keys are",
        ),
        (
            "vlan = 7",
            "vlan = 7\nVLAN = 8",
            "line 11: \"vlan\" is given twice",
        ),
        (
            "vlan = 7",
            "vlan = [7, 8]",
            "line 10: vlan takes one number",
        ),
        ("7.10", "7.10/24", "give the address alone"),
        ("02:ab", "03:ab", "line 12: mac cannot be"),
        (VERSION_1, "# nothing\n", "give at least name and mac"),
    ] {
        let error = read(VERSION_1.replace(old, new)).unwrap_err();
        assert!(
            error.starts_with("the profile \"") && error.contains(reason),
            "{error}"
        );
    }
}

#[test]
fn any_name_that_can_be_seen_comes_back_from_its_file_and_no_other_is_taken() {
    let long = "é".repeat(32);
    for text in [
        "a\"\\n",
        "x\" # = true",
        "'''",
        "<b>&{}$(x)",
        "-",
        "e\u{301} 网卡 🚀",
        &long,
    ] {
        let name = Some(text.parse().unwrap());
        let draft = Draft { name, ..draft(1) };
        assert_eq!(read(draft.to_toml()), Ok(draft));
    }
    let hidden = [
        "\n", "\t", "\x1B", "\u{9B}", "\u{A0}", "\u{200B}", "\u{202E}", "\u{2028}", "\u{3164}",
    ];
    let hidden = hidden.map(|character| format!("a{character}b"));
    for text in
        hidden
            .iter()
            .map(String::as_str)
            .chain(["", " a", "\u{FE0F}", "a ", &format!("{long}x")])
    {
        assert!(text.parse::<Name>().is_err(), "{text:?}");
        let sent = postcard::to_stdvec(text).unwrap();
        assert!(postcard::from_bytes::<Name>(&sent).is_err());
    }
}

#[test]
fn every_portion_reads_as_it_is_shown() {
    for portion in (0..=1000).map(Portion) {
        assert_eq!(portion.to_string().parse(), Ok(portion));
    }
    for text in [
        "", "%", "1", "0.1", "-5%", "100.1%", "256%", "12.25%", "1,000%", "1e1", "10G", "NaN",
    ] {
        assert!(text.parse::<Portion>().is_err(), "{text:?}");
    }
}

#[test]
fn eight_adapters_fit_with_the_defaults_and_leave_a_ninth() {
    let mut plan = plan();
    for number in 1..=8 {
        assert_eq!(plan.apply(Change::Create(None, draft(number))), Ok(number));
    }
    assert_eq!(
        plan.apply(Change::Create(None, draft(9))),
        Err(Objection::Full)
    );
    for table in Table::ALL {
        assert!(plan.own_windows()[table].count >= SLOTS[table] / 9);
    }
    assert_eq!(plan.own_minimum(), Portion::percent(10));
}

#[test]
fn a_quota_needs_one_gap_and_the_refusal_tells_of_the_others() {
    let mut plan = plan();
    let pools = |number, pools| {
        let mut draft = draft(number);
        draft.quotas.pools = Some(pools);
        Change::Replace(draft)
    };
    for change in [pools(1, 30), pools(2, 20), pools(1, 0)] {
        plan.apply(change).unwrap();
    }
    let reason = plan.apply(pools(3, 31)).unwrap_err().to_string();
    assert!(reason.contains("at most 30,") && reason.contains("44 are free"));
    plan.apply(pools(3, 30)).unwrap();
    assert_eq!(plan.own_windows().pools.count, 14);
}

#[test]
fn vlans_may_share_an_address_and_a_low_cap_lowers_the_default_minimum() {
    let mut plan = plan();
    for (number, vlan) in [(1, 5), (2, 6)] {
        let draft = Draft {
            vlan: Some(Some(vlan)),
            address: Some(Some(Ipv4Addr::new(10, 0, 0, 1))),
            cap: Some(Some(Portion(20))),
            ..draft(number)
        };
        plan.apply(Change::Create(None, draft)).unwrap();
        assert_eq!(plan.adapters()[&number].profile.minimum, Portion(20));
    }
}

#[test]
fn a_folder_is_made_when_it_is_needed_and_holds_only_whole_profiles() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("state/card");
    let mut store = FolderStore::new(&folder);
    assert!(store.load().unwrap().is_empty() && !folder.exists());
    store.save(3, &draft(1)).unwrap();
    store.save(8, &draft(2)).unwrap();

    // A reader of the old file is not disturbed, so it was never written to.
    let old = parent.path().join("old");
    fs::hard_link(folder.join("3.toml"), &old).unwrap();
    store.save(3, &sample()).unwrap();
    assert_eq!(Draft::read(&old).unwrap(), draft(1));
    store.remove(8).unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    for leftover in [".tmpX1y2Z3", ".#3.toml", "3.toml~"] {
        fs::write(folder.join(leftover), "name = ").unwrap();
    }
    assert_eq!(store.load().unwrap(), Drafts::from([(3, sample())]));
    for stray in ["web.toml", "0.toml", "03.toml", "4.TOML"] {
        fs::write(folder.join(stray), VERSION_1).unwrap();
        assert!(matches!(store.load(), Err(StoreError::Stray(it)) if it.ends_with(stray)));
        fs::remove_file(folder.join(stray)).unwrap();
    }
}
