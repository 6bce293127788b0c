//! What every table that declares an action has in common.

use super::reading::Mistakes;
use agent_tk::tst::internal::{BUILT_IN, node_name};
use std::collections::BTreeSet;
use toml::Spanned;

/// Notes a name that is empty, built in, or one of `taken`, which it joins.
pub(super) fn check_name(name: &Spanned<String>, taken: &mut BTreeSet<String>, mistakes: &mut Mistakes<'_>) {
    let folded = node_name(name.get_ref());
    if !(1..=256).contains(&folded.len()) {
        mistakes.add(name.span(), "an action's name is 1 to 256 bytes long");
    } else if BUILT_IN.contains(&folded.as_str()) {
        mistakes.add(name.span(), format!("`{folded}` is built in; give the action another name"));
    } else if !taken.insert(folded.clone()) {
        mistakes.add(name.span(), format!("this agent already has an action `{folded}`"));
    }
}
