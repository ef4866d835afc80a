//! Writes `docs/registers.md` from this crate's definitions. Its tests fail if that is stale.

mod page;
mod source;

use std::error::Error;
use std::fs;

const COMMAND: &str = "cargo run -p viaduct-abi --example registers";
const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/registers.md");

/// The title and the source of each module. `wire` has a page of its own.
const MODULES: [(&str, &str); 7] = [
    ("The BAR", include_str!("../../src/registers.rs")),
    ("Doorbells", include_str!("../../src/doorbells.rs")),
    ("Commands and tables", include_str!("../../src/commands.rs")),
    ("Queues", include_str!("../../src/queues.rs")),
    ("Descriptors", include_str!("../../src/via.rs")),
    ("Counters", include_str!("../../src/counters.rs")),
    ("Virtual adapters", include_str!("../../src/adapters.rs")),
];

fn generate() -> syn::Result<String> {
    let modules = MODULES.map(|(title, text)| Ok((title, source::parse(text)?)));
    let modules = &modules.into_iter().collect::<syn::Result<Vec<_>>>()?;
    Ok(page::Page { modules }.render(COMMAND))
}

fn main() -> Result<(), Box<dyn Error>> {
    fs::write(PAGE, generate()?).map_err(|error| format!("cannot write {PAGE}: {error}"))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use viaduct_abi::commands::ViSetup;

    use super::*;

    #[test]
    fn the_page_is_up_to_date() {
        let page = fs::read_to_string(PAGE).unwrap();
        let is_fresh = page.lines().eq(generate().unwrap().lines());
        assert!(is_fresh, "docs/registers.md is stale; run `{COMMAND}`");
    }

    #[test]
    fn every_module_with_a_format_is_on_the_page() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
        let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
        let left_out = files.filter(|file| {
            let text = fs::read_to_string(file.path()).unwrap();
            let has_formats = text.contains("\nrecord! {") || text.contains("\nconstants! {");
            has_formats && MODULES.iter().all(|(_, listed)| *listed != text)
        });
        let names = left_out.map(|file| file.file_name());
        assert_eq!(Vec::from_iter(names), ["wire.rs"]);
    }

    #[test]
    fn a_field_is_shown_where_the_crate_packs_it() {
        let setup = ViSetup {
            level: u8::MAX,
            ..ViSetup::default()
        };
        let mut bytes = setup.to_bytes().into_iter().enumerate();
        let (byte, bits) = bytes.find(|(_, bits)| *bits != 0).unwrap();
        let (bit, width) = (bits.trailing_zeros(), bits.count_ones());
        let row =
            format!("| {byte} | {bit} | {width} | `level` | One of [`level`](#level-values). |");
        assert!(generate().unwrap().contains(&row), "{row}");
    }
}
