//! The sentences of SCs.

use super::files::Folder;
use super::scanner::{Arrow, Name, Scanner};
use super::{Document, Item, MAX_BYTES, Mistake, content};
use agent_tk::knowledge::Kind;
use serde_json::Value;
use std::collections::HashMap;

const MAX_DEPTH: usize = 64;
const MAX_ITEMS: usize = 4_000_000;
const MAX_WARNINGS: usize = 100;

/// The types that the form `type#a | type#e | type#b` gives its connector.
const LOW_LEVEL: [(Kind, &[&str]); 3] = [
    (Kind::Arc, &["sc_edge_dcommon", "sc_arc_common", "sc_common_arc"]),
    (Kind::Edge, &["sc_edge", "sc_edge_ucommon", "sc_common_edge"]),
    (Kind::Member, &["sc_edge_main", "sc_arc_main", "sc_main_arc", "sc_edge_access", "sc_membership_arc"]),
];

type Parsed<T = u32> = Result<T, Mistake>;

/// Relations or roles, each with whether its arc is a variable.
type Attributes = Vec<(u32, bool)>;

struct Parser<'a> {
    words: Scanner<'a>,
    /// `None` for text that is no file.
    folder: Option<Folder<'a>>,
    document: Document,
    names: HashMap<Name<'a>, u32>,
    /// While a structure is open, the elements written since the outermost one began.
    mentioned: Option<Vec<u32>>,
    depth: usize,
}

pub(super) fn parse<'a>(text: &'a str, folder: Option<Folder<'a>>) -> Parsed<Document> {
    let (words, (document, names)) = (Scanner::new(text), Default::default());
    if text.len() > MAX_BYTES {
        return Err(words.mistake(0, "the text is larger than the limit of 128 MiB"));
    }
    let mut parser = Parser { words, folder, document, names, mentioned: None, depth: 0 };
    while !parser.words.rest().is_empty() {
        parser.sentence()?;
    }
    apply_system_identifiers(&mut parser.document.items);
    Ok(parser.document)
}

impl<'a> Parser<'a> {
    fn sentence(&mut self) -> Parsed<()> {
        let subject = self.described()?;
        if self.words.eat("|") {
            self.low_level(subject)?;
        } else if let Some(arrow) = self.words.arrow() {
            self.predicates(subject, arrow)?;
        }
        self.end_of_sentence()
    }

    fn end_of_sentence(&mut self) -> Parsed<()> {
        // A file that ends within a sentence may have been cut short.
        let may_end = self.words.rest().is_empty() && self.folder.is_none();
        if self.words.eat(";;") || self.words.sees("*)") || self.words.sees("*]") || may_end {
            return Ok(());
        }
        let mistake = self.words.expected("`;;`, `;` or a connector");
        // A missing `;;` belongs to the line that lacks it.
        let before = self.words.mistake(self.words.after, mistake.message.clone());
        Err(if before.line < mistake.line && !self.words.sees("/*") { before } else { mistake })
    }

    /// Everything that a sentence says of its subject, after the first connector.
    fn predicates(&mut self, subject: u32, mut arrow: Arrow) -> Parsed<()> {
        let mut attributes = Attributes::new();
        loop {
            let (own, target) = self.attributed()?;
            if !own.is_empty() {
                attributes = own;
            }
            self.connect(subject, arrow, &attributes, target)?;
            self.inner_sentences(target)?;
            if self.words.sees(";;") || !self.words.eat(";") {
                return Ok(());
            }
            if let Some(next) = self.words.arrow() {
                (arrow, attributes) = (next, Attributes::new());
            }
        }
    }

    fn attributed(&mut self) -> Parsed<(Attributes, u32)> {
        let mut attributes = Attributes::new();
        loop {
            let element = self.element()?;
            let variable = self.words.eat("::");
            if !variable && !self.words.eat(":") {
                return Ok((attributes, element));
            }
            attributes.push((element, variable));
        }
    }

    fn described(&mut self) -> Parsed {
        let element = self.element()?;
        self.inner_sentences(element).map(|()| element)
    }

    fn inner_sentences(&mut self, subject: u32) -> Parsed<()> {
        if !self.words.eat("(*") {
            return Ok(());
        }
        self.nested(|this| {
            while !this.words.eat("*)") {
                let arrow = this.words.arrow().ok_or_else(|| this.words.expected("a connector or `*)`"))?;
                this.predicates(subject, arrow)?;
                this.end_of_sentence()?;
            }
            Ok(())
        })
    }

