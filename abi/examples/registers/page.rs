//! Lays the definitions out as Markdown.

use viaduct_abi::{CONSTANT_GROUPS, MemoryHandle, counters};

use crate::source::{Definition, Member, Module};

pub struct Page<'a> {
    /// Each with its title.
    pub modules: &'a [(&'a str, Module)],
}

impl Page<'_> {
    pub fn render(&self, command: &str) -> String {
        let (slot, key) = (MemoryHandle::new(!0, 0).0, MemoryHandle::new(0, !0).0);
        let bits = |mask: u32| format!("{} to {}", mask.trailing_zeros(), mask.ilog2());
        let mut parts = vec![format!(
            "# Registers and formats\n\n\
             All that the card shares with its driver and library. [The wire format](wire.md) has what it shares\n\
             with its peers. These formats are internal, and may change in any release.\n\n\
             This page is generated from the `abi` crate, so edit that and then run:\n\n\
             ```sh\n{command}\n```\n\n\
             Layouts are little-endian and have no padding. A field starts at the given bit of the given byte,\n\
             where bit 0 is the lowest. A `MemoryHandle` has its TPT slot in bits {} and its key in bits {}.",
            bits(slot),
            bits(key),
        )];
        parts.push(self.contents());
        for (title, module) in self.modules {
            parts.push(format!("## {title}"));
            parts.push(self.prose(&module.doc).replace("\n# ", "\n### "));
            for definition in &module.definitions {
                parts.push(format!("### `{}` {}", definition.name, kind(definition)));
                parts.push(self.prose(&definition.doc));
                parts.push(match definition.is_record {
                    true => self.fields(definition),
                    false => self.constants(definition),
                });
                let functions = definition.functions.iter();
                parts.extend(functions.map(|(name, doc)| format!("`{name}`: {}", self.prose(doc))));
            }
        }
        parts.join("\n\n") + "\n"
    }

    fn contents(&self) -> String {
        let rows = self.modules.iter().map(|(title, module)| {
            let links = module.definitions.iter().map(|it| link(&it.name, it));
            vec![(*title).to_owned(), Vec::from_iter(links).join(", ")]
        });
        table(&["Part", "Defines"], rows)
    }

    fn fields(&self, record: &Definition) -> String {
        let mut position = 0;
        let rows = record.members.iter().map(|field| {
            let width = field.literal.as_ref().and_then(|it| it.base10_parse().ok());
            let width: usize = width.expect("`record!` takes only numbers as widths");
            let numbers = [position / 8, position % 8, width].map(|number| number.to_string());
            position += width;
            [&numbers[..], &self.name_and_meaning(field)].concat()
        });
        let table = table(&["Byte", "Bit", "Width", "Field", "Meaning"], rows);
        format!("{table}\n\nIt is {} bytes long.", position / 8)
    }

    /// The values are those of the compiled crate, in the base that the source uses.
    fn constants(&self, group: &Definition) -> String {
        let compiled = CONSTANT_GROUPS.iter().find(|it| it.name == group.name);
        let compiled = compiled.expect("`CONSTANT_GROUPS` lists every group");
        let are_counters = group.name == counters::counter::GROUP.name;
        let rows = group.members.iter().zip(compiled.members);
        let rows = rows.map(|(member, &(_, value))| {
            let written = member.literal.as_ref().map(ToString::to_string);
            let mut row = vec![
                match written.as_ref().and_then(|it| it.strip_prefix("0x")) {
                    Some(digits) => format!("0x{value:00$X}", digits.replace('_', "").len()),
                    None if value > u32::MAX.into() => format!("{value:#018X}"),
                    None => value.to_string(),
                },
            ];
            row.extend(are_counters.then(|| format!("{:#X}", counters::offset(value as usize))));
            row.extend(self.name_and_meaning(member));
            row
        });
        match are_counters {
            true => table(&["Value", "Offset in the BAR", "Name", "Meaning"], rows),
            false => table(&["Value", "Name", "Meaning"], rows),
        }
    }

    fn name_and_meaning(&self, member: &Member) -> [String; 2] {
        let meaning = self.prose(&member.doc).replace('\n', " ");
        [format!("`{}`", member.name), meaning.replace('|', "\\|")]
    }

    /// Turns rustdoc's links into links within the page, or else into plain code or words.
    fn prose(&self, mut doc: &str) -> String {
        let mut prose = String::new();
        while let Some((before, rest)) = doc.split_once("[`")
            && let Some((text, after)) = rest.split_once("`]")
        {
            let explicit = after.strip_prefix('(').and_then(|it| it.split_once(')'));
            let (path, after) = explicit.unwrap_or((text, after));
            let mut all = self.modules.iter().flat_map(|(_, it)| &it.definitions);
            prose += before;
            prose += &match all.find(|it| path.split("::").any(|name| name == it.name)) {
                Some(target) => link(text, target),
                None => format!("`{text}`"),
            };
            doc = after;
        }
        prose += doc;
        while let Some((before, rest)) = prose.split_once("](crate::")
            && let Some((before, text)) = before.rsplit_once('[')
            && let Some((_, after)) = rest.split_once(')')
        {
            prose = format!("{before}{text}{after}");
        }
        prose
    }
}

/// It keeps apart the headings of names such as `command` and `Command`.
fn kind(definition: &Definition) -> &'static str {
    match definition.is_record {
        true => "layout",
        false => "values",
    }
}

fn link(text: &str, target: &Definition) -> String {
    let name = target.name.to_lowercase();
    format!("[`{text}`](#{name}-{})", kind(target))
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = "|---".repeat(headings.len());
    let head = format!("| {} |\n{rule}|", headings.join(" | "));
    rows.fold(head, |table, row| {
        format!("{table}\n| {} |", row.join(" | "))
    })
}
