//! `viaduct adapter`: manages the virtual adapters of the card that `VIADUCT_NIC` names.
//!
//! The card's agent checks, stores and carries out each change. This only asks it.

mod options;
pub mod view;

pub use options::Options;

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use viaduct_abi::adapters::functions;
use viaduct_driver::adapters::{Change, Draft, Name, Objection};
use viaduct_driver::addresses::local_mac;

use crate::card::Card;
use crate::page::{Destination, Page};
use crate::report::{Exit, USAGE};
use options::Command;

pub fn run(options: &Options) -> Result<()> {
    let page = match &options.command {
        Command::Create {
            name,
            function,
            settings,
        } => {
            let mut draft = settings.over(Some(name), Draft::default());
            draft.mac.get_or_insert(local_mac(fastrand::u64(..)));
            change(Change::Create(*function, draft), false)?
        }
        Command::List => view::list(&Card::open()?.functions()?),
        Command::Set {
            name,
            new_name,
            settings,
            force,
        } => {
            let draft = settings.over(new_name.as_ref(), Draft::default());
            if draft == Draft::default() {
                let mend = "nothing is to change; give an option such as --minimum 20%";
                return Err(Exit::new(USAGE, mend).into());
            }
            change(Change::Set(name.clone(), draft), *force)?
        }
        Command::Delete { name, force } => {
            Card::open()?.change(Change::Delete(name.clone()), *force)?;
            Page {
                text: format!("Deleted {name}\n"),
                json: json!({ "deleted": name.as_str() }),
            }
        }
        Command::Export { name, file } => export(name, file.as_deref())?,
        Command::Import {
            file,
            name,
            function,
            settings,
            replace,
            force,
        } => {
            let file = match file == Path::new("-") {
                true => Path::new("/dev/stdin"),
                false => file,
            };
            let draft = settings.over(name.as_ref(), Draft::read(file)?);
            match replace {
                true => change(Change::Replace(draft), *force)?,
                false => change(Change::Create(*function, draft), false)?,
            }
        }
    };
    page.print(options.json)
}

/// Makes a change that leaves an adapter, and shows that.
fn change(change: Change, force: bool) -> Result<Page> {
    let report = Card::open()?.change(change, force)?;
    Ok(view::one(&report.context("the adapter has gone")?))
}

fn export(name: &Name, file: Option<&Path>) -> Result<Page> {
    let all = Card::open()?.functions()?;
    if all[0].function != functions::MANAGEMENT {
        return Err(Objection::NotManagement.into());
    }
    let mut profiles = all.iter().filter_map(|it| Some((it, it.profile.clone()?)));
    let found = profiles.find(|(_, profile)| profile.name == *name);
    let (report, profile) = found.ok_or_else(|| Objection::Unknown(name.clone()))?;
    let toml = Draft::from(profile).to_toml();
    let json = json!({ "adapter": view::summary(report), "profile": toml });
    let text = match Destination::new(file) {
        Destination::Output => toml,
        elsewhere => elsewhere.put(&toml).map(|_| String::new())?,
    };
    Ok(Page { text, json })
}
