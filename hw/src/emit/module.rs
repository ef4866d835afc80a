//! A block's hierarchy as plain data.

use rust_hdl_core::prelude::*;

/// A port, local signal or constant.
#[derive(Clone, Debug)]
pub struct Net {
    /// Its name within its module. The members of an interface are joined by `$`.
    pub name: String,
    pub kind: AtomKind,
    pub width: usize,
    pub descriptor: TypeDescriptor,
}

/// One instance of a block.
#[derive(Clone, Debug)]
pub struct Module {
    /// The name of the field that holds it.
    pub name: String,
    pub nets: Vec<Net>,
    pub children: Vec<Module>,
    pub code: Verilog,
}

impl Module {
    pub(super) fn of(name: &str, block: &dyn Block) -> Self {
        let mut reader = Reader::default();
        block.accept(name, &mut reader);
        reader.finished.expect("a block opens and closes a scope")
    }

    /// The ports. The `reset` that comes with each clock is not among them.
    pub fn ports(&self) -> impl Iterator<Item = &Net> {
        self.nets.iter().filter(|net| net.kind.is_parameter())
    }

    /// The net that this module's code means by `name`: its own, or a child's port.
    pub fn net(&self, name: &str) -> Option<&Net> {
        // The elements of an array all have one type, so the first stands for any.
        if let (Some((array, _)), Some((_, rest))) = (name.split_once('['), name.rsplit_once(']')) {
            return self.net(&format!("{array}$0{rest}"));
        }
        self.nets.iter().find(|net| net.name == name).or_else(|| {
            self.children.iter().find_map(|child| {
                let port = name.strip_prefix(&child.name)?.strip_prefix('$')?;
                child.ports().find(|net| net.name == port)
            })
        })
    }
}

impl Net {
    /// The offset and width, in bits, of the field that `path` leads to.
    pub fn field<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Option<(usize, usize)> {
        let mut offset = 0;
        let mut descriptor = &self.descriptor;
        for name in path {
            let TypeKind::Composite(fields) = &descriptor.kind else {
                return None;
            };
            let place = fields.iter().position(|field| field.fieldname == name)?;
            offset += fields[..place]
                .iter()
                .map(|field| width(&field.kind))
                .sum::<usize>();
            descriptor = &fields[place].kind;
        }
        Some((offset, width(descriptor)))
    }
}

fn width(descriptor: &TypeDescriptor) -> usize {
    match &descriptor.kind {
        TypeKind::Bits(bits) | TypeKind::Signed(bits) => *bits,
        TypeKind::Enum(variants) => clog2(variants.len()),
        TypeKind::Composite(fields) => fields.iter().map(|field| width(&field.kind)).sum(),
    }
}

#[derive(Default)]
struct Reader {
    open: Vec<Module>,
    interfaces: Vec<String>,
    finished: Option<Module>,
}

impl Probe for Reader {
    fn visit_start_scope(&mut self, name: &str, node: &dyn Block) {
        self.open.push(Module {
            name: name.to_owned(),
            nets: Vec::new(),
            children: Vec::new(),
            code: node.hdl(),
        });
    }

    fn visit_start_namespace(&mut self, name: &str, _node: &dyn Block) {
        self.interfaces.push(format!("{name}$"));
    }

    fn visit_atom(&mut self, name: &str, signal: &dyn Atom) {
        let module = self.open.last_mut().expect("a signal lies within a block");
        module.nets.push(Net {
            name: self.interfaces.concat() + name,
            kind: signal.kind(),
            width: signal.bits(),
            descriptor: signal.descriptor(),
        });
    }

    fn visit_end_namespace(&mut self, _name: &str, _node: &dyn Block) {
        self.interfaces.pop();
    }

    fn visit_end_scope(&mut self, _name: &str, _node: &dyn Block) {
        let module = self.open.pop();
        match self.open.last_mut() {
            Some(parent) => parent.children.extend(module),
            None => self.finished = module,
        }
    }
}
