//! Reads the definitions in a module's source, with their doc comments.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, ExprLit, Ident, ImplItem, Item, Lit, Meta, Token, Type, Visibility};

/// The macros whose bodies are definitions.
const DEFINERS: [&str; 2] = ["constants", "record"];

pub struct Module {
    pub doc: String,
    pub definitions: Vec<Definition>,
}

/// The body of one `constants!` or `record!`.
pub struct Definition {
    pub name: String,
    pub doc: String,
    pub is_record: bool,
    pub members: Vec<Member>,
    /// The name and doc comment of each function that the source adds to a record.
    pub functions: Vec<(String, String)>,
}

/// A constant, or a field.
pub struct Member {
    pub name: String,
    pub doc: String,
    /// Its value or its width, if that is written as one number.
    pub literal: Option<syn::LitInt>,
}

pub fn parse(source: &str) -> syn::Result<Module> {
    let file = syn::parse_file(source)?;
    let mut definitions: Vec<Definition> = Vec::new();
    for item in file.items {
        match item {
            Item::Macro(item) if DEFINERS.iter().any(|it| item.mac.path.is_ident(it)) => {
                definitions.push(item.mac.parse_body()?);
            }
            Item::Impl(item) => {
                let is_subject = |definition: &&mut Definition| matches!(&*item.self_ty, Type::Path(it) if it.path.is_ident(&definition.name));
                let functions = item.items.iter().filter_map(|item| match item {
                    ImplItem::Fn(it) => Some((it.sig.ident.to_string(), doc(&it.attrs))),
                    _ => None,
                });
                if let Some(definition) = definitions.iter_mut().find(is_subject) {
                    definition.functions.extend(functions);
                }
            }
            _ => {}
        }
    }
    let doc = doc(&file.attrs);
    Ok(Module { doc, definitions })
}

impl Parse for Definition {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let doc = doc(&input.call(Attribute::parse_outer)?);
        input.parse::<Visibility>()?;
        let is_record = input.call(Ident::parse_any)? == "struct";
        let name = input.parse::<Ident>()?.to_string();
        if is_record {
            input.parse::<Token![:]>()?;
            if input.parse::<Ident>()? != "little_endian" {
                return Err(input.error("the reference counts bits as little-endian records do"));
            }
            input.parse::<Token![,]>()?;
            input.parse::<Ident>()?;
        }
        let body;
        syn::braced!(body in input);
        let members = match is_record {
            true => Vec::from_iter(body.parse_terminated(Member::parse, Token![,])?),
            false => Vec::from_iter(body.parse_terminated(Member::parse, Token![;])?),
        };
        Ok(Self {
            name,
            doc,
            is_record,
            members,
            functions: Vec::new(),
        })
    }
}

impl Parse for Member {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let doc = doc(&input.call(Attribute::parse_outer)?);
        let name = input.parse::<Ident>()?.to_string();
        input.parse::<Token![:]>()?;
        input.parse::<Type>()?;
        input.parse::<Token![=]>()?;
        let literal = match literal(&input.parse()?) {
            Some(Lit::Int(number)) => Some(number.clone()),
            _ => None,
        };
        Ok(Self { name, doc, literal })
    }
}

fn literal(expression: &Expr) -> Option<&Lit> {
    match expression {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    }
}

fn doc(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| {
        let Meta::NameValue(pair) = &attribute.meta else {
            return None;
        };
        match literal(&pair.value)? {
            Lit::Str(line) if pair.path.is_ident("doc") => Some(line.value().trim().to_owned()),
            _ => None,
        }
    });
    Vec::from_iter(lines).join("\n")
}