    fn low_level(&mut self, source: u32) -> Parsed<()> {
        let (at, word) = (self.words.at, self.words.name()?);
        let kind = word.and_then(|word| LOW_LEVEL.iter().find(|(_, names)| names.contains(&&*word.text)));
        let unknown = || self.words.mistake(at, "expected a connector's type, such as sc_edge_main or sc_edge_dcommon");
        let kind = kind.ok_or_else(unknown)?.0;
        let name = if self.words.eat("#") { self.words.name()? } else { None };
        self.words.expect("|")?;
        let (variable, target) = (name.as_ref().is_some_and(|name| name.variable), self.element()?);
        let connector = self.connect(source, Arrow { kind, variable, reversed: false }, &[], target)?;
        name.map_or(Ok(()), |name| self.name_connector(name, connector, at))
    }

    fn element(&mut self) -> Parsed {
        let element = self.nested(|this| {
            let at = this.words.at;
            match if this.words.sees("_[") { None } else { this.words.name()? } {
                Some(_) if this.words.eat("#") => this.element(),
                Some(name) if !this.words.sees("=>") && this.words.eat("=") => this.definition(name, at),
                Some(name) => this.named(name, at),
                None => this.compound(None),
            }
        })?;
        self.mentioned.iter_mut().for_each(|mentioned| mentioned.push(element));
        Ok(element)
    }

    fn named(&mut self, name: Name<'a>, at: usize) -> Parsed {
        if let Some(known) = self.names.get(&name) {
            return Ok(*known);
        } else if name.local && name.text.starts_with('@') {
            return Err(self.words.mistake(at, format!("the alias {:.40} is used before it is defined", name.text)));
        }
        let public = (!name.local).then(|| name.text.as_ref().into());
        let node = self.add(Item { variable: name.variable, name: public, ..Item::default() })?;
        if !(name.local && name.text.ends_with("...")) {
            self.names.insert(name, node);
        }
        Ok(node)
    }

    /// What follows `name =`.
    fn definition(&mut self, name: Name<'a>, at: usize) -> Parsed {
        if name.local && name.text.starts_with('@') {
            let element = self.element()?;
            self.names.insert(name, element);
            Ok(element)
        } else if self.words.sees("(") {
            let connector = self.compound(None)?;
            self.name_connector(name, connector, at).map(|()| connector)
        } else {
            let node = self.named(name, at)?;
            match self.document.items[node as usize].kind.is_connector() {
                true => Err(self.words.mistake(at, "this name is that of a connector")),
                false => self.compound(Some(node)),
            }
        }
    }

    fn name_connector(&mut self, name: Name<'a>, connector: u32, at: usize) -> Parsed<()> {
        self.document.items[connector as usize].name = (!name.local).then(|| name.text.as_ref().into());
        if !(name.local && name.text.ends_with("...")) && self.names.insert(name, connector).is_some() {
            return Err(self.words.mistake(at, "this name is in use; define a connector once, before it is used"));
        }
        Ok(())
    }

    /// An element in brackets or quotes. `node` is the element, if it has been named already.
    fn compound(&mut self, node: Option<u32>) -> Parsed {
        let at = self.words.at;
        if !self.words.sees("(*") && self.words.eat("(") {
            let source = self.element()?;
            let arrow = self.words.arrow().ok_or_else(|| self.words.expected("a connector"))?;
            let (attributes, target) = self.attributed()?;
            self.words.expect(")")?;
            return self.connect(source, arrow, &attributes, target);
        }
        let variable = self.words.sees("_[");
        let node = node.map_or_else(|| self.add(Item { variable, ..Item::default() }), Ok)?;
        let content = if self.words.eat("[*") {
            return self.structure(node, at);
        } else if self.words.eat("{") {
            return self.tuple(node, "}");
        } else if !["<-", "<=", "<~", "<|"].iter().any(|arrow| self.words.sees(arrow)) && self.words.eat("<") {
            return self.tuple(node, ">");
        } else if variable || self.words.sees("[") {
            let unclosed = "this `[` is not closed before the next one or the end; in text, write \\[ and \\]";
            content::read(self.words.enclosed(1 + usize::from(variable), ']', unclosed)?)
        } else if self.words.sees("\"") {
            let address = self.words.enclosed(1, '"', "this quote is not closed on its line")?;
            self.file(address, at)
        } else {
            return Err(self.words.expected("an element"));
        };
        let content = content.map_err(|cause| self.words.mistake(at, cause))?;
        let item = &mut self.document.items[node as usize];
        (item.kind, item.content) = (Kind::Link, Some(Box::new(content)));
        Ok(node)
    }

