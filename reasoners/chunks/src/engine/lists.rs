//! The actions on lists and properties: `@for`, `properties`, `@push`, `@unshift`, `@pop` and `@shift`.

use super::actions::Firing;
use super::{Engine, module_number};
use crate::chunk::Chunk;
use crate::memory::Cursor;
use crate::problem::quote;
use crate::rule::{End, Term};
use crate::value::{MAX_LIST, Value};
use std::sync::Arc;

impl Engine {
    pub(super) fn iterate_list(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let bound = |name: &str, default: usize| match firing.option(name).map(|it| it.number()) {
            None => Ok(default),
            Some(Some(index)) if index >= 0.0 && index.fract() == 0.0 => Ok(index as usize),
            Some(_) => Err(format!("`{name}` is a whole number from 0 up")),
        };
        let (list, range) = (firing.operand()?, bound("@from", 0)?..=bound("@to", usize::MAX)?);
        let items = list.items().iter().enumerate().filter(|(index, _)| range.contains(index));
        let items = items.map(|(index, item)| [("value", item.clone()), ("@index", Value::Number(index as f64))]);
        self.iterate(firing.action.module, items.collect(), firing)
    }

    pub(super) fn iterate_properties(&mut self, firing: &Firing<'_>) -> Result<(), String> {
        let target = match firing.option("@to") {
            Some(name) => module_number(&mut self.modules, name.name().ok_or("`@to` takes the name of a module")?)?,
            None => firing.action.module,
        };
        let properties = self.modules[firing.action.module].buffer().into_iter().flat_map(Chunk::plain);
        let items = properties.map(|(name, value)| [("name", Value::of_text(name)), ("value", value.clone())]);
        self.iterate(target, items.collect(), firing)
    }

    /// Each item is the action's chunk with two more properties.
    fn iterate(&mut self, module: usize, items: Vec<[(&str, Value); 2]>, firing: &Firing<'_>) -> Result<(), String> {
        let blank = firing.sequel()?;
        let items = items.into_iter().map(|properties| {
            let mut item = blank.clone();
            properties.into_iter().for_each(|(name, value)| item.set(name, value));
            Arc::new(item)
        });
        self.modules[module].cursor = Cursor { items: items.collect(), stored: false };
        self.advance_cursor(module, firing);
        Ok(())
    }

    pub(super) fn add_items(&mut self, end: End, firing: &Firing<'_>) -> Result<(), String> {
        let name = firing.option("@to").and_then(|it| it.word()).ok_or("it needs `@to` and a property's name")?;
        let (new, module) = (firing.operand()?, firing.action.module);
        let old = self.modules[module].buffer().and_then(|it| it.value(&name)).map_or(&[][..], Value::items);
        let items = if end == End::Back { [old, new.items()] } else { [new.items(), old] }.concat();
        if items.len() > MAX_LIST {
            return Err(format!("the list {} would pass the limit of {MAX_LIST} items", quote(name)));
        }
        if self.modules[module].buffer().is_none() {
            self.enqueue(module, firing.make()?, firing.priority()?)?;
        }
        self.modules[module].edit("").assign(&name, Value::list(items));
        Ok(())
    }

    /// The item goes to the property that `@to` names, or to its variable if that has no value yet.
    pub(super) fn take_item(&mut self, end: End, firing: &mut Firing<'_>) -> Result<(), String> {
        let name = firing.operand()?.word().ok_or("it takes the name of a property")?;
        let module = &mut self.modules[firing.action.module];
        let Some(list) = module.buffer().and_then(|buffer| buffer.value(&name)) else { return Ok(()) };
        let mut items = list.items().to_vec();
        let item = items.remove(if end == End::Back { items.len() - 1 } else { 0 });
        let chunk = module.edit("");
        chunk.assign(&name, Value::list(items));
        match (firing.action.term("@to"), firing.option("@to")) {
            (Some(variable @ Term::Variable(_)), None) => _ = variable.bind(Some(&item), firing.bindings),
            (_, Some(target)) => chunk.set(&target.word().ok_or("`@to` takes the name of a property")?, item),
            _ => {}
        }
        Ok(())
    }
}
