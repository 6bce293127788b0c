//! What stands between a link's square brackets.

use super::scanner::{escape, unescape};
use serde_json::{Number, Value};

const SPECIALS: &str = "[]\\*";

pub(super) fn read(raw: &str) -> Result<Value, String> {
    let text = unescape(&raw.replace("\r\n", "\n").replace('\r', "\n"), SPECIALS);
    let Some(typed) = text.strip_prefix("^\"") else { return Ok(text.into()) };
    let (kind, value) = (typed.trim_end().strip_suffix('"').and_then(|typed| typed.split_once(':')))
        .ok_or("a typed value is written as [^\"int: 5\"]")?;
    let (kind, value) = (kind.trim().to_ascii_lowercase(), value.trim());
    let whole = |least: i128, most: i128| {
        value.parse().ok().filter(|number| (least..=most).contains(number)).and_then(Number::from_i128)
    };
    let signed = |bits: u32| whole(-(1 << (bits - 1)), (1 << (bits - 1)) - 1);
    let number = match kind.as_str() {
        "json" => return serde_json::from_str(value).map_err(|cause| format!("this is not JSON: {cause}")),
        "float" | "double" => value.parse().ok().and_then(Number::from_f64),
        "int8" => signed(8),
        "int16" => signed(16),
        "int32" => signed(32),
        "int" | "int64" => signed(64),
        "uint8" => whole(0, u8::MAX.into()),
        "uint16" => whole(0, u16::MAX.into()),
        "uint32" => whole(0, u32::MAX.into()),
        "uint" | "uint64" => whole(0, u64::MAX.into()),
        _ => {
            return Err(format!(
                "unknown type `{kind:.24}`; there are int, uint, int8 to uint64, float, double and json"
            ));
        }
    };
    number.map(Value::Number).ok_or_else(|| format!("`{value:.40}` does not fit the type {kind}"))
}

pub(super) fn write(content: &Value) -> String {
    let is_plain = |text: &str| !text.starts_with("^\"") && !text.contains(|c: char| c.is_control() && c != '\n');
    let text = match content {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Number(number) if number.is_i64() => format!("^\"int: {number}\""),
        Value::Number(number) if number.is_u64() => format!("^\"uint: {number}\""),
        Value::Number(number) => format!("^\"double: {number}\""),
        other => format!("^\"json: {other}\""),
    };
    format!("[{}]", escape(&text, SPECIALS))
}
