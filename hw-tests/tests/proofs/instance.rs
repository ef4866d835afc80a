//! Finds blocks in the shipped cards, and cuts their Verilog out.

use std::collections::HashMap;
use std::sync::LazyLock;

use viaduct_boards::BOARDS;
use viaduct_hw::emit::Module;

use crate::rams::Ram;

struct Card {
    board: &'static str,
    top: Module,
    /// The text of each module, by its name. Most registers lie within their owners, and have none.
    modules: HashMap<String, String>,
}

static CARDS: LazyLock<Vec<Card>> = LazyLock::new(|| {
    let cards = BOARDS.iter().map(|board| {
        let design = board.design();
        let modules = design.verilog.split("\nmodule ").skip(1).map(|text| {
            let (name, _) = text.split_once('(').expect("a module has ports");
            let (body, _) = text.split_once("\nendmodule").expect("a module ends");
            (name.to_owned(), format!("module {body}\nendmodule\n"))
        });
        Card {
            board: board.name,
            modules: modules.collect(),
            top: design.top,
        }
    });
    cards.collect()
});

/// A name of the design as its Verilog spells it.
pub fn spelled(name: &str) -> String {
    name.replace('$', "_")
}

/// One block of one card.
pub struct Instance {
    card: &'static Card,
    /// The name of its Verilog module.
    name: String,
    pub module: &'static Module,
}

/// A port as the Verilog declares it. Unlike a [`Module`]'s, these include the resets.
pub struct Port<'a> {
    pub name: &'a str,
    pub input: bool,
    /// Such as `[7:0]`, or empty.
    pub range: &'a str,
}

impl Port<'_> {
    pub fn is_clock(&self) -> bool {
        self.name.ends_with("clock")
    }
}

impl Instance {
    /// Every block of every card.
    pub fn all() -> Vec<Self> {
        let top = |card: &'static Card| Self {
            card,
            name: card.top.name.clone(),
            module: &card.top,
        };
        let mut found: Vec<_> = CARDS.iter().map(top).collect();
        let mut next = 0;
        while next < found.len() {
            found.extend(found[next].children());
            next += 1;
        }
        found
    }

    /// The children that have modules of their own.
    pub fn children(&self) -> Vec<Self> {
        let children = self.module.children.iter().map(|module| Self {
            card: self.card,
            name: format!("{}_{}", self.name, spelled(&module.name)),
            module,
        });
        children
            .filter(|child| self.card.modules.contains_key(&child.name))
            .collect()
    }

    /// Whether it has a signal or a child of each of these names, and of none that follows a `!`.
    pub fn has(&self, parts: &[&str]) -> bool {
        let has = |part: &str| {
            self.module.nets.iter().any(|net| net.name == part)
                || self.module.children.iter().any(|child| child.name == part)
        };
        parts.iter().all(|part| match part.strip_prefix('!') {
            Some(absent) => !has(absent),
            None => has(part),
        })
    }

    pub fn title(&self) -> String {
        format!("{}-{}", self.card.board, self.name)
    }

    /// Orders blocks by the rows of their own RAMs, and then by the bits of their ports.
    pub fn size(&self) -> (usize, usize) {
        let rams = self.module.children.iter().filter_map(Ram::of);
        let bits = self.module.ports().map(|net| net.width).sum();
        (rams.map(|ram| ram.rows).sum(), bits)
    }

    fn text(&self) -> &'static str {
        &self.card.modules[&self.name]
    }

    pub fn ports(&self) -> Vec<Port<'static>> {
        let port = |line: &'static str| {
            let words: Vec<_> = line.trim_end_matches(';').split_whitespace().collect();
            let (direction, range, name) = match words[..] {
                [direction, _, name] => (direction, "", name),
                [direction, _, range, name] => (direction, range, name),
                _ => return None,
            };
            let input = direction == "input";
            (input || direction == "output").then_some(Port { name, input, range })
        };
        self.text().lines().filter_map(port).collect()
    }

    /// Its Verilog and its children's, with `dut` for its name.
    ///
    /// A RAM keeps one row, and a block that `cuts` names gives any output in any cycle. If there
    /// are several clocks, each has an edge in those steps of the proof in which it is high.
    pub fn verilog(&self, cuts: &[&str]) -> String {
        let mut text = String::new();
        self.print(cuts, &mut text);
        if !self.has_one_clock() {
            for clock in ["clock", "from_clock", "to_clock"] {
                let step = format!("@($global_clock) if ({clock})");
                text = text.replace(&format!("@(posedge {clock})"), &step);
            }
            assert!(!text.contains("posedge"), "{} has another clock", self.name);
        }
        text.replace(&self.name, "dut")
    }

    pub fn has_one_clock(&self) -> bool {
        self.ports().iter().filter(|port| port.is_clock()).count() == 1
    }

    fn print(&self, cuts: &[&str], text: &mut String) {
        if let Some(ram) = Ram::of(self.module) {
            *text += &self.with_body(&ram.model());
            return;
        }
        *text += self.text();
        for child in self.children() {
            if child.is_among(cuts) {
                let outputs = child.ports().into_iter().filter(|port| !port.input);
                let free = outputs.map(|port| format!("    assign {} = $anyseq;\n", port.name));
                *text += &child.with_body(&free.collect::<Vec<_>>().concat());
            } else {
                child.print(cuts, text);
            }
        }
    }

    /// The name of an array stands for all its elements.
    pub fn is_among(&self, names: &[&str]) -> bool {
        let name = self.module.name.split('$').next();
        names.iter().any(|cut| Some(*cut) == name)
    }

    fn with_body(&self, body: &str) -> String {
        let declaration = |Port { name, input, range }| {
            let direction = if input { "input" } else { "output" };
            format!("{direction} wire {range} {name}")
        };
        let ports: Vec<_> = self.ports().into_iter().map(declaration).collect();
        let (name, ports) = (&self.name, ports.join(", "));
        format!("module {name}({ports});\n{body}endmodule\n")
    }
}