    fn file(&mut self, address: &str, at: usize) -> Result<Value, String> {
        let Some(path) = address.get(..7).filter(|it| it.eq_ignore_ascii_case("file://")).map(|_| &address[7..]) else {
            return Ok(address.into());
        };
        let content = self.folder.as_mut().ok_or("only a file can have a file:// link")?.read(path)?;
        if content.is_none() && self.document.warnings.len() < MAX_WARNINGS {
            let message = format!("there is no file {path:.200}, so the link holds its address");
            self.document.warnings.push(self.words.mistake(at, message));
        }
        Ok(content.unwrap_or_else(|| address.into()))
    }

    fn structure(&mut self, node: u32, at: usize) -> Parsed {
        let outermost = self.mentioned.is_none();
        let start = self.mentioned.get_or_insert_default().len();
        while !self.words.eat("*]") {
            if self.words.rest().is_empty() {
                return Err(self.words.mistake(at, "this `[*` is never closed with `*]`"));
            }
            self.sentence()?;
        }
        let mentioned = self.mentioned.take().unwrap_or_default();
        let mut members = mentioned[start..].to_vec();
        members.sort_unstable();
        members.dedup();
        members.into_iter().try_for_each(|member| self.member(node, member, false).map(drop))?;
        self.mentioned = (!outermost).then_some(mentioned);
        self.document.kinds.push(("sc_node_structure", node));
        Ok(node)
    }

    fn tuple(&mut self, node: u32, end: &str) -> Parsed {
        let (variable, mut previous) = (self.document.items[node as usize].variable, None);
        while !self.words.eat(end) {
            if previous.is_some() && !self.words.eat(";") {
                return Err(self.words.expected(&format!("`;` or `{end}`")));
            }
            let (attributes, member) = self.attributed()?;
            let arrow = |kind| Arrow { kind, variable, reversed: false };
            let arc = self.connect(node, arrow(Kind::Member), &attributes, member)?;
            if end == ">" {
                let order = previous.map(|previous| self.connect(previous, arrow(Kind::Arc), &[], arc)).transpose()?;
                let word = if order.is_some() { "nrel_basic_sequence" } else { "rrel_1" };
                let relation = self.named(Name { text: word.into(), variable: false, local: false }, self.words.at)?;
                self.member(relation, order.unwrap_or(arc), variable)?;
            }
            self.inner_sentences(member)?;
            previous = Some(arc);
        }
        self.document.kinds.push(("sc_node_tuple", node));
        Ok(node)
    }

    fn connect(&mut self, subject: u32, arrow: Arrow, attributes: &[(u32, bool)], other: u32) -> Parsed {
        let ends = if arrow.reversed { [other, subject] } else { [subject, other] };
        let connector = self.add(Item { kind: arrow.kind, variable: arrow.variable, ends, ..Item::default() })?;
        attributes
            .iter()
            .try_for_each(|(relation, variable)| self.member(*relation, connector, *variable).map(drop))?;
        Ok(connector)
    }

    fn member(&mut self, set: u32, element: u32, variable: bool) -> Parsed {
        self.add(Item { kind: Kind::Member, variable, ends: [set, element], ..Item::default() })
    }

    fn add(&mut self, item: Item) -> Parsed {
        let index = self.document.items.len();
        if index >= MAX_ITEMS {
            return Err(self.words.mistake(self.words.at, format!("more than the limit of {MAX_ITEMS} elements")));
        }
        self.document.items.push(item);
        self.mentioned.iter_mut().for_each(|mentioned| mentioned.push(index as u32));
        Ok(index as u32)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(self.words.mistake(self.words.at, format!("nested deeper than the limit of {MAX_DEPTH}")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }
}

/// `x => nrel_system_identifier: [name]` names an `x` that has no name.
fn apply_system_identifiers(items: &mut [Item]) {
    for index in 0..items.len() {
        let [relation, arc] = items[index].ends.map(|end| &items[end as usize]);
        if items[index].kind == Kind::Member
            && relation.name.as_deref() == Some("nrel_system_identifier")
            && (arc.kind, arc.variable) == (Kind::Arc, false)
            && let [subject, link] = arc.ends.map(|end| end as usize)
            && let Some(Value::String(name)) = items[link].content.as_deref()
            && !items[subject].variable
        {
            let name = name.as_str().into();
            items[subject].name.get_or_insert(name);
        }
    }
}
